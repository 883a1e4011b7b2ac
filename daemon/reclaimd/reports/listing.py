"""The items that `reclaimd list` found. `excerpts` has, by id, the turn in which a searched text was said."""

from collections.abc import Iterator, Mapping, Sequence

from reclaimd.kinds import KINDS
from reclaimd.plans.documents import FORMAT, Document, item_documents
from reclaimd.reports.layout import GAP, aligned, fit_path, leading_columns
from reclaimd.reports.terminal import Styled, cell_len, fit, place_of, verdict_reason, verdict_word, working_share
from reclaimd.scan.lines import Line
from reclaimd.scan.totals import total_bytes
from reclaimd.sources.kit.conversation import Turn
from reclaimd.state.context import Context
from reclaimd.text import and_more, count, plain, shorten_home
from reclaimd.units import format_size

_ONE_LINE_COLUMNS = 120  # On a narrower terminal an item takes two lines, so that its title has room.
_PROJECT_SHARE = 0.35
_PROBLEMS_SHOWN = 5


def listing_document(context: Context, lines: Sequence[Line], excerpts: Mapping[str, Turn]) -> Document:
    items = item_documents(context, lines, context.env.now())
    for item in items:
        if excerpt := excerpts.get(item["id"]):
            item["match"] = excerpt._asdict()
    return {"format": FORMAT, "items": items}


def listing_lines(
    context: Context, lines: Sequence[Line], excerpts: Mapping[str, Turn], columns: int | None, matches: int
) -> Iterator[Styled]:
    """Lay out a listing for a terminal's columns. In a pipe, which has none, an item is one line and nothing is cut.

    `matches` is the number of lines before `--limit`.
    """
    if not lines:
        yield [("Nothing matches.", "")]
        return
    starts = leading_columns(lines, context.env.now())
    facts = [(line.item.harness, line.item.kind, verdict_word(line.verdict)) for line in lines]
    middles = aligned([("Harness", "Kind", "Verdict"), *facts])
    titles = ["Title", *(plain(line.item.title) for line in lines)]
    places = ["Project", *(place_of(line.item, context.env.home) for line in lines)]
    title_width, place_width = max(map(cell_len, titles)), max(map(cell_len, places))
    for line, start, middle, title, place in zip([None, *lines], starts, middles, titles, places, strict=True):
        excerpt = excerpts.get(line.id) if line else None
        said = f"{excerpt.role}: {plain(excerpt.text)}" if excerpt else ""
        note = _note(line) if line else ""
        if columns is None:
            cells = fit(title, title_width), fit(place, place_width), said or note
            yield [((start + middle + GAP.join(cells)).rstrip(), "")]
            continue
        margin, room, style = " " * len(start), columns - len(start), "" if line else "dim"
        if columns >= _ONE_LINE_COLUMNS:
            left = room - len(middle) - len(GAP)
            width = min(title_width, left - min(place_width, int(left * _PROJECT_SHARE)))
            yield [((start + middle + fit(title, width) + GAP + fit_path(place, left - width)).rstrip(), style)]
        else:
            yield [(start + fit(title, room).rstrip(), style)]
            if line:
                yield [(margin + _below(line, place, room), "dim")]
        yield from ([(margin + text, "cyan")] for text in (fit(said, room).rstrip(), note) if text)
    if columns is not None:
        first = f"The first {len(lines):,} of " if len(lines) < matches else ""
        total = f"{first}{count(matches, 'item')}, {format_size(total_bytes([line.item for line in lines]))}"
        yield from ([], [(f"{total}. Next: reclaimd show ID, or reclaimd keep ID", "")])


def _note(line: Line) -> str:
    """Return what to do with a checkout or its build output, why it stays, or the size of a session's working files.

    It may be a command, so is never cut.
    """
    reason = verdict_reason(line.verdict) if line.item.vetoes else ""
    return plain(line.item.details.note or reason) if KINDS[line.item.kind].nests else working_share(line.item)


def _below(line: Line, place: str, room: int) -> str:
    harness, kind = line.item.harness, line.item.kind
    what = kind if harness == f"{kind}s" else f"{harness} {kind}"  # Not "worktrees worktree".
    facts = f"{what}, {verdict_word(line.verdict)}"
    return f"{facts}, {fit_path(place, max(2, room - len(facts) - 2)).rstrip()}" if place else facts


def unsearched_warning(problems: Sequence[str], home: str) -> str:
    heading = f"{count(len(problems), 'conversation')} could not be searched to the end:"
    lines = [f"  {shorten_home(problem, home)}" for problem in problems[:_PROBLEMS_SHOWN]]
    return "\n".join([heading, *lines, *and_more(len(problems), _PROBLEMS_SHOWN)])
