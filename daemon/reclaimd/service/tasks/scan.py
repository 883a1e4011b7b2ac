"""The service's scan. Before a harness sweeps, it also copies conversations and tells the user."""

from typing import Any

from reclaimd.archives.rescued import damaged_copies
from reclaimd.model import Item
from reclaimd.plans.recording import record
from reclaimd.policy import must_outlast_sweep
from reclaimd.reclaim.archiving.rescue import Family, Rescued, rescue, swept_families
from reclaimd.reports.sweeps import failure_message, sweep_message
from reclaimd.scan.budget import with_budget
from reclaimd.scan.scanning import Request, Scan, scan
from reclaimd.scan.sweeps import Unrescued, is_due, record_unrescued
from reclaimd.service.notify.queue import queue_message
from reclaimd.service.tasks.budget import tell_of_excess
from reclaimd.settings import Rescue
from reclaimd.state.context import Context
from reclaimd.state.history.plans import Origin
from reclaimd.state.history.store import read_mark, transaction, write_mark
from reclaimd.state.reserve import Step, unless_disk_is_full
from reclaimd.units import DAY, WEEK

_TOLD_MARK = "sweeps told"


def scan_on_schedule(context: Context) -> dict[str, Any]:
    """Scan every store for the service, record the plan and rescue what is due. Returns the figures for the log."""
    done = scan(context, Request(origin=Origin.SERVICE, in_brief=True))
    # First, since the archives may have room where the state directory has none.
    rescued = _rescue_due(context, done)
    done = with_budget(context, done)  # After the copies, which count too.
    plan = record(context, done)
    _tell_of_sweeps(context, done, rescued)
    tell_of_excess(context, done.budget)
    return {"items": len(done.lines), "plan": plan and plan.id, "rescued": len(rescued.copied)}


def _rescue_due(context: Context, scan: Scan) -> Rescued:
    """Copy what `keep.rescue` asks for, in the last week before its sweep, and replace damaged copies."""
    setting, rules = context.settings.keep.rescue, scan.rules
    if setting is Rescue.NONE:
        return Rescued()
    interval, damaged = context.settings.schedule.scan_every, {copy.item for copy in damaged_copies(context)}

    def is_wanted(family: Family) -> bool:
        head = family[0]
        # The next scan may come too late to wait for the last week, or for quiet.
        due = is_due(head, scan.at, interval) or (is_due(head, scan.at) and _has_settled(head, scan.at))
        return (due and (setting is Rescue.ALL or must_outlast_sweep(family, rules))) or any(
            item.id in damaged for item in family
        )

    families = list(filter(is_wanted, swept_families(scan.discovery.items)))
    # Room may run out, so first copy what the user keeps, and then what is swept soonest.
    families.sort(key=lambda family: (not must_outlast_sweep(family, rules), family[0].details.swept_at))
    return rescue(context, families, scan.discovery, trust_seconds=WEEK)


def _tell_of_sweeps(context: Context, scan: Scan, rescued: Rescued) -> None:
    """Notify of each harness's coming sweep, and of copies that fail, when a scan first finds that."""
    unrescued = Unrescued(len(rescued.failed), rescued.failed[0][1]) if rescued.failed else None
    # A project's setting that brings the sweep forward is news too.
    sweeps = {f"{sweep.harness} {bool(sweep.cause)}": sweep for sweep in scan.sweeps}
    # A message that a full disk keeps out of the queue is not marked as told, so the next scan tries again.
    with context.state.room(Step.PLAN), unless_disk_is_full(), context.state.history() as history:
        earlier, setting = read_mark(history, _TOLD_MARK) or [], context.settings.keep.rescue
        messages = {key: sweep_message(sweep, setting, scan.at) for key, sweep in sweeps.items()}
        messages |= {"unrescued": failure_message(unrescued)} if unrescued else {}
        told = [key for key, message in messages.items() if key in earlier or queue_message(context, message)]
        with transaction(history):
            write_mark(history, _TOLD_MARK, told)
            record_unrescued(history, unrescued)


def _has_settled(item: Item, now: float) -> bool:
    """Say whether a conversation has been quiet for a day, or for half of the time until its sweep.

    Under a period of a week or less, one that is in use would otherwise be copied at every scan.
    """
    written = item.targets[-1].mtime
    return now - written >= min(DAY, ((item.details.swept_at or now) - written) / 2)
