"""A digest as Markdown that also reads well unrendered."""

import html
import re
from collections.abc import Callable, Iterator

from rich.cells import cell_len

from reclaimd.reports.digest.content import Digest, Table
from reclaimd.reports.history import removal_sentences
from reclaimd.text import one_line, wrapped
from reclaimd.units import format_date, format_size

# A leading ~ is the home directory. With every other one escaped, it has nothing to pair with.
_MARKUP = re.compile(r"[\\`*_\[\]|$]|(?<!^)~")
_COLUMNS, _TITLE_COLUMNS = 80, 36


def markdown_lines(digest: Digest, *, for_terminal: bool = False) -> Iterator[str]:
    """Write a digest. Titles and paths are escaped, except for a terminal, which would show the backslashes."""
    escaped: Callable[[str], str] = str if for_terminal else _escaped
    yield from (f"# reclaimd digest, {digest.date}", "")
    for sentence in (digest.headline, digest.verdict, *digest.budget_sentences, *removal_sentences(digest.week)):
        yield from wrapped(escaped(sentence), _COLUMNS, "- ", "  ")
    if digest.ways:
        yield from ("", "## To get space back, least loss first", "")
    for way in digest.ways:
        yield f"    {format_size(way.size_bytes):>7}  {way.label:<12}  {way.what}"
        yield from [f"    {'':23}{way.command}"] if way.command else []
    if offer := digest.offer:
        yield from ("", f"Nothing is deleted until you approve. The plan is valid until {format_date(offer.expires)}.")
    for warning in digest.warnings:
        yield from ("", *wrapped(escaped(warning), _COLUMNS, "> ", "> "))
    if digest.advice:
        yield from ("", "## What reclaimd will not remove")
    for pile in digest.piles:
        yield from ("", f"**{pile.size}** in {escaped(pile.place)}:", *wrapped(escaped(pile.text), _COLUMNS))
        yield from ("", f"    {pile.command}") if pile.command else ()
    items = [(one_line(title, _TITLE_COLUMNS), *rest) for title, *rest in digest.largest]
    for table in (digest.harness_table, *digest.project_tables, digest.item_table._replace(rows=items)):
        if table.rows:
            yield from ("", f"## {table.title}", "", *_table_lines(table, escaped))
    if digest.remarks:
        yield from ("", "## Notes", "")
        for remark in digest.remarks:
            yield from wrapped(escaped(remark), _COLUMNS, "- ", "  ")


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(text, quote=False))


def _table_lines(table: Table, escaped: Callable[[str], str]) -> Iterator[str]:
    rows = [table.headings, *([escaped(cell) for cell in row] for row in table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for text, *figures in rows:
        cells = [text + " " * (widths[0] - cell_len(text)), *map(str.rjust, figures, widths[1:])]
        yield f"| {' | '.join(cells)} |"
