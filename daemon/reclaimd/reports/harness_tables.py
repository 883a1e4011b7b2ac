"""A scan in full: a table for each harness, and all the advice."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reclaimd.model import Judged
from reclaimd.reports.item_table import ItemTable, Page
from reclaimd.reports.next_steps import NextSteps, Scanned
from reclaimd.reports.notes import is_trivial, note_lines
from reclaimd.reports.terminal import Line, label, verdict_word
from reclaimd.reports.totals import harness_totals, headline, subtotal_lines
from reclaimd.scan.accounting import Account
from reclaimd.scan.grouping import grouped_by_store
from reclaimd.state.context import Context
from reclaimd.text import shorten_home
from reclaimd.units import format_size

_LARGEST, _OLDEST = 6, 3
_OTHER_ENTRIES, _OTHER_SHARE = 3, 0.05


def harness_table_lines(context: Context, scanned: Scanned, page: Page, *, include_skipped: bool) -> Iterator[Line]:
    scan, home = scanned.scan, context.env.home
    totals = harness_totals(scan)
    by_harness: dict[str, list[Judged]] = {name: [] for name in totals}
    for each in grouped_by_store(scan.shown):
        by_harness[each.item.harness].append(each)
    featured = {name: _featured(shown, include_skipped=include_skipped) for name, shown in by_harness.items()}
    table = ItemTable([each for rows in featured.values() for each in rows], page, scan.at, home)
    yield headline(totals, scanned.outlook.disk, whole=scan.request.selection.is_everything)
    yield from subtotal_lines(totals, with_other=bool(scan.other))
    for name, shown in by_harness.items():
        yield from ([], [(label(name), "bold")], *table.lines(featured[name]), *_rest(page, shown, featured[name]))
        if account := scan.accounts.get(name):
            yield from _other(page, account, home)
        for note in scan.notes:
            if note.harness == name and not is_trivial(note):
                yield from note_lines(note, page, home, names_harness=False)
    yield []
    yield from NextSteps(context, scanned, page, sums_advice=False).lines()


def _featured(shown: Sequence[Judged], *, include_skipped: bool) -> list[Judged]:
    """Choose the few largest and oldest items, sorted by size. If only one would be left over, take all."""
    by_size = sorted(shown, key=lambda each: -each.item.size_bytes)
    oldest = sorted(by_size[_LARGEST:], key=lambda each: each.item.last_activity)[:_OLDEST]
    ids = {each.item.id for each in (*by_size[:_LARGEST], *oldest)}
    featured = [each for each in by_size if each.item.id in ids or (include_skipped and not each.verdict.is_candidate)]
    return by_size if len(featured) + 1 == len(shown) else featured


def _rest(page: Page, shown: Sequence[Judged], featured: Sequence[Judged]) -> Iterator[Line]:
    ids = {item.id for item, _verdict in featured}
    if rest := [each for each in shown if each.item.id not in ids]:
        words = Counter(verdict_word(verdict.classification) for _item, verdict in rest)
        verdicts = ", ".join(f"{number:,} {word}" for word, number in words.most_common())
        yield from page.paragraph(
            f"… and {len(rest):,} more, {format_size(sum(item.size_bytes for item, _verdict in rest))}: {verdicts}",
            "dim",
        )


def _other(page: Page, account: Account, home: str) -> Iterator[Line]:
    if account.other_bytes:
        entries = [
            f"{shorten_home(path, home)} ({format_size(size)})"
            for path, size in account.largest[:_OTHER_ENTRIES]
            if size >= account.other_bytes * _OTHER_SHARE
        ]
        yield from page.listing(f"Other, never offered: {format_size(account.other_bytes)}.", "Largest:", entries)
    for name, size in account.elsewhere.items():
        yield from page.paragraph(f"Another {format_size(size)} in its directories counts under {label(name)}.", "dim")
