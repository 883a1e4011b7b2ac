"""Lays out tables and sentences for a terminal's width. In a pipe nothing wraps, so that an item is one line."""

import textwrap
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from reclaimd.model import Classification
from reclaimd.reports.terminal import Styled, cell_len, fit, set_cell_size
from reclaimd.scan.lines import Line
from reclaimd.units import format_age, format_size

VERDICT_STYLES = {Classification.CANDIDATE: "green", Classification.AMBIGUOUS: "yellow", Classification.RUNNING: "cyan"}
GAP = "  "
NARROWEST = 12


@dataclass(frozen=True, slots=True)
class Page:
    columns: int
    wraps: bool

    def wrap(self, text: str, indent: int = 0) -> list[str]:
        room = max(self.columns - indent, NARROWEST)
        if not self.wraps or cell_len(text) <= room:
            return [text]
        return textwrap.wrap(text, room, break_on_hyphens=False)

    def rows_taken(self, line: Styled) -> int:
        """Count the rows of a terminal that a line fills."""
        return max(1, -(-sum(cell_len(text) for text, _style in line) // self.columns))

    def paragraph(self, text: str, style: str = "") -> Iterator[Styled]:
        return ([(line, style)] for line in self.wrap(text))

    def listing(self, sentence: str, lead: str, entries: Sequence[str]) -> Iterator[Styled]:
        """List entries after a sentence: on its line if they fit, and otherwise one to a line."""
        joined = f"{sentence} {lead} {', '.join(entries)}" if entries else sentence
        lines = [joined] if len(self.wrap(joined)) == 1 else [f"{sentence} {lead}", *(GAP + each for each in entries)]
        return ([(line, "dim")] for line in lines)


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Join each row's cells into columns, with a gap after the last. `right` numbers the columns of figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = GAP.join(f"{{:{'>' if number in right else '<'}{width}}}" for number, width in enumerate(widths)) + GAP
    return [cells.format(*row) for row in rows]


def leading_columns(lines: Sequence[Line], now: float, heading: str = "Id") -> list[str]:
    """Lay out the id, age and size with which every table of items starts. The first row has the headings."""
    rows = [(line.id, format_age(now - line.item.last_activity), format_size(line.size_bytes)) for line in lines]
    return aligned([(heading, "Age", "Size"), *rows], right=(1, 2))


def fit_before(text: str, ending: str, columns: int) -> str:
    """Pad or cut a text so that it fills the columns together with an ending, which is never cut."""
    return fit(fit(text, columns - len(ending)).rstrip() + ending, columns)


def fit_path(path: str, width: int) -> str:
    """Pad a path to a number of columns, or cut its start, since projects differ at the end."""
    if cell_len(path) > width:
        end = set_cell_size(path[::-1], width - 1).rstrip()[::-1]
        return "…" + set_cell_size(end[max(0, end.find("/")) :], width - 1)
    return set_cell_size(path, width)
