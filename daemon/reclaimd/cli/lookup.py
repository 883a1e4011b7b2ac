"""Finds the item that the user names. The index says where it is, and that part of its store is judged afresh."""

import os
from collections.abc import Iterator, Sequence

from reclaimd.archives.format import ARCHIVE_NAME, read_index
from reclaimd.kinds import CONVERSATIONS, KINDS, SHRINKS
from reclaimd.model import Classification, Item, Verdict, shown_id
from reclaimd.plans.budgeted import with_budget_plan
from reclaimd.plans.manifest import decode
from reclaimd.scan.lines import Line, lines_of
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.scan.words import ambiguous_start
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.index import find_rows


def find_items(context: Context, name: str, *, by_prefix: bool = True, or_archive: bool = False) -> list[Line]:
    """Find an item by its id or its session's, or by the start of either. A group also answers to its id in a plan.

    With `or_archive`, an archive answers for an item that is no longer in its store.
    """
    if not (name := name.strip()):
        return []
    for place in _places(context, name):
        stores = lines_of(((line.item, line.verdict) for line in place if line.item.kind in SHRINKS), by_store=True)
        held = [(each, _archived_names(each.item) if or_archive else []) for each in place + stores]
        if found := [each for each, more in held if name in _names(each.item) + more or name.lower() == each.item.id]:
            return found
        if by_prefix and (found := [each for each, more in held if _starts_with(each.item, more, name)]):
            return _only_one(found, name)
    return []


def _places(context: Context, name: str) -> Iterator[list[Line]]:
    """Yield ever wider lists of lines to search, the cheapest first."""
    rows = [row for row in find_rows(context.state, name) if row.harness in NAMES]
    harnesses, families = sorted({row.harness for row in rows}), frozenset(row.family or "" for row in rows)
    # A source that looks in projects needs every store to name them.
    if rows and not any(source_named(harness).per_project for harness in harnesses):
        alone = "" not in families and not context.settings.keep.last_per_project
        yield with_budget_plan(context, scan_unrecorded(context, harnesses, families if alone else None)).lines
    yield with_budget_plan(context, scan_unrecorded(context)).lines
    yield scan_unrecorded(context, [each for each in NAMES if source_named(each).on_request]).lines
    # A plan may have looked where this scan does not: into another project, or under other variables.
    with context.state.history() as history:
        stored = [plans.stored_manifest(history, entry.id) for entry in plans.plans_in(history, PlanState.OPEN)]
    for manifest in map(decode, filter(None, stored)):
        verdict = Verdict(Classification.CANDIDATE, f"as plan {manifest.id} saw it; a scan from here does not find it")
        yield lines_of((item, verdict) for item in manifest.items)


def _names(item: Item) -> list[str]:
    if item.group:
        return [shown_id(item, classification) for classification in Classification]
    return [item.id, item.session] if item.session and item.kind in CONVERSATIONS else [item.id]


def _archived_names(item: Item) -> list[str]:
    """Return the id and the session of the item inside an archive."""
    if not KINDS[item.kind].is_archive:
        return []
    try:
        index = read_index(item.path)
    except (OSError, ValueError):
        named = ARCHIVE_NAME.fullmatch(os.path.basename(item.path))
        return [named["item"]] if named else []
    return [index.item, index.session] if index.session and index.kind in CONVERSATIONS else [index.item]


def _starts_with(item: Item, more_names: Sequence[str], prefix: str) -> bool:
    names = [item.id, shown_id(item)] if item.group else [*_names(item), *more_names]
    return any(name.startswith((prefix, prefix.lower())) for name in names)


def _only_one(found: list[Line], prefix: str) -> list[Line]:
    """Refuse a prefix that matches several items. A group counts once, however many verdicts its files have."""
    items = list({shown_id(line.item): line.item for line in found}.values())
    if len(items) > 1:
        raise ambiguous_start(prefix, [(item.id, f"{item.harness} {item.kind}: {item.title}") for item in items])
    return found
