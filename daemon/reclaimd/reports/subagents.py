"""The preview, question and report of `reclaimd subagents`. Nothing in them is sampled or cut."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reclaimd.kinds import Kind
from reclaimd.model import Item
from reclaimd.plans.documents import Document
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.approving.forecast import Forecast
from reclaimd.reclaim.results import Outcome
from reclaimd.reports.item import target_line
from reclaimd.reports.plan import database_rows, shortfall_lines
from reclaimd.reports.receipt import Applied, receipt_lines
from reclaimd.reports.scan import scan_document
from reclaimd.reports.terminal import verdict_word
from reclaimd.scan.subagents import Subagents
from reclaimd.sources import SUBAGENTS_HARNESS
from reclaimd.sources.subagents import Reach, Scope
from reclaimd.state.context import Context
from reclaimd.text import count, plain
from reclaimd.units import format_age, format_size


def preview_lines(found: Subagents, expected: Forecast, home: str) -> Iterator[str]:
    """List every session and path that would be deleted, and the sessions that stay."""
    scope, candidates = found.scope, found.scan.candidates
    yield f"Root:  {plain(scope.root)}"
    yield f"Scope: {_scope_words(scope)}"
    yield from (f"  {plain(place)}" for place in scope.places)
    size = format_size(sum(item.size_bytes for item in candidates))
    yield f"\nSubagent sessions to delete: {len(found.sessions):,} ({size})"
    figures = {**found.files, "total paths": found.paths, "database rows": database_rows(candidates)}
    yield from (f"  {name:<20} {number:>9,}" for name, number in figures.items())
    if warning := shortfall_lines(expected, home):
        yield from ("", *warning)
    for item in found.sessions:
        yield f"\n{item.session}  {format_age(found.scan.at - item.last_activity)}  {plain(item.title)}"
        yield f"  scope   {plain(found.scopes[item.session])}"
        yield f"  parent  {item.parent}"
        yield from (f"    {target_line(target)}" for target in item.targets)
    if shared := [item for item in candidates if item.kind is not Kind.SUBAGENT]:
        yield "\nTool output that several of these sessions share, and no other names"
        yield from (f"    {target_line(target)}" for item in shared for target in item.targets)
    yield f"\nMain sessions excluded: {found.main_sessions:,}"
    words = Counter(verdict_word(verdict) for _item, verdict in found.excluded)
    why = ", ".join(f"{number:,} {word}" for word, number in words.items())
    yield f"Subagent sessions excluded: {len(found.excluded):,}" + (f" ({why})" if why else "")
    yield from (f"  {item.session}  {plain(verdict.reason)}" for item, verdict in found.excluded)
    if not found.sessions:
        yield "\nThere is nothing to delete."


def question(found: Subagents, expected: Forecast, home: str) -> str:
    """Word the last question before the deletion."""
    rows = database_rows(found.scan.candidates)
    extent = count(found.paths, "path") + (f" and {count(rows, 'database row')}" if rows else "")
    lines = [
        f"Scope: {_scope_words(found.scope)}",
        f"Delete {count(len(found.sessions), 'subagent session')}: {extent}?",
        *shortfall_lines(expected, home),
        "Deleted conversations cannot be recovered.",
    ]
    return "\n".join(lines)


def unattended_lines(plan: Manifest) -> list[str]:
    return [
        f"\nThere is no terminal to ask in, so nothing was deleted. This is plan {plan.id}.",
        f"Next: reclaimd approve {plan.id} --yes",
    ]


def preview_document(context: Context, found: Subagents, plan: Manifest | None) -> Document:
    """Return the JSON of the scan, with its scope."""
    extra = {"scope": _scope_document(found.scope), "main_sessions_excluded": found.main_sessions}
    return scan_document(context, found.scan, plan) | extra


def cleared_lines(applied: Applied, left: Sequence[Item] | None, home: str) -> Iterator[str]:
    """List every path of the receipt, then the sessions that were deleted and those that are left in the scope."""
    yield ""
    yield from receipt_lines(applied, home, every_path=True)
    sessions = [item for item in applied.receipt["items"] if item["kind"] == Kind.SUBAGENT]
    deleted = [item for item in sessions if item["outcome"] == Outcome.DELETED]
    yield f"\nSessions fully deleted: {len(deleted):,} of {len(sessions):,}"
    yield from (f"  {item['session']}" for item in deleted)
    if rest := [item for item in sessions if item["outcome"] != Outcome.DELETED]:
        yield f"The result is partial. Not fully deleted: {len(rest):,}"
        yield from (f"  {item['session']}  {item['outcome'].replace('_', ' ')}" for item in rest)
    if left is None:
        yield f"What is left in scope could not be read. `reclaimd scan --harness {SUBAGENTS_HARNESS}` says why."
        return
    for kind, heading in ((Kind.SUBAGENT, "Subagent"), (Kind.TRANSCRIPT, "Main")):
        items = [item for item in left if item.kind is kind]
        yield f"{heading} sessions left in scope: {len(items):,}"
        yield from (plain(f"  {item.session}  {item.title}") for item in items)


def cleared_document(applied: Applied, scope: Scope, left: Sequence[Item] | None) -> Document:
    """Add the scope, and the sessions that are left in it, to the receipt."""
    kinds = (Kind.SUBAGENT, Kind.TRANSCRIPT)
    by_kind = None if left is None else {kind: [item.session for item in left if item.kind is kind] for kind in kinds}
    return {**applied.receipt, "scope": _scope_document(scope), "left": by_kind}


def _scope_document(scope: Scope) -> Document:
    return {"name": scope.reach, "root": scope.root, "project": scope.worktree, "paths": scope.places}


def _scope_words(scope: Scope) -> str:
    return {
        Reach.PROJECT: f"the project {plain(scope.worktree or '')}",
        Reach.GLOBAL: "global, the sessions outside any project",
        Reach.ALL: "ALL: EVERY PROJECT, and the global sessions outside any project",
    }[scope.reach]
