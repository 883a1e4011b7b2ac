"""Lays out the end of a scan's report: its plan, the ways to get space back, and advice. A command is never cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reclaimd.model import Advice
from reclaimd.plans.manifest import Manifest
from reclaimd.reports.free_space import free_space_lines
from reclaimd.reports.item_table import Page
from reclaimd.reports.terminal import Line, cell_len, label
from reclaimd.reports.ways import BY_HAND, Way, planned_ways, summed_advice, wider_ways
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Scanned:
    """A scan, with all that its report says."""

    scan: Scan
    outlook: Outlook
    free_space: FreeSpacePlan | None = None  # Only if a size was asked for.
    plan: Manifest | None = None


class NextSteps:
    def __init__(self, context: Context, scanned: Scanned, page: Page, *, sums_advice: bool) -> None:
        self._page, self._home = page, context.env.home
        scan, outlook, free_space, plan = scanned.scan, scanned.outlook, scanned.free_space, scanned.plan
        self._start: list[Line] = []
        for line in free_space_lines(free_space, self._home) if free_space else ():
            margin = _MARGIN if line.startswith(" ") else ""
            first, *more = page.wrap(line, len(margin))
            self._start += [[(first, "")], *([(margin + each, "")] for each in more)]
        for sentence in _plan_sentences(context, scan, plan):
            self._start += [[(sentence, "")]] if sentence.startswith(" ") else page.paragraph(sentence)
        self._planned = planned_ways(scan, plan.id if plan else None)
        self._gap_bytes = free_space.requested_bytes - free_space.planned_bytes if free_space else None
        is_enough = self._gap_bytes is not None and self._gap_bytes <= 0
        advice = [] if is_enough else outlook.advice
        by_hand, self._advice = summed_advice(advice) if sums_advice else ([], list(advice))
        self._further = [] if is_enough else [*wider_ways(scan, outlook), *by_hand]

    def lines(self, most_advice: int | None = None) -> Iterator[Line]:
        """Give the `most_advice` largest pieces of advice in full, and one row for the rest."""
        shown = self._advice[:most_advice]
        further = [line for way in self._further for line in self._way_lines(way)]
        further += [line for advice in shown for line in self._advice_lines(advice)]
        if rest := self._advice[len(shown) :]:
            piles = count(len(rest), "more pile" if shown or self._further else "pile")
            size = sum(each.size_bytes for each in rest)
            further += self._way_lines(Way(size, BY_HAND, f"advice on {piles}", "reclaimd scan --verbose"))
        yield from self._start
        if self._planned or (further and self._gap_bytes is None):
            yield from ([], [("To get space back, least loss first:", "bold")])
        yield from (line for way in self._planned for line in self._way_lines(way))
        if further and self._gap_bytes:
            yield [(f"Toward the missing {format_size(self._gap_bytes)}:", "bold")]
        yield from further

    def _way_lines(self, way: Way) -> Iterator[Line]:
        start = _row_start(way.size_bytes, way.label)
        indent = sum(len(text) for text, _style in start)
        first, *more = self._page.wrap(way.what, indent)
        room = min(self._page.columns, _WIDEST_ROW) - indent - cell_len(first)
        if way.command and not (more or way.shares_command) and len(way.command) + 2 <= room:
            yield [*start, (first, ""), (way.command.rjust(room), _COMMAND)]
            return
        yield [*start, (first, "")]
        yield from ([(" " * indent + line, "")] for line in more)
        yield from self._command_line(way.command, " " * indent)

    def _advice_lines(self, advice: Advice) -> Iterator[Line]:
        place = shorten_home(advice.path, self._home) if advice.path else label(advice.harness)
        yield [*_row_start(advice.size_bytes, BY_HAND if advice.command else "stays"), (place, "")]
        text = shorten_home(advice.text, self._home)
        yield from ([(_MARGIN + line, "dim")] for line in self._page.wrap(text, len(_MARGIN)))
        yield from self._command_line(advice.command, _MARGIN)

    def _command_line(self, command: str | None, margin: str) -> Iterator[Line]:
        if command:
            fits = len(margin) + cell_len(command) <= self._page.columns
            yield [(margin if fits else _MARGIN, ""), (command, _COMMAND)]


def _row_start(size_bytes: int, name: str) -> Line:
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
        return ["An age below 48h only reports, so there is no plan. Use 48h or more to get one."]
    if scan.candidates:
        return ["Nothing was deleted, and no plan could be stored."]
    return ["Nothing qualifies, so there is no plan. `--include-skipped` says why items stay."]
