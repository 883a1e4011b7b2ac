"""The strict plan that clears OpenCode's subagents: all that qualify in one scope, or nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reclaimd.errors import PlanRefused
from reclaimd.kinds import CONVERSATIONS, Kind
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Judged, is_within
from reclaimd.scan.caller import current_caller
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.scanning import Request, Scan, assess, survey
from reclaimd.scan.scopes import REPAIR, Reach, Scope, check_root, project_of, resolve_scope
from reclaimd.scan.selection import Selection
from reclaimd.sources.opencode import OpenCodeFindings
from reclaimd.sources.opencode.files import audit
from reclaimd.sources.opencode.store import GLOBAL, HARNESS, Store
from reclaimd.state.context import Context

_SELECTION = Selection(harnesses=(HARNESS,), kinds=(Kind.SUBAGENT, Kind.CACHE))


@dataclass(frozen=True, kw_only=True)
class Subagents:
    scope: Scope
    scan: Scan  # Of the scope's subagents, and the tool output that they share with other sessions.
    main_sessions: int
    scopes: Mapping[str | None, str]  # By session: "global", or its project's directory.

    @cached_property
    def sessions(self) -> list[Item]:
        return [item for item in self.scan.candidates if item.kind is Kind.SUBAGENT]

    @cached_property
    def excluded(self) -> list[Judged]:
        return [each for each in self.scan.judged if each.item.kind is Kind.SUBAGENT and not each.verdict.is_candidate]

    @cached_property
    def paths(self) -> int:
        return sum(len(item.paths) for item in self.scan.candidates)


def find_subagents(context: Context, reach: Reach) -> Subagents:
    """Raises PlanRefused at the first thing that is not as it should be."""
    check_root(context)
    request = Request(
        selection=_SELECTION, older_than_seconds=FLOOR_SECONDS, caller=current_caller(context.env), strict=True
    )
    discovery = survey(context, request)
    store = _store(discovery)
    scope = resolve_scope(store, reach, context.env.directory, discovery.reader)
    held = _held(discovery, store, scope)
    subagents = [item for item in held if item.kind is Kind.SUBAGENT]
    own, needed = {item.id for item in subagents}, {key for item in subagents for key in item.needs}
    scan = assess(context, discovery, request, lambda item: item.id in (needed if item.kind is Kind.CACHE else own))
    if suspicion := next(_suspicions(scan, store, held), None):
        raise PlanRefused(f"there is no plan, because one part of it is in doubt: {suspicion}", remedy=REPAIR)
    return Subagents(
        scope=scope,
        # So that whoever approves the plan later is told its project.
        scan=replace(scan, request=replace(request, selection=replace(_SELECTION, project=scope.worktree))),
        main_sessions=len(held) - len(subagents),
        scopes={item.session: _scope_name(item, store, scope) for item in subagents},
    )


def sessions_left(context: Context, scope: Scope) -> list[Item] | None:
    """By a new look. None if the store can no longer be read."""
    discovery = survey(context, Request(selection=_SELECTION))
    try:
        store = _store(discovery)
    except PlanRefused:
        return None
    return None if store.unread_databases else _held(discovery, store, scope)


def _store(discovery: Discovery) -> Store:
    findings = discovery.findings.get(HARNESS)
    if not isinstance(findings, OpenCodeFindings):
        causes = (veto.reason for item in discovery.items for veto in item.vetoes)
        raise PlanRefused(next(causes, "OpenCode's storage root has gone"), remedy=REPAIR)
    return findings.stores[0]


def _held(discovery: Discovery, store: Store, scope: Scope) -> list[Item]:
    sessions = (item for item in discovery.items if item.kind in CONVERSATIONS)
    return [item for item in sessions if item.session is not None and scope.holds(store.sessions[item.session])]


def _scope_name(item: Item, store: Store, scope: Scope) -> str:
    project = project_of(store.sessions[item.session or ""])
    return GLOBAL if project in scope.outside and not scope.worktree else item.project or project


def _suspicions(scan: Scan, store: Store, held: Sequence[Item]) -> Iterator[str]:
    """Causes before their effects: a record that cannot be read also puts its neighbours in doubt."""
    holding_targets = [f"{store.root}/{name}" for name in ("storage", "tool-output", "shell")]
    for item in scan.discovery.items:
        is_unlisted = item.session is None and item.group is None and item.kind is not Kind.DATABASE
        # The scope's own directories of records have been checked, and the others do not matter.
        matters = any(is_within(item.path, each) for each in holding_targets)
        if is_unlisted and matters and not item.path.startswith(store.scope_directory("")):
            yield from (veto.reason for veto in item.vetoes)
    for item in held:
        yield from (target.problem for target in item.targets if target.problem)
        yield from (veto.reason for veto in item.vetoes if veto.failed_read)
    for item in held:
        doubts = (veto for veto in item.vetoes if veto.classification is Classification.AMBIGUOUS)
        yield from (f"session {item.session}: {veto.reason}" for veto in doubts)
    for item, verdict in scan.judged:
        if verdict.classification is Classification.AMBIGUOUS:
            yield f"session {item.session}: {verdict.reason}" if item.session else verdict.reason
    for item in scan.candidates:
        if item.session is not None:
            yield from audit(item.session, store.sessions[item.session])
