"""The heavy work that the service hands to child processes.

A task is given by its function's name and returns plain values, so the service imports none of that work.
"""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from reclaimd.reports.messages import Message
from reclaimd.units import HOUR, MINUTE

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    """A function that takes a `Context` first, and returns a T."""

    function: str  # As `pkgutil.resolve_name` takes it.
    limit_seconds: float | None  # After this long it counts as hung.


class InboxResult(NamedTuple):
    """What became of one file in the inbox."""

    event: str
    facts: dict[str, Any]
    complete: bool
    message: Message


SCAN: Task[dict[str, Any]] = Task("reclaimd.service.tasks.scan:scan_on_schedule", 2 * HOUR)
DIGEST: Task[None] = Task("reclaimd.service.tasks.digest:send_digest", 2 * HOUR)
DIAGNOSE_DISK: Task[Message | None] = Task("reclaimd.service.tasks.diagnosis:diagnose_disk", 15 * MINUTE)
# No limit: on a busy disk an apply can take very long, and it must end with its receipt.
APPLY_INBOX: Task[tuple[list[InboxResult], bool]] = Task("reclaimd.service.tasks.inbox:apply_inbox", None)
