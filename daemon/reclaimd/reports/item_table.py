"""Lays out items and sentences for a terminal's width. In a pipe nothing wraps, so that an item is one line."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reclaimd.model import Classification, Judged
from reclaimd.reports.terminal import Line, cell_len, fit, place_of, set_cell_size, verdict_sentence, verdict_word
from reclaimd.text import plain, shorten_home
from reclaimd.units import format_age, format_size

VERDICT_STYLES = {Classification.CANDIDATE: "green", Classification.AMBIGUOUS: "yellow", Classification.RUNNING: "cyan"}
_GAP = "  "
# On a narrower terminal the verdict goes under the title instead of beside it.
_ONE_LINE_COLUMNS = 130
_VERDICT_SHARE, _PLACE_SHARE = 0.35, 0.36
_NARROWEST = 12


@dataclass(frozen=True, slots=True)
class Page:
    columns: int
    wraps: bool

    def wrap(self, text: str, indent: int = 0) -> list[str]:
        room = max(self.columns - indent, _NARROWEST)
        if not self.wraps or cell_len(text) <= room:
            return [text]
        return textwrap.wrap(text, room, break_on_hyphens=False)

    def rows_taken(self, line: Line) -> int:
        """Count the rows of a terminal that a line fills."""
        return max(1, -(-sum(cell_len(text) for text, _style in line) // self.columns))

    def paragraph(self, text: str, style: str = "") -> Iterator[Line]:
        return ([(line, style)] for line in self.wrap(text))

    def listing(self, sentence: str, lead: str, entries: Sequence[str]) -> Iterator[Line]:
        """List entries after a sentence: on its line if they fit, and otherwise one to a line."""
        joined = f"{sentence} {lead} {', '.join(entries)}" if entries else sentence
        lines = [joined] if len(self.wrap(joined)) == 1 else [f"{sentence} {lead}", *(_GAP + each for each in entries)]
        return ([(line, "dim")] for line in lines)


class _Row(NamedTuple):
    id: str
    age: str
    size: str
    kind: str
    title: str
    place: str


_HEADINGS = _Row("Id", "Age", "Size", "Kind", "Title", "Project")


class ItemTable:
    """Lays out several tables of items with the same column widths, so that they line up."""

    def __init__(self, shown: Sequence[Judged], page: Page, now: float, home: str) -> None:
        self._page, self._home = page, home
        self._rows = {
            item.id: _Row(
                item.id,
                format_age(now - item.last_activity),
                format_size(item.size_bytes),
                item.kind,
                plain(item.title),
                place_of(item, home),
            )
            for item, _verdict in shown
        }
        key, age, size, kind, title, place = (
            max(map(cell_len, column)) for column in zip(_HEADINGS, *self._rows.values(), strict=True)
        )
        self._beside = page.columns >= _ONE_LINE_COLUMNS
        self._indent = key + age + size + kind + 4 * len(_GAP)
        room = page.columns - self._indent - len(_GAP)
        if self._beside:
            room -= int(room * _VERDICT_SHARE)
        place = min(place, max(room - title, int(room * _PLACE_SHARE), _NARROWEST))
        title = min(title, max(room - place, _NARROWEST))
        self._widths = key, age, size, kind, title, place
        if self._beside:
            self._indent += title + place + 2 * len(_GAP)
        else:
            self._indent = key + len(_GAP)

    def lines(self, shown: Sequence[Judged]) -> Iterator[Line]:
        if shown:
            headings = "".join(self._cells(_HEADINGS)) + (f"{_GAP}Verdict and why" if self._beside else "")
            yield [(headings.rstrip(), "dim")]
        margin, aside = (" " * self._indent, ""), "" if self._beside else "dim"
        for item, verdict in shown:
            start, place = self._cells(self._rows[item.id])
            word = verdict_word(verdict.classification)
            why = shorten_home("; ".join(filter(None, (verdict_sentence(verdict), item.note))), self._home)
            why = why.removeprefix(f"{word}; ")  # Say it once.
            first, *more = self._page.wrap(why, self._indent)
            said = [
                (first[: len(word)], VERDICT_STYLES.get(verdict.classification, aside)),
                (first[len(word) :], aside),
            ]
            if self._beside:
                yield [(start, ""), (place + _GAP, "dim"), *said]
            else:
                yield [(start, ""), (place.rstrip(), "dim")] if place.strip() else [(start.rstrip(), "")]
                yield [margin, *said]
            yield from ([margin, (line, aside)] for line in more)

    def _cells(self, row: _Row) -> tuple[str, str]:
        """Fit a row to the columns. A title loses its end, and a path its start, since projects differ at the end."""
        key, age, size, kind, title, place = self._widths
        cells = (row.id.ljust(key), row.age.rjust(age), row.size.rjust(size), row.kind.ljust(kind))
        start = _GAP.join((*cells, fit(row.title, title), ""))
        return start, fit_path(row.place, place)


def fit_path(path: str, width: int) -> str:
    """Pad a path to a number of columns, or cut its start."""
    if cell_len(path) > width:
        end = set_cell_size(path[::-1], width - 1).rstrip()[::-1]
        return "…" + set_cell_size(end[max(0, end.find("/")) :], width - 1)
    return set_cell_size(path, width)
