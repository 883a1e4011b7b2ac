"""The heavy work that the service hands to child processes.

Each task imports its code only when it runs, and returns plain values. So none of that code is in the idle service.
"""

# ruff: noqa: PLC0415

from collections.abc import Callable
from typing import Any, NamedTuple

from reclaimd.host.disks import Disk
from reclaimd.reports.messages import Message
from reclaimd.state.context import Context
from reclaimd.units import HOUR, MINUTE


class InboxResult(NamedTuple):
    """What became of one file in the inbox."""

    event: str
    facts: dict[str, Any]
    complete: bool
    message: Message


def scan_on_schedule(context: Context) -> dict[str, Any]:
    from reclaimd.service.tasks import scan

    return scan.scan_on_schedule(context)


def send_digest(context: Context) -> None:
    from reclaimd.service.tasks import digest

    digest.send_digest(context)


def diagnose_disk(context: Context, disk: Disk, low: bool, large: bool) -> Message | None:
    from reclaimd.service.tasks import diagnosis

    return diagnosis.diagnose_disk(context, disk, low, large)


def write_metrics(context: Context) -> None:
    from reclaimd.service.tasks import metrics

    metrics.write_metrics(context)


def apply_inbox(context: Context, service_pid: int) -> tuple[list[InboxResult], bool]:
    from reclaimd.service.tasks import inbox

    return inbox.apply_inbox(context, service_pid)


# After this long a task counts as hung.
LIMIT_SECONDS: dict[Callable[..., object], float | None] = {
    scan_on_schedule: 2 * HOUR,
    send_digest: 2 * HOUR,
    diagnose_disk: 15 * MINUTE,
    write_metrics: 5 * MINUTE,
    apply_inbox: None,  # On a busy disk an apply can take very long, and it must end with its receipt.
}
