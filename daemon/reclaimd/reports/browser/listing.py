"""What the view lists, and what is ticked. Nothing here draws."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from reclaimd.model import Verdict
from reclaimd.reports.batches import Row, items_of
from reclaimd.reports.browser.offer import Offer, PinChange
from reclaimd.scan.totals import total_bytes
from reclaimd.scan.words import Searchable, searchable
from reclaimd.shares import recounted

# What each way of grouping calls a row's group.
GROUPINGS: Mapping[str, Callable[[Row], str]] = {
    "batch": lambda row: row.batch.name,
    "project": lambda row: row.project or "No project",
    "harness": lambda row: row.harness,
}
_SHORTEST_ID = 6  # A shorter word, such as "add", would match ids by chance.


class Folder(NamedTuple):
    """The rows of one batch, project or harness."""

    name: str
    rows: Sequence[Row]
    size_bytes: int
    items: int


Entry = Folder | Row


class Listing:
    def __init__(self, offer: Offer) -> None:
        self._home, self.pinned = offer.home, offer.pinned
        self.rows = sorted(offer.rows, key=lambda row: -row.size_bytes)
        self.kept: Mapping[str, Verdict] = {row.line: row.kept for row in self.rows if row.kept}
        self.ticked: set[str] = set()
        self.grouping = "batch"
        self.opened: Folder | None = None
        self.words: list[str] = []
        self.oldest_first = False

    @property
    def lists_folders(self) -> bool:
        return self.opened is None and not self.words

    def entries(self) -> Sequence[Entry]:
        """List the folders, or else the rows that match, of the open folder or of all."""
        if self.lists_folders:
            return self._folders()
        rows = self.opened.rows if self.opened else self.rows
        if self.words:
            rows = self._matching(rows)
        return sorted(rows, key=lambda row: -row.age_seconds) if self.oldest_first else rows

    def regroup(self) -> None:
        names = list(GROUPINGS)
        self.grouping = names[(names.index(self.grouping) + 1) % len(names)]
        self.opened, self.words = None, []

    def tickable(self, entries: Iterable[Entry]) -> set[str]:
        rows = (row for entry in entries for row in (entry.rows if isinstance(entry, Folder) else [entry]))
        return {row.line for row in rows if row.line not in self.kept}

    def toggle(self, entries: Iterable[Entry]) -> bool:
        """Tick every offered line in these entries, or untick them if all were. Return False if there is none."""
        lines = self.tickable(entries)
        self.ticked = self.ticked - lines if lines <= self.ticked else self.ticked | lines
        return bool(lines)

    def take_pins(self, change: PinChange) -> None:
        self.pinned, self.kept = change.pinned, change.kept
        self.ticked -= change.kept.keys()

    def ticked_rows(self) -> Folder:
        return folder_of("Ticked", [row for row in self.rows if row.line in self.ticked])

    def offered_rows(self) -> Folder:
        return folder_of("Offered", [row for row in self.rows if row.line not in self.kept])

    def _folders(self) -> list[Folder]:
        name_of, by_batch = GROUPINGS[self.grouping], self.grouping == "batch"
        groups = defaultdict(list)
        for row in self.rows:
            # What lies inside an item can raise its loss above its kind's, and a batch has one loss.
            groups[row.batch.rank if by_batch else (), name_of(row)].append(row)
        ranked = [(rank, folder_of(name, rows)) for (rank, name), rows in groups.items()]
        return [folder for _rank, folder in sorted(ranked, key=lambda each: (each[0], -each[1].size_bytes))]

    def _matching(self, rows: Sequence[Row]) -> list[Row]:
        """Match as `reclaimd list` does, or by the start of an id. A subagent's match counts for its row."""
        words = [word.casefold() for word in self.words]
        lines = {line for line, each in self._searchables if each.has_words(words)}
        if len(words) == 1 and len(words[0]) >= _SHORTEST_ID:
            lines.update(line for line, key in self._ids if key.startswith(words[0]))
        return [row for row in rows if row.line in lines]

    @cached_property
    def _searchables(self) -> list[tuple[str, Searchable]]:
        return [(row.line, searchable(item, self._home)) for row in self.rows for item in row.members]

    @cached_property
    def _ids(self) -> list[tuple[str, str]]:
        items = ((row.line, item) for row in self.rows for item in row.members)
        return [(line, key.casefold()) for line, item in items for key in (item.id, item.session) if key]


def folder_of(name: str, rows: Sequence[Row]) -> Folder:
    items = recounted(items_of(row for row in rows if not row.kept)) + items_of(row for row in rows if row.kept)
    return Folder(name, rows, total_bytes(items), len(items))
