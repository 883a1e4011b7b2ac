"""What a digest says, as Markdown, a web page or a notification."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from reclaimd.model import Advice, Note
from reclaimd.plans.documents import Document
from reclaimd.reports.budget import budget_summary
from reclaimd.reports.history import change_phrase, format_change
from reclaimd.reports.next_steps import Scanned
from reclaimd.reports.notes import is_trivial, note_sentence
from reclaimd.reports.scan import advice_documents
from reclaimd.reports.terminal import label
from reclaimd.reports.ways import Way, planned_ways, summed_advice, wider_ways
from reclaimd.scan.scanning import Scan
from reclaimd.scan.standing import Standing
from reclaimd.scan.sweeps import SWEEP
from reclaimd.scan.totals import without_superseded
from reclaimd.state.context import Context
from reclaimd.state.history.trends import Change, Point, Trend
from reclaimd.text import count, one_line, shorten_home
from reclaimd.units import format_age, format_date, format_size

_ROWS = 5
_UNREADABLE = "unreadable"


class Table(NamedTuple):
    """A table whose first column is text, and whose others are figures."""

    title: str
    headings: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


class Pile(NamedTuple):
    """A piece of advice, in words."""

    size: str
    place: str
    text: str
    command: str | None


class Offer(NamedTuple):
    plan: str
    file: str
    expires: float


@dataclass(frozen=True, kw_only=True)
class Digest:
    """A week's summary. Its text is safe for a terminal, but not yet escaped for Markdown or HTML."""

    at: float
    home: str
    stem: str  # The path of its files, without the extension.
    week: Trend
    year: Sequence[Point]
    candidates: int
    reclaimable: Mapping[str, int]  # By harness.
    offer: Offer | None
    free_bytes: int | None
    budget: Standing | None
    ways: Sequence[Way]
    advice: Sequence[Advice]  # The largest few.
    advice_documents: Sequence[Document]  # All of it.
    largest: Sequence[tuple[str, ...]]
    sweeps: Sequence[Note]  # Figures only.
    notes: Sequence[Note]

    @property
    def date(self) -> str:
        return format_date(self.at)

    @property
    def has_past(self) -> bool:
        return len(self.week.points) > 1

    @property
    def reclaimable_bytes(self) -> int:
        return sum(self.reclaimable.values())

    @property
    def headline(self) -> str:
        free = "" if self.free_bytes is None else f" The disk has {format_size(self.free_bytes)} free."
        return f"Agents hold {format_size(self.week.total.size_bytes)}, {change_phrase(self.week)}.{free}"

    @property
    def verdict(self) -> str:
        if not self.candidates:
            return "Nothing is reclaimable now."
        reclaimable = f"{format_size(self.reclaimable_bytes)} is reclaimable now, in {count(self.candidates, 'item')}."
        return reclaimable if self.offer else f"{reclaimable} There is no plan, as an age in older_than is below 48h."

    @property
    def budget_sentences(self) -> list[str]:
        return [budget_summary(self.budget)] if self.budget else []

    @property
    def remarks(self) -> list[str]:
        return [note_sentence(note, self.home, names_harness=True) for note in self.notes if not is_trivial(note)]

    @property
    def warnings(self) -> list[str]:
        return [note_sentence(note, self.home, names_harness=True) for note in self.sweeps]

    @property
    def piles(self) -> list[Pile]:
        return [
            Pile(
                format_size(each.size_bytes),
                shorten_home(each.path, self.home) if each.path else label(each.harness),
                shorten_home(each.text, self.home),
                each.command,
            )
            for each in self.advice
        ]

    @property
    def harness_table(self) -> Table:
        rows = [
            (label(each.name), *self._figures(each), format_size(self.reclaimable.get(each.name, 0)))
            for each in self.week.harnesses
            if each.size_bytes or each.change_bytes or self.reclaimable.get(each.name)  # Shared caches count as 0.
        ]
        return Table("By harness", ("Harness", *self._headings, "Reclaimable"), rows)

    @property
    def project_tables(self) -> list[Table]:
        largest = [each for each in self.week.projects if each.size_bytes]
        return [
            Table(
                title,
                ("Project", *self._headings),
                [(shorten_home(each.name, self.home), *self._figures(each)) for each in projects[:_ROWS]],
            )
            for title, projects in (("Largest projects", largest), ("Fastest-growing projects", self.week.growing))
        ]

    @property
    def item_table(self) -> Table:
        return Table("Largest reclaimable items", ("Title", "What", "Age", "Size"), self.largest)

    @property
    def _headings(self) -> tuple[str, ...]:
        return ("Size", "Change") if self.has_past else ("Size",)

    def _figures(self, change: Change) -> tuple[str, ...]:
        return (format_size(change.size_bytes), format_change(change.change_bytes))[: len(self._headings)]


def compose(context: Context, scanned: Scanned, *, week: Trend, year: Trend) -> Digest:
    """Sum up a whole scan that has just been recorded, beside the trends that end with it."""
    scan, plan, outlook = scanned.scan, scanned.plan, scanned.outlook
    by_hand, advice = summed_advice(outlook.advice)
    candidates = without_superseded([line.item for line in scan.lines if line.verdict.is_candidate])
    reclaimable: Counter[str] = Counter()
    for item in candidates:
        reclaimable[item.harness] += item.size_bytes
    largest = [
        (
            one_line(item.title, 60),
            f"{item.harness} {item.kind}",
            format_age(scan.at - item.last_activity),
            format_size(item.size_bytes),
        )
        for item in nlargest(_ROWS, candidates, key=lambda item: item.size_bytes)
    ]
    return Digest(
        at=scan.at,
        home=context.env.home,
        stem=f"{context.state.digests}/{format_date(scan.at)}",
        week=week,
        year=year.points,
        candidates=len(candidates),
        reclaimable=reclaimable,
        offer=Offer(plan.id, context.state.plan_file(plan.id), plan.expires) if plan else None,
        free_bytes=outlook.disk.free_bytes if outlook.disk else None,
        budget=scan.budget,
        ways=[*planned_ways(scan, plan.id if plan else None, name_plan=True), *wider_ways(scan, outlook), *by_hand],
        advice=advice[:_ROWS],
        advice_documents=advice_documents(scan, outlook),
        largest=largest,
        sweeps=[note for note in scan.notes if note.code == SWEEP],
        notes=[*_failed_reads(scan), *(note for note in scan.notes if note.code != SWEEP)],
    )


def _failed_reads(scan: Scan) -> list[Note]:
    """Note the items that could not be read, since their store would otherwise seem to have shrunk."""
    failed = Counter(line.item.harness for line in scan.lines if line.verdict.failed_read)
    remedy = "so the size may be too low. To see why: reclaimd scan --include-skipped"
    return [
        Note(harness, _UNREADABLE, f"{count(number, 'item')} could not be read, {remedy}")
        for harness, number in failed.items()
        if _UNREADABLE not in scan.muted
    ]
