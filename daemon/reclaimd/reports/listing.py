"""The items that `reclaimd list` found."""

from collections.abc import Container, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from reclaimd.kinds import KINDS
from reclaimd.model import Item, Judged, Verdict
from reclaimd.plans.documents import FORMAT, Document, item_documents
from reclaimd.reports.item_table import fit_path
from reclaimd.reports.terminal import Line, cell_len, fit, place_of, verdict_word
from reclaimd.scan.totals import total_bytes
from reclaimd.sources.kit.conversation import Turn
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_age, format_size

_GAP = "  "
_ONE_LINE_COLUMNS = 120  # On a narrower terminal an item takes two lines, so that its title has room.
_PIPED_TITLE_COLUMNS = 50  # A longer title is not cut, but does not widen the other lines.
_PROJECT_SHARE = 0.35
_PROBLEMS_SHOWN = 5


class Order(StrEnum):
    SIZE = "size"  # The largest first.
    AGE = "age"  # The oldest first.


class Listed(NamedTuple):
    item: Item
    verdict: Verdict
    excerpt: Turn | None = None  # Where the searched text was said.


class Listing(NamedTuple):
    found: Sequence[Listed]
    unsearched: Sequence[str] = ()  # What could not be read, and why.


class _Row(NamedTuple):
    id: str
    age: str
    size: str
    harness: str
    kind: str
    verdict: str
    title: str
    project: str


_HEADINGS = _Row("Id", "Age", "Size", "Harness", "Kind", "Verdict", "Title", "Project")


def listing_document(listing: Listing, now: float, gone: Container[str]) -> Document:
    """Turn a listing into JSON. `gone` holds the projects that no longer exist."""
    items = item_documents((Judged(each.item, each.verdict) for each in listing.found), now, gone)
    for document, each in zip(items, listing.found, strict=True):
        if each.excerpt:
            document["match"] = each.excerpt._asdict()
    return {"format": FORMAT, "items": items}


def listing_lines(listing: Listing, now: float, home: str, columns: int | None) -> Iterator[Line]:
    """Lay out a listing for a terminal's columns. In a pipe, which has none, an item is one line and nothing is cut."""
    if not listing.found:
        yield [("Nothing matches.", "")]
        return
    rows = [_HEADINGS, *(_row(each, now, home) for each in listing.found)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row, listed in zip(rows, [None, *listing.found], strict=True):
        start = _GAP.join((row.id.ljust(widths[0]), row.age.rjust(widths[1]), row.size.rjust(widths[2]), ""))
        said = f"{listed.excerpt.role}: {plain(listed.excerpt.text)}" if listed and listed.excerpt else ""
        # A checkout's note holds the command that removes it, so it is never cut.
        note = plain(listed.item.note or "") if listed and KINDS[listed.item.kind].nests else ""
        if columns is None:
            yield [(_piped(start, row, widths, said or note), "")]
            continue
        room, style = columns - len(start), "dim" if row is _HEADINGS else ""
        if columns >= _ONE_LINE_COLUMNS:
            yield [(start + _beside(row, widths, room), style)]
        else:
            yield [(start + fit(row.title, room).rstrip(), style)]
            if row is not _HEADINGS:
                yield [(" " * len(start) + _below(row, room), "dim")]
        if said:
            yield [(" " * len(start) + fit(said, room).rstrip(), "cyan")]
        if note:
            yield [(" " * len(start) + note, "cyan")]
    if columns is not None:
        size = format_size(total_bytes([each.item for each in listing.found]))
        yield []
        yield [(f"{count(len(listing.found), 'item')}, {size}. Next: reclaimd show ID, or reclaimd keep ID", "")]


def unsearched_warning(problems: Sequence[str], home: str) -> str:
    lines = [f"  {shorten_home(problem, home)}" for problem in problems[:_PROBLEMS_SHOWN]]
    more = [f"  and {len(problems) - _PROBLEMS_SHOWN:,} more"] if len(problems) > _PROBLEMS_SHOWN else []
    return "\n".join([f"{count(len(problems), 'conversation')} could not be searched to the end:", *lines, *more])


def _row(listed: Listed, now: float, home: str) -> _Row:
    item = listed.item
    return _Row(
        item.id,
        format_age(now - item.last_activity),
        format_size(item.size_bytes),
        item.harness,
        item.kind,
        verdict_word(listed.verdict.classification),
        plain(item.title),
        place_of(item, home),
    )


def _facts(row: _Row, widths: Sequence[int]) -> str:
    return "".join(text.ljust(width) + _GAP for text, width in zip(row[3:6], widths[3:6], strict=True))


def _piped(start: str, row: _Row, widths: Sequence[int], said: str) -> str:
    padding = " " * (min(widths[6], _PIPED_TITLE_COLUMNS) - cell_len(row.title))
    return (start + _facts(row, widths) + _GAP.join((row.title + padding, row.project, said))).rstrip()


def _beside(row: _Row, widths: Sequence[int], room: int) -> str:
    facts, (title, project) = _facts(row, widths), widths[6:]
    room -= len(facts) + len(_GAP)
    title = min(title, room - min(project, int(room * _PROJECT_SHARE)))
    return (facts + fit(row.title, title) + _GAP + fit_path(row.project, room - title)).rstrip()


def _below(row: _Row, room: int) -> str:
    facts = f"{row.harness} {row.kind}, {row.verdict}"
    return f"{facts}, {fit_path(row.project, max(2, room - len(facts) - 2)).rstrip()}" if row.project else facts
