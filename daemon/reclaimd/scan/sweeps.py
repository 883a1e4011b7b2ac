"""Some harnesses delete old conversations by themselves, without a word. This gives the word."""

from collections import Counter
from collections.abc import Iterable

from reclaimd.model import Item, Note
from reclaimd.sources import source_named
from reclaimd.text import count
from reclaimd.units import WEEK


def sweep_warnings(items: Iterable[Item], now: float) -> list[Note]:
    due = Counter(item.harness for item in items if item.swept_at is not None and item.swept_at <= now + WEEK)
    notes = []
    for harness, number in due.items():
        source = source_named(harness)
        warning = f"{source.label} itself will delete {count(number, 'conversation')} in the coming week, if it runs."
        notes.append(Note(harness, f"{warning} {source.sweep_remedy}"))
    return notes
