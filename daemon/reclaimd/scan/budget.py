"""Adds to a scan's usual candidates what a budget or a nearly full disk needs."""

from collections.abc import Callable
from dataclasses import replace

from reclaimd.host.disks import Disk, floor_bytes
from reclaimd.kinds import KINDS, Loss
from reclaimd.model import FLOOR_SECONDS, Item, Judged
from reclaimd.scan.by_disk import disks_of
from reclaimd.scan.choosing import choose, worth_deleting
from reclaimd.scan.free_space import ages_down_to, youngest_by_kind
from reclaimd.scan.scanning import Request, Scan, assess, survey
from reclaimd.scan.selection import Selection
from reclaimd.scan.standing import standing_of
from reclaimd.sources import SHARED
from reclaimd.state.context import Context
from reclaimd.state.history.plans import Origin
from reclaimd.units import WEEK

_YOUNGEST_CONVERSATION_SECONDS = WEEK


def with_budget(context: Context, scan: Scan) -> Scan:
    """Let a whole scan also offer what the excess over `budget.size` needs. `--older-than` leaves the budget aside."""
    if not scan.whole or scan.request.older_than_seconds or not (standing := standing_of(context, scan.totals)):
        return scan
    if standing.reached or scan.below_floor:
        return replace(scan, budget=standing)
    max_loss = context.settings.budget.max_loss
    scan = _widened(context, scan, standing.excess_bytes, max_loss, lambda item: item.harness not in SHARED, "budget")
    planned = sum(total.candidate_bytes for total in scan.totals if total.harness not in SHARED)
    youngest = youngest_by_kind(context, scan.candidates, scan.at)
    return replace(scan, budget=replace(standing, planned_bytes=planned, youngest_seconds=youngest))


def scan_for_low_disk(context: Context, disk: Disk) -> Scan:
    """Offer the usual candidates on a disk, except conversations. If they are too few, add younger rebuildable ones."""
    request = Request(origin=Origin.ALERT, selection=Selection(max_loss=Loss.SCRATCH), in_brief=True)
    discovery = survey(context, request)
    pools = disks_of(discovery.items, disk.mount)
    roots = {root for pool in pools if disk.mount in pool.directories for root in pool.directories}

    def helps(item: Item) -> bool:
        return item.targets[-1].root in roots

    scan = assess(context, discovery, request, helps)
    shortage = floor_bytes(disk, context.settings.alerts) - disk.free_bytes
    return _widened(context, scan, shortage, Loss.REBUILDABLE, helps, "nearly full disk")


def _widened(
    context: Context, usual: Scan, size_bytes: int, max_loss: Loss, counts: Callable[[Item], bool], cause: str
) -> Scan:
    """Offer younger items too, least loss first, until the candidates that `counts` accepts free `size_bytes`.

    If that is out of reach, offer all that there is, but no younger conversation: it would be lost in vain.
    """
    offered = {item.id for item in usual.candidates}
    widest = _widest(context, usual, Selection(max_loss=max_loss), counts)
    chosen = choose([item for item in widest.candidates if counts(item)], size_bytes, first=offered)
    if chosen is None:
        if max_loss is Loss.HISTORY:
            widest = _widest(context, usual, Selection(max_loss=Loss.SCRATCH), counts)
        chosen = worth_deleting(widest.candidates)
    if not (ids := {item.id for item in chosen} - offered):
        return usual
    added = {
        item.id: verdict._replace(reason=f"{verdict.reason}; offered for the {cause}")
        for item, verdict in widest.judged
        if item.id in ids
    }
    ages = ages_down_to(context, youngest_by_kind(context, chosen, usual.at), FLOOR_SECONDS)
    judged = [Judged(item, added.get(item.id, verdict)) for item, verdict in usual.judged]
    return replace(usual.rejudged(judged), rules=replace(usual.rules, older_than_seconds=ages))


def _widest(context: Context, usual: Scan, limit: Selection, counts: Callable[[Item], bool]) -> Scan:
    """Judge the usual candidates again, with all that `limit` allows, at the lowest ages that nobody has to ask for."""
    offered = {item.id for item in usual.candidates}
    ages = {
        kind: min(age, _YOUNGEST_CONVERSATION_SECONDS if KINDS[kind].loss is Loss.HISTORY else FLOOR_SECONDS)
        for kind, age in usual.older_than_seconds.items()
    }

    def is_wanted(item: Item) -> bool:
        return item.id in offered or (limit.allows(item.loss) and counts(item))

    return assess(context, usual.discovery, replace(usual.request, ages=ages), is_wanted)
