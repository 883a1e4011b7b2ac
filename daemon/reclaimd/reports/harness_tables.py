"""A scan in full: a table for each harness, and all the advice."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reclaimd.ordering import group_by
from reclaimd.reports.layout import GAP, NARROWEST, VERDICT_STYLES, Page, aligned, fit_path, leading_columns
from reclaimd.reports.next_steps import Limits, Scanned, next_step_lines
from reclaimd.reports.notes import is_trivial, note_sentence
from reclaimd.reports.terminal import Styled, cell_len, fit, label, place_of, verdict_sentence, verdict_word
from reclaimd.reports.totals import harness_totals, total_lines
from reclaimd.scan.accounting import Account
from reclaimd.scan.lines import Line, lines_of
from reclaimd.state.context import Context
from reclaimd.text import plain, shorten_home
from reclaimd.units import format_size

_LARGEST, _OLDEST = 6, 3
_OTHER_ENTRIES, _OTHER_SHARE = 3, 0.05
_ONE_LINE_COLUMNS = 130  # On a narrower terminal the verdict is under the title instead of beside it.
_VERDICT_SHARE, _PLACE_SHARE = 0.35, 0.36


def harness_table_lines(context: Context, scanned: Scanned, page: Page, *, include_skipped: bool) -> Iterator[Styled]:
    scan, home = scanned.scan, context.env.home
    by_harness = group_by(lines_of(scan.judged, by_store=True), lambda line: line.item.harness)
    featured = {name: _featured(lines, include_skipped=include_skipped) for name, lines in by_harness.items()}
    table = _table([line for lines in featured.values() for line in lines], page, scan.at, home)
    headings = next(table)
    rows_by_harness = {name: [next(table) for _line in lines] for name, lines in featured.items()}
    yield from total_lines(scan, scanned.outlook)
    for name in harness_totals(scan):
        yield from ([], [(label(name), "bold")])
        if name in by_harness:
            yield from (each for row in (headings, *rows_by_harness[name]) for each in row)
            yield from _rest(page, by_harness[name], featured[name])
        if account := scan.accounts.get(name):
            yield from _other(page, account, home)
        for note in scan.notes:
            if note.harness == name and not is_trivial(note):
                yield from page.paragraph(note_sentence(note, home, names_harness=False), "yellow")
    yield []
    yield from next_step_lines(context, scanned, page, Limits())


def _featured(lines: Sequence[Line], *, include_skipped: bool) -> list[Line]:
    """Choose the few largest and oldest lines, sorted by size. If only one would be left over, choose all."""
    by_size = sorted(lines, key=lambda line: -line.size_bytes)
    oldest = sorted(by_size[_LARGEST:], key=lambda line: line.item.last_activity)[:_OLDEST]
    ids = {line.id for line in (*by_size[:_LARGEST], *oldest)}
    featured = [line for line in by_size if line.id in ids or (include_skipped and not line.verdict.is_candidate)]
    return by_size if len(featured) + 1 == len(lines) else featured


def _table(lines: Sequence[Line], page: Page, now: float, home: str) -> Iterator[list[Styled]]:
    """Yield the headings and then each line's rows. All harnesses are laid out at once, so their tables line up."""
    kinds = aligned([["Kind"], *([line.item.kind] for line in lines)])
    starts = [start + kind for start, kind in zip(leading_columns(lines, now), kinds, strict=True)]
    titles = ["Title", *(plain(line.item.title) for line in lines)]
    places = ["Project", *(place_of(line.item, home) for line in lines)]
    beside, room = page.columns >= _ONE_LINE_COLUMNS, page.columns - len(starts[0]) - len(GAP)
    room -= int(room * _VERDICT_SHARE) if beside else 0
    longest = max(map(cell_len, titles))
    place_width = min(max(map(cell_len, places)), max(room - longest, int(room * _PLACE_SHARE), NARROWEST))
    title_width = min(longest, max(room - place_width, NARROWEST))
    id_width = max((len(line.id) for line in lines), default=0)
    indent = len(starts[0]) + title_width + place_width + 2 * len(GAP) if beside else id_width + len(GAP)
    margin, aside = (" " * indent, ""), "" if beside else "dim"
    for line, start, title, place in zip([None, *lines], starts, titles, places, strict=True):
        start, place = start + fit(title, title_width) + GAP, fit_path(place, place_width)
        if line is None:
            yield [[((start + place + (f"{GAP}Verdict and why" if beside else "")).rstrip(), "dim")]]
            continue
        word = verdict_word(line.verdict)
        why = shorten_home("; ".join(filter(None, (verdict_sentence(line.verdict), line.item.details.note))), home)
        first, *more = page.wrap(why.removeprefix(f"{word}; "), indent)  # Say the word once.
        style = VERDICT_STYLES.get(line.verdict.classification, aside)
        said = [(first[: len(word)], style), (first[len(word) :], aside)]
        rest: list[Styled] = [[margin, (each, aside)] for each in more]
        if beside:
            yield [[(start, ""), (place + GAP, "dim"), *said], *rest]
        else:
            row = [(start, ""), (place.rstrip(), "dim")] if place.strip() else [(start.rstrip(), "")]
            yield [row, [margin, *said], *rest]


def _rest(page: Page, lines: Sequence[Line], featured: Sequence[Line]) -> Iterator[Styled]:
    ids = {line.id for line in featured}
    if rest := [line for line in lines if line.id not in ids]:
        words = Counter(verdict_word(line.verdict) for line in rest)
        verdicts = ", ".join(f"{number:,} {word}" for word, number in words.most_common())
        size = format_size(sum(line.size_bytes for line in rest))
        yield from page.paragraph(f"… and {len(rest):,} more, {size}: {verdicts}", "dim")


def _other(page: Page, account: Account, home: str) -> Iterator[Styled]:
    if account.other_bytes:
        entries = [
            f"{shorten_home(path, home)} ({format_size(size)})"
            for path, size in account.largest[:_OTHER_ENTRIES]
            if size >= account.other_bytes * _OTHER_SHARE
        ]
        yield from page.listing(f"Other, never offered: {format_size(account.other_bytes)}.", "Largest:", entries)
    for name, size in account.elsewhere.items():
        yield from page.paragraph(f"Another {format_size(size)} in its directories counts under {label(name)}.", "dim")
