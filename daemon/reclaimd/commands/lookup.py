"""Finds the item that the user names, in the stores as they are now."""

from collections.abc import Iterator

from reclaimd.kinds import CONVERSATIONS, Kind
from reclaimd.model import Classification, Judged, Verdict, shown_id
from reclaimd.plans.manifest import decode
from reclaimd.scan.caller import current_caller
from reclaimd.scan.grouping import grouped
from reclaimd.scan.scanning import Request, Scan, scan
from reclaimd.scan.selection import Selection
from reclaimd.state.context import Context
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState


def scan_unrecorded(context: Context, selection: Selection | None = None) -> Scan:
    """A scan that is not recorded, and makes no plan."""
    return scan(context, Request(selection=selection or Selection(), caller=current_caller(context.env)))


def find_items(context: Context, name: str) -> list[Judged]:
    """By an item's id, or by the harness's own id of a session. A group also answers to its id in a plan."""
    name = name.strip()
    for shown in _places(context, scan_unrecorded(context)):
        if found := [each for each in shown if _answers_to(each, name)]:
            return found
    return []


def _places(context: Context, now: Scan) -> Iterator[list[Judged]]:
    yield now.shown
    yield scan_unrecorded(context, Selection(kinds=(Kind.ARCHIVE,))).shown
    # A plan may have looked where this scan does not: into another project, or under other variables.
    with context.state.history() as history:
        stored = [plans.stored_manifest(history, entry.id) for entry in plans.plans_in(history, PlanState.OPEN)]
    for manifest in map(decode, filter(None, stored)):
        verdict = Verdict(Classification.CANDIDATE, f"as plan {manifest.id} saw it; a scan from here does not find it")
        yield grouped(Judged(item, verdict) for item in manifest.items)


def _answers_to(judged: Judged, name: str) -> bool:
    item = judged.item
    if item.group:
        return any(name.lower() == shown_id(item, classification) for classification in Classification)
    return name.lower() == item.id or (item.kind in CONVERSATIONS and name == item.session)
