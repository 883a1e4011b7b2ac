"""The service's heavy work. Each job imports what it needs and returns plain values, so the service stays small."""

import os
from typing import Any, NamedTuple

from reclaimd.host.disks import Disk
from reclaimd.host.signals import stop_requests
from reclaimd.planning.context import Context
from reclaimd.reports.notifications import Message, receipt_message, refusal_message
from reclaimd.units import HOUR


class Answer(NamedTuple):
    """What became of one file in the inbox."""

    event: str
    facts: dict[str, Any]
    complete: bool
    message: Message


def scan(context: Context) -> dict[str, Any]:
    from reclaimd.history.plans import Origin
    from reclaimd.planning import scan as planning
    from reclaimd.planning.recording import record

    done = planning.scan(context, planning.Request(origin=Origin.SERVICE))
    plan = record(context, done)
    return {"items": len(done.shown), "plan": plan and plan.id}


def digest(context: Context) -> None:
    from reclaimd.reports.digest import send_digest

    send_digest(context)


def inbox(context: Context, service_pid: int) -> tuple[list[Answer], bool]:
    """Also returns whether it was told to stop. A signal, or the death of the service, ends it between two items."""
    from reclaimd.reclaim.inbox import Refusal, work_inbox
    from reclaimd.reports.receipt import receipt_headline

    answers = []
    with stop_requests() as signalled:
        for done in work_inbox(context, lambda: signalled() or service_pid not in (os.getpid(), os.getppid())):
            if isinstance(done, Refusal):
                facts = {"file": done.name, "reason": done.reason}
                answers.append(Answer("plan refused", facts, False, refusal_message(done.reason)))
            else:
                facts = {"plan": done["plan"]["id"], "result": receipt_headline(done)}
                answers.append(Answer("plan applied", facts, done["result"] == "complete", receipt_message(done)))
        return answers, signalled()


def look(context: Context, disk: Disk, low: bool, large: bool) -> Message | None:
    """The alert, unless the fall turns out to be no agent's doing, not `large` and no danger, as most downloads."""
    from reclaimd.host.growth import find_growth
    from reclaimd.reports.alerts import alert_message
    from reclaimd.sources import NAMES

    limit = context.settings.alerts.growth_per_hour / HOUR
    growth = find_growth(disk, context.env.processes(), NAMES, limit / 2)
    agents = growth.agents_per_second > limit / 2
    danger = growth.fall_per_second > max(limit, growth.free_bytes / HOUR)
    return alert_message(growth, disk.mount, context.env.home, low=low) if low or large or agents or danger else None
