"""Warns about conversations that their harness will soon delete."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from reclaimd.model import Item, Note
from reclaimd.sources import source_named
from reclaimd.sources.base import EARLY_SWEEP
from reclaimd.state.history.store import History, read_mark, write_mark
from reclaimd.text import count
from reclaimd.units import DAY, WEEK, format_date

SWEEP = "harness-sweep"
# A sweep that is further off has been turned off, with a large number of days.
FORESEEABLE_SECONDS = 5 * 365 * DAY
_SWEEPS_MARK, _UNRESCUED_MARK = "sweeps", "unrescued"


class Sweep(NamedTuple):
    """What one harness will delete by itself."""

    harness: str
    conversations: int
    first_at: float
    last_at: float
    cause: str | None = None  # Names a setting outside the harness's own file that makes the sweep earlier.


class Unrescued(NamedTuple):
    """The conversations that the service could not copy before their sweep."""

    conversations: int
    cause: str  # Why the first one could not be copied.


def is_due(item: Item, now: float, within_seconds: float = WEEK) -> bool:
    """Say whether the item's harness will delete it that soon."""
    return item.details.swept_at is not None and item.details.swept_at <= now + within_seconds


def coming_sweeps(items: Iterable[Item], now: float, within_seconds: float = WEEK) -> list[Sweep]:
    due = defaultdict(list)
    for item in items:
        if item.details.swept_at is not None and item.details.swept_at <= now + within_seconds:
            due[item.harness].append(item.details.swept_at)
    return [Sweep(harness, len(times), min(times), max(times)) for harness, times in due.items()]


def with_causes(sweeps: Iterable[Sweep], notes: Iterable[Note]) -> list[Sweep]:
    causes = {note.harness: note.text for note in notes if note.code == EARLY_SWEEP}
    return [sweep._replace(cause=causes.get(sweep.harness)) for sweep in sweeps]


def what_goes(sweep: Sweep) -> str:
    conversations, parts = (
        count(sweep.conversations, "conversation"),
        source_named(sweep.harness).conversations.swept_parts,
    )
    return f"{parts} of {conversations}" if parts else conversations


def sweep_warning(sweep: Sweep, now: float) -> str:
    """Say what the harness will delete and when, and which setting stops that. The text has no titles or paths."""
    source, start = source_named(sweep.harness), "on" if sweep.conversations == 1 else "starting on"
    when = "in the coming week" if sweep.last_at <= now + WEEK else f"{start} {format_date(max(now, sweep.first_at))}"
    warning = f"{source.label} itself will delete {what_goes(sweep)} {when}, if it runs."
    return f"{warning} {source.conversations.sweep_remedy}"


def sweep_warnings(items: Iterable[Item], now: float, within_seconds: float = WEEK) -> list[Note]:
    """Return a note for each harness that will delete some of these items itself."""
    return [Note(each.harness, SWEEP, sweep_warning(each, now)) for each in coming_sweeps(items, now, within_seconds)]


def record_sweeps(history: History, sweeps: list[Sweep]) -> None:
    """Store what a whole scan found, for `status`."""
    write_mark(history, _SWEEPS_MARK, sweeps)


def recorded_sweeps(history: History) -> list[Sweep]:
    return [Sweep(*fields) for fields in read_mark(history, _SWEEPS_MARK) or ()]


def record_unrescued(history: History, unrescued: Unrescued | None) -> None:
    write_mark(history, _UNRESCUED_MARK, unrescued)


def recorded_unrescued(history: History) -> Unrescued | None:
    fields = read_mark(history, _UNRESCUED_MARK)
    return Unrescued(*fields) if fields else None
