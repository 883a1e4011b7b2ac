"""A scan on one screen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import Judged, Note
from reclaimd.plans.recording import project_sizes
from reclaimd.reports.item_table import VERDICT_STYLES, Page, fit_path
from reclaimd.reports.next_steps import NextSteps, Scanned
from reclaimd.reports.notes import note_lines
from reclaimd.reports.terminal import Line, cell_len, fit, verdict_word
from reclaimd.reports.totals import harness_totals, headline, subtotal_lines
from reclaimd.state.context import Context
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_age, format_size

MOST_LINES = 45
_NARROWEST_TITLE = 16


class _Room(NamedTuple):
    """How many rows each part may have."""

    harnesses: int
    projects: int
    items: int
    notes: int
    advice: int


# The first that fits is used.
_ROOMS = (
    _Room(8, 3, 8, 4, 4),
    _Room(6, 3, 6, 3, 3),
    _Room(6, 3, 5, 3, 2),
    _Room(5, 3, 5, 2, 1),
    _Room(4, 2, 4, 2, 1),
    _Room(3, 2, 3, 1, 1),
    _Room(3, 2, 3, 1, 0),
    _Room(2, 1, 2, 0, 0),
    _Room(1, 0, 0, 0, 0),
)


class _Family(NamedTuple):
    head: Judged
    size_bytes: int
    subagents: int


def overview_lines(context: Context, scanned: Scanned, page: Page) -> list[Line]:
    scan, home = scanned.scan, context.env.home
    totals = harness_totals(scan)
    projects = project_sizes(scan).most_common(_ROOMS[0].projects)
    families = _largest_families(scan.shown, _ROOMS[0].items)
    warnings = [note for note in scan.notes if note.size_bytes is None]
    steps = NextSteps(context, scanned, page, sums_advice=True)
    for room in _ROOMS:
        lines = [
            headline(totals, scanned.outlook.disk, whole=scan.request.selection.is_everything),
            *subtotal_lines(totals, with_other=bool(scan.other), most=room.harnesses),
            *_project_lines(projects[: room.projects], page, home),
            *_item_lines(families[: room.items], page, scan.at),
            *_warning_lines(warnings, room.notes, page, home),
            [],
            *steps.lines(room.advice),
        ]
        if sum(map(page.rows_taken, lines)) <= MOST_LINES:
            break
    return lines


def _largest_families(shown: Sequence[Judged], number: int) -> list[_Family]:
    """Return the largest items, each session together with its subagents."""
    owners = {item.id: item.owner for item, _verdict in shown if item.owner and KINDS[item.kind].part_of_owner}
    by_id = {each.item.id: each for each in shown if each.item.kind not in SHRINKS}
    sizes, members = Counter[str](), Counter[str]()
    for key, (item, _verdict) in by_id.items():
        seen = set()  # A damaged store can hold a loop of owners.
        while key not in seen and owners.get(key) in by_id:
            seen.add(key)
            key = owners[key]
        sizes[key] += item.size_bytes
        members[key] += 1
    return [_Family(by_id[key], sizes[key], members[key] - 1) for key in nlargest(number, sizes, key=sizes.__getitem__)]


def _project_lines(projects: Sequence[tuple[str, int]], page: Page, home: str) -> Iterator[Line]:
    if projects:
        yield from ([], [("Largest projects", "dim")])
    for project, size in projects:
        yield [(f"{format_size(size):>8}  {fit_path(shorten_home(project, home), page.columns - 10).rstrip()}", "")]


def _item_lines(families: Sequence[_Family], page: Page, now: float) -> Iterator[Line]:
    if not families:
        return
    rows = [("Largest items", "Age", "Size", "Harness", "Title", "", "Verdict", "dim")]
    for (item, verdict), size, subagents in families:
        family = f" +{count(subagents, 'subagent')}" if subagents else ""
        figures = format_age(now - item.last_activity), format_size(size)
        word, style = verdict_word(verdict.classification), VERDICT_STYLES.get(verdict.classification, "")
        rows.append((item.id, *figures, item.harness, plain(item.title), family, word, style))
    ids, ages, sizes, harnesses, _titles, _families, words, _styles = (
        max(map(cell_len, column)) for column in zip(*rows, strict=True)
    )
    longest = max(cell_len(row[4] + row[5]) for row in rows)
    titles = min(longest, max(page.columns - ids - ages - sizes - harnesses - words - 10, _NARROWEST_TITLE))
    yield []
    for number, (key, age, size_text, harness, title, family, word, style) in enumerate(rows):
        title = fit(fit(title, titles - len(family)).rstrip() + family, titles)
        cells = (key.ljust(ids), age.rjust(ages), size_text.rjust(sizes), harness.ljust(harnesses), title, "")
        yield [("  ".join(cells), "" if number else "dim"), (word, style)]


def _warning_lines(warnings: Sequence[Note], most: int, page: Page, home: str) -> Iterator[Line]:
    if warnings:
        yield []
    for note in warnings[:most]:
        yield from note_lines(note, page, home, names_harness=True)
    if rest := len(warnings[most:]):
        yield [(f"{count(rest, 'more warning' if most else 'warning')}: reclaimd scan --verbose", "yellow")]
