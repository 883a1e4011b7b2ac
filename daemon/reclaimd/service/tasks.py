"""The heavy work that jobs hand to child processes.

Each task imports what it needs and returns plain values, so the service stays small.
"""

import os
from typing import Any, NamedTuple

from reclaimd.host.disks import Disk
from reclaimd.host.signals import stop_requests
from reclaimd.reports.messages import Message, receipt_message, refusal_message
from reclaimd.state.context import Context
from reclaimd.units import HOUR


class InboxResult(NamedTuple):
    """What became of one file in the inbox."""

    event: str
    facts: dict[str, Any]
    complete: bool
    message: Message


def scan(context: Context) -> dict[str, Any]:
    """Scan every store and record the plan. Returns the figures for the log."""
    from reclaimd.plans.recording import record
    from reclaimd.scan import scanning as scanning
    from reclaimd.state.history.plans import Origin

    done = scanning.scan(context, scanning.Request(origin=Origin.SERVICE))
    plan = record(context, done)
    return {"items": len(done.shown), "plan": plan and plan.id}


def digest(context: Context) -> None:
    """Make the weekly digest and send it."""
    from reclaimd.commands.digest import send_digest

    send_digest(context)


def apply_inbox(context: Context, service_pid: int) -> tuple[list[InboxResult], bool]:
    """Apply or refuse each file in the inbox. Returns the results, and whether it was told to stop.

    A signal, or the death of the service, ends it between two items.
    """
    from reclaimd.reclaim.inbox import Refusal, work_inbox
    from reclaimd.reports.receipt import receipt_headline

    results = []
    with stop_requests() as signalled:
        for done in work_inbox(context, lambda: signalled() or service_pid not in (os.getpid(), os.getppid())):
            if isinstance(done, Refusal):
                facts = {"file": done.name, "reason": done.reason}
                results.append(InboxResult("plan refused", facts, False, refusal_message(done.reason)))
            else:
                facts = {"plan": done["plan"]["id"], "result": receipt_headline(done)}
                results.append(InboxResult("plan applied", facts, done["result"] == "complete", receipt_message(done)))
        return results, signalled()


def diagnose_disk(context: Context, disk: Disk, low: bool, large: bool) -> Message | None:
    """Find what is filling the disk, and word the alert. Returns None for a harmless fall, such as most downloads."""
    from reclaimd.host.growth import find_growth
    from reclaimd.reports.alerts import alert_message
    from reclaimd.sources import NAMES, source_named

    limit = context.settings.alerts.growth_per_hour / HOUR
    programs = [program for name in NAMES for program in source_named(name).programs]
    growth = find_growth(disk, context.env.processes(), programs, limit / 2)
    agents = growth.agents_per_second > limit / 2
    danger = growth.fall_per_second > max(limit, growth.free_bytes / HOUR)
    return alert_message(growth, disk.mount, context.env.home, low=low) if low or large or agents or danger else None
