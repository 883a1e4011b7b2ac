"""Warns about conversations that their harness will soon delete."""

from collections import defaultdict
from collections.abc import Iterable

from reclaimd.model import Item, Note
from reclaimd.sources import source_named
from reclaimd.text import count
from reclaimd.units import DAY, WEEK, format_date

SWEEP = "harness-sweep"
# A sweep that is further off has been turned off, with a large number of days.
FORESEEABLE_SECONDS = 5 * 365 * DAY


def sweep_warnings(items: Iterable[Item], now: float, within_seconds: float = WEEK) -> list[Note]:
    """Return a note for each harness that will delete some of these items itself. A note holds figures only."""
    due = defaultdict(list)
    for item in items:
        if item.swept_at is not None and item.swept_at <= now + within_seconds:
            due[item.harness].append(item.swept_at)
    notes = []
    for harness, times in due.items():
        source, start = source_named(harness), "on" if len(times) == 1 else "starting on"
        when = "in the coming week" if max(times) <= now + WEEK else f"{start} {format_date(max(now, min(times)))}"
        warning = f"{source.label} itself will delete {count(len(times), 'conversation')} {when}, if it runs."
        notes.append(Note(harness, SWEEP, f"{warning} {source.sweep_remedy}"))
    return notes
