"""The strict plan that clears a harness's subagents: all that qualify in one scope, or nothing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reclaimd.errors import PlanRefused, cause_of
from reclaimd.kinds import CONVERSATIONS, Kind
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Judged
from reclaimd.scan.caller import current_caller
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.scanning import Request, Scan, assess, survey
from reclaimd.scan.selection import Selection
from reclaimd.sources import SUBAGENTS_HARNESS, source_named
from reclaimd.sources.base import Search
from reclaimd.sources.subagents import REPAIR, Reach, Scope, ScopedStore, store_directories, store_in
from reclaimd.state.context import Context

_SOURCE = source_named(SUBAGENTS_HARNESS)
_SELECTION = Selection(harnesses=(SUBAGENTS_HARNESS,), kinds=(Kind.SUBAGENT, Kind.CACHE))


@dataclass(frozen=True, kw_only=True)
class Subagents:
    scope: Scope
    scan: Scan  # Of the scope's subagents, and the tool output that they share with other sessions.
    main_sessions: int
    scopes: Mapping[str | None, str]  # By session: "global", or its project's directory.
    files: Mapping[str, int]  # How many paths of each sort would be deleted.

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
    """Find and judge the scope's subagents. Raise PlanRefused if anything in the scope is in doubt."""
    _check_root(context)
    request = Request(
        command="subagents",
        selection=_SELECTION,
        older_than_seconds=FLOOR_SECONDS,
        caller=current_caller(context.env),
        strict=True,
    )
    discovery = survey(context, request)
    store = _store(discovery)
    scope = store.resolve_scope(reach, context.env.directory, discovery.reader)
    held = _held(discovery, store, scope)
    subagents = [item for item in held if item.kind is Kind.SUBAGENT]
    own, shared = {item.id for item in subagents}, {key for item in subagents for key in item.outputs}
    scan = assess(context, discovery, request, lambda item: item.id in (shared if item.kind is Kind.CACHE else own))
    if suspicion := next(_suspicions(scan, store, held), None):
        raise PlanRefused(f"there is no plan, because one part of it is in doubt: {suspicion}", remedy=REPAIR)
    return Subagents(
        scope=scope,
        # So that whoever approves the plan later is told its project.
        scan=replace(scan, request=replace(request, selection=replace(_SELECTION, project=scope.worktree))),
        main_sessions=len(held) - len(subagents),
        scopes={item.session: store.scope_name(scope, item) for item in subagents},
        files=store.count_files(scan.candidates),
    )


def sessions_left(context: Context, scope: Scope) -> list[Item] | None:
    """Read the store again, and list the scope's sessions. Return None if the store can no longer be read."""
    discovery = survey(context, Request(selection=_SELECTION))
    try:
        store = _store(discovery)
    except PlanRefused:
        return None
    return _held(discovery, store, scope) if store.is_readable else None


def _check_root(context: Context) -> None:
    """Refuse unless the harness is enabled and has one storage root, which can be read."""
    settings, table = context.settings.harness(SUBAGENTS_HARNESS), f"[harnesses.{SUBAGENTS_HARNESS}]"
    remedy = f"Set one directory as `roots` under {table}."
    if not settings.enabled:
        raise PlanRefused(f"{_SOURCE.label} is disabled in the settings", remedy=f"Set `enabled` under {table}.")
    paths = store_directories(Search(env=context.env, configured=settings.roots))
    if len(paths) > 1:
        raise PlanRefused(f"this command uses one storage root, and {len(paths)} are configured", remedy=remedy)
    try:
        os.listdir(paths[0])
    except OSError as error:
        raise PlanRefused(f"{_SOURCE.label}'s storage root {paths[0]}: {cause_of(error)}", remedy=remedy) from None


def _store(discovery: Discovery) -> ScopedStore:
    """Return the store that was read, or refuse with the cause."""
    if (store := store_in(discovery.findings.get(SUBAGENTS_HARNESS))) is None:
        causes = (veto.reason for item in discovery.items for veto in item.vetoes)
        raise PlanRefused(next(causes, f"{_SOURCE.label}'s storage root has gone"), remedy=REPAIR)
    return store


def _held(discovery: Discovery, store: ScopedStore, scope: Scope) -> list[Item]:
    """List the scope's sessions, main ones too."""
    sessions = (item for item in discovery.items if item.kind in CONVERSATIONS)
    return [item for item in sessions if item.session is not None and store.holds(scope, item)]


def _suspicions(scan: Scan, store: ScopedStore, held: Sequence[Item]) -> Iterator[str]:
    """Yield what is in doubt, causes first: a record that cannot be read also puts its neighbours in doubt."""
    for item in scan.discovery.items:
        is_unlisted = item.session is None and item.group is None and item.kind is not Kind.DATABASE
        if is_unlisted and store.may_hide_files(item.path):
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
            yield from store.audit(item)
