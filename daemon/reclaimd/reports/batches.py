"""A plan's lines as the picker offers them: in batches, and one by one."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from reclaimd.kinds import KINDS
from reclaimd.model import Item
from reclaimd.plans.manifest import Manifest
from reclaimd.reports.terminal import fit, label
from reclaimd.scan.grouping import merge
from reclaimd.state.context import Context
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import DAY, format_age, format_size

_OLDER_SECONDS = 90 * DAY


class Row(NamedTuple):
    """One line of a plan."""

    line: str
    items: int  # As the preview counts them.
    size_bytes: int
    age_seconds: float
    what: str
    title: str
    place: str
    batch: tuple[int, str]  # Its rank, the least loss first, and its name.

    def matches(self, words: str) -> bool:
        text = f"{self.line} {self.what} {self.title} {self.place}".casefold()
        return all(word in text for word in words.casefold().split())


def rows_of(context: Context, manifest: Manifest, lines: Sequence[str], gone: Container[str]) -> list[Row]:
    """Describe some lines of a plan, largest first. `gone` holds the projects that no longer exist."""
    rows = []
    for line in lines:
        head = merge(manifest.lines[line])
        items = [head] if head.group else manifest.lines[line]
        age = max(0.0, context.env.now() - max(item.last_activity for item in items))
        rows.append(
            Row(
                line=line,
                items=len(items),
                size_bytes=sum(item.size_bytes for item in items),
                age_seconds=age,
                what=f"{head.harness} {head.kind}",
                title=plain(head.title) + (f" (+{count(len(items) - 1, 'subagent')})" if len(items) > 1 else ""),
                place=shorten_home(head.project or (head.group.directory if head.group else ""), context.env.home),
                batch=_batch(head, age, project_gone=head.project in gone),
            )
        )
    return sorted(rows, key=lambda row: -row.size_bytes)


def batches_of(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Each row is in exactly one, so that the figures add up."""
    batches = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.batch):
        batches[row.batch[1]].append(row)
    return dict(batches)


def _batch(item: Item, age_seconds: float, *, project_gone: bool) -> tuple[int, str]:
    """Return the rank and name of an item's batch."""
    traits = KINDS[item.kind]
    if traits.as_young_as_owner:
        return (1, f"Orphaned {item.kind}s") if item.orphan else (2, traits.label)
    if not traits.is_conversation:
        return (9 if traits.is_archive else 0), traits.label
    if project_gone:
        return 3, "Conversations in projects that are gone"
    if age_seconds > _OLDER_SECONDS:
        return 4, f"{label(item.harness)} {traits.label} older than 90 days"
    return 5, f"{label(item.harness)} {traits.label} up to 90 days old"


def tally(rows: Sequence[Row]) -> tuple[str, str]:
    return count(sum(row.items for row in rows), "item"), format_size(sum(row.size_bytes for row in rows))


def batch_label(name: str, rows: Sequence[Row], columns: int) -> str:
    items, size = tally(rows)
    return f"{fit(name, min(50, columns - 22))} {items:>12} {size:>8}"


def row_label(row: Row, columns: int) -> str:
    figures = f"{format_age(row.age_seconds):>5} {format_size(row.size_bytes):>7}  {fit(row.what, 17)} "
    place_columns = (columns - len(figures)) // 3
    # The end of a path tells projects apart.
    place = row.place if len(row.place) <= place_columns else "…" + row.place[1 - place_columns :]
    return f"{figures}{fit(row.title, columns - len(figures) - place_columns - 1)} {fit(place, place_columns)}"
