"""Lays out the end of a scan's report: its plan, the ways to get space back, and advice. A command is never cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reclaimd.plans.manifest import Manifest
from reclaimd.reports.free_space import budget_lines, free_space_lines
from reclaimd.reports.layout import Page
from reclaimd.reports.terminal import Styled, cell_len, label
from reclaimd.reports.ways import BY_HAND, Way, disk_lines, planned_ways, summed_advice, wider_ways
from reclaimd.scan.free_space import FreeSpacePlan
from reclaimd.scan.outlook import Outlook
from reclaimd.scan.scanning import Scan
from reclaimd.state.context import Context
from reclaimd.text import count, shorten_home
from reclaimd.units import format_date, format_size

_SIZE_COLUMNS, _LABEL_COLUMNS = 8, 12
_WIDEST_ROW = 100  # Further right, a command would not be seen to belong to its row.
_MARGIN = " " * (_SIZE_COLUMNS + 2)
_COMMAND = "bold cyan"


@dataclass(frozen=True, kw_only=True)
class Scanned:
    """A scan, with all that its report says."""

    scan: Scan
    outlook: Outlook
    free_space: FreeSpacePlan | None = None  # Only if a size was asked for.
    plan: Manifest | None = None

    @cached_property
    def ways(self) -> tuple[list[Way], list[Way]]:
        """The ways in the plan, and those of wider scans. The overview lays them out several times."""
        return planned_ways(self.scan, self.plan.id if self.plan else None), wider_ways(self.scan, self.outlook)


class Limits(NamedTuple):
    """How much the end of a report may say. What is left out is summed up, or counted. None is no limit."""

    advice: int | None = None
    with_rest: bool = True  # List what keeps a budget, or `--free`, out of reach.
    ways: int | None = None  # Of those that the plan does not cover.


def next_step_lines(context: Context, scanned: Scanned, page: Page, limits: Limits) -> Iterator[Styled]:
    free_space, home = scanned.free_space, context.env.home
    budget = budget_lines(scanned.scan, context.settings.ages(), home, with_rest=limits.with_rest)
    for line in free_space_lines(free_space, home, with_rest=limits.with_rest) if free_space else budget:
        margin = _MARGIN if line.startswith(" ") else ""
        first, *more = page.wrap(line, len(margin))
        yield from ([(first, "")], *([(margin + each, "")] for each in more))
    for sentence in _plan_sentences(context, scanned.scan, scanned.plan):
        yield from [[(sentence, "")]] if sentence.startswith(" ") else page.paragraph(sentence)
    planned, _wider = scanned.ways
    if planned and not free_space and scanned.outlook.by_disk:
        yield from ([], *([(line, "")] for line in disk_lines(scanned.outlook.by_disk)))
    further = [] if free_space and free_space.reached else list(_further_lines(scanned, page, home, limits))
    if planned or (further and not free_space):
        yield from ([], [("To get space back, least loss first:", "bold")])
    yield from (line for way in planned for line in _way_lines(way, page))
    if further and free_space:
        yield [(f"Toward the missing {format_size(free_space.requested_bytes - free_space.planned_bytes)}:", "bold")]
    yield from further


def _further_lines(scanned: Scanned, page: Page, home: str, limits: Limits) -> Iterator[Styled]:
    """Lay out what the plan does not cover: wider scans, and advice."""
    by_hand, advice = ([], scanned.outlook.advice) if limits.advice is None else summed_advice(scanned.outlook.advice)
    ways = [*scanned.ways[1], *by_hand]
    yield from (line for way in ways[: limits.ways] for line in _way_lines(way, page))
    if more := len(ways) - len(ways[: limits.ways]):
        yield [(f"{_MARGIN}{count(more, 'more way')}: ", ""), ("reclaimd scan --verbose", _COMMAND)]
    for each in (shown := advice[: limits.advice]):
        place = shorten_home(each.path, home) if each.path else label(each.harness)
        row = [*_row_start(each.size_bytes, BY_HAND if each.command else "stays"), (place, "")]
        below = [(_MARGIN + place, "")]  # A path is never cut either.
        yield from (row[:-1], below) if page.rows_taken(below) < page.rows_taken(row) else (row,)
        yield from ([(_MARGIN + line, "dim")] for line in page.wrap(shorten_home(each.text, home), len(_MARGIN)))
        yield from _command_line(each.command, _MARGIN, page)
    if rest := advice[len(shown) :]:
        piles = count(len(rest), "more pile" if shown or ways else "pile")
        size = sum(each.size_bytes for each in rest)
        yield from _way_lines(Way(size, BY_HAND, f"advice on {piles}", "reclaimd scan --verbose"), page)


def _way_lines(way: Way, page: Page) -> Iterator[Styled]:
    start = _row_start(way.size_bytes, way.label)
    indent = sum(len(text) for text, _style in start)
    first, *more = page.wrap(way.what, indent)
    room = min(page.columns, _WIDEST_ROW) - indent - cell_len(first)
    if way.command and not (more or way.shares_command) and len(way.command) + 2 <= room:
        yield [*start, (first, ""), (way.command.rjust(room), _COMMAND)]
        return
    yield [*start, (first, "")]
    yield from ([(" " * indent + line, "")] for line in more)
    yield from _command_line(way.command, " " * indent, page)


def _command_line(command: str | None, margin: str, page: Page) -> Iterator[Styled]:
    if command:
        yield [(margin if len(margin) + cell_len(command) <= page.columns else _MARGIN, ""), (command, _COMMAND)]


def _row_start(size_bytes: int, name: str) -> Styled:
    return [(format_size(size_bytes).rjust(_SIZE_COLUMNS), "bold"), (f"  {name:<{_LABEL_COLUMNS}}  ", "")]


def _plan_sentences(context: Context, scan: Scan, plan: Manifest | None) -> Sequence[str]:
    if plan:
        return [
            f"Nothing was deleted. Plan {plan.id} is valid until {format_date(plan.expires)}:",
            f"  {shorten_home(context.state.plan_file(plan.id), context.env.home)}",
        ]
    if not scan.harnesses:
        return ["No agent's storage was found, so there is no plan."]
    if scan.below_floor:
        return ["Nothing under 48h old is deleted, so there is no plan. Use an age of 48h or more."]
    if scan.candidates:
        return ["Nothing was deleted, and no plan could be stored."]
    return ["Nothing qualifies, so there is no plan. `--include-skipped` says why items stay."]
