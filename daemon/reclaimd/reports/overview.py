"""A scan on one screen."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

from reclaimd.kinds import SHRINKS
from reclaimd.model import Note
from reclaimd.reports.layout import GAP, VERDICT_STYLES, Page, aligned, fit_before, fit_path, leading_columns
from reclaimd.reports.next_steps import Limits, Scanned, next_step_lines
from reclaimd.reports.notes import note_sentence
from reclaimd.reports.terminal import Styled, cell_len, verdict_word
from reclaimd.reports.totals import total_lines
from reclaimd.scan.lines import Line, with_subagents, with_working_files_apart
from reclaimd.state.context import Context
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size

MOST_LINES = 45
_NARROWEST_TITLE = 16


class _Room(NamedTuple):
    """How many rows each part may have."""

    harnesses: int
    projects: int
    items: int
    notes: int
    ending: Limits


# The overview uses the first of these that fits on the screen.
_ROOMS = (
    _Room(8, 3, 8, 4, Limits(advice=4)),
    _Room(6, 3, 6, 3, Limits(advice=3)),
    _Room(6, 3, 5, 3, Limits(advice=2)),
    _Room(5, 3, 5, 2, Limits(advice=1)),
    _Room(4, 2, 4, 2, Limits(advice=1)),
    _Room(3, 2, 3, 1, Limits(advice=1)),
    _Room(3, 2, 3, 1, Limits(advice=0)),
    _Room(3, 2, 3, 1, Limits(advice=0, with_rest=False)),
    _Room(2, 0, 2, 1, Limits(advice=0, with_rest=False)),
    _Room(2, 0, 0, 1, Limits(advice=0, with_rest=False)),
    _Room(1, 0, 0, 0, Limits(advice=0, with_rest=False)),
    _Room(1, 0, 0, 0, Limits(advice=0, with_rest=False, ways=0)),
)


def overview_lines(context: Context, scanned: Scanned, page: Page) -> list[Styled]:
    scan, home = scanned.scan, context.env.home
    projects = scan.project_sizes.most_common(_ROOMS[0].projects)
    families = with_subagents([line for line in scan.lines if line.item.kind not in SHRINKS])
    largest = nlargest(_ROOMS[0].items, with_working_files_apart(families), key=attrgetter("size_bytes"))
    warnings = [note for note in scan.notes if note.size_bytes is None]
    for room in _ROOMS:
        lines = [
            *total_lines(scan, scanned.outlook, room.harnesses),
            *_project_lines(projects[: room.projects], page, home),
            *_item_lines(largest[: room.items], page, scan.at),
            *_warning_lines(warnings, room.notes, page, home),
            [],
            *next_step_lines(context, scanned, page, room.ending),
        ]
        if sum(map(page.rows_taken, lines)) <= MOST_LINES:
            break
    return lines


def _project_lines(projects: Sequence[tuple[str, int]], page: Page, home: str) -> Iterator[Styled]:
    if projects:
        yield from ([], [("Largest projects", "dim")])
    for project, size in projects:
        yield [(f"{format_size(size):>8}  {fit_path(shorten_home(project, home), page.columns - 10).rstrip()}", "")]


def _item_lines(lines: Sequence[Line], page: Page, now: float) -> Iterator[Styled]:
    if not lines:
        return
    harnesses = aligned([["Harness"], *([line.item.harness] for line in lines)])
    starts = list(map(str.__add__, leading_columns(lines, now, "Largest items"), harnesses))
    rows = [("Title", "", "Verdict", "dim")]
    for line in lines:
        family, verdict = f" +{count(line.subagents, 'subagent')}" * bool(line.subagents), line.verdict
        rows.append(
            (plain(line.item.title), family, verdict_word(verdict), VERDICT_STYLES.get(verdict.classification, ""))
        )
    room = page.columns - len(starts[0]) - len(GAP) - max(len(word) for _title, _family, word, _style in rows)
    width = min(max(cell_len(title + family) for title, family, _word, _style in rows), max(room, _NARROWEST_TITLE))
    yield []
    for number, (title, family, word, style) in enumerate(rows):
        yield [(starts[number] + fit_before(title, family, width) + GAP, "" if number else "dim"), (word, style)]


def _warning_lines(warnings: Sequence[Note], most: int, page: Page, home: str) -> Iterator[Styled]:
    if warnings:
        yield []
    for note in warnings[:most]:
        yield from page.paragraph(note_sentence(note, home, names_harness=True), "yellow")
    if rest := len(warnings[most:]):
        yield [(f"{count(rest, 'more warning' if most else 'warning')}: reclaimd scan --verbose", "yellow")]
