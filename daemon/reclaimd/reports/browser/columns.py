"""Lays out one line of the view's list for a width."""

from collections.abc import Sequence

from reclaimd.kinds import Loss
from reclaimd.reports.batches import Row, items_of
from reclaimd.reports.browser.listing import Entry, Folder, Listing
from reclaimd.reports.layout import fit_path
from reclaimd.reports.terminal import Styled, cell_len, fit, verdict_word
from reclaimd.scan.totals import total_bytes
from reclaimd.units import format_age, format_size

LOSS_STYLES = {Loss.NOTHING: "green", Loss.REBUILDABLE: "green", Loss.SCRATCH: "yellow", Loss.HISTORY: "red"}
BAR_PIECE = 2  # Which piece of a line is its size bar.

_WIDE_COLUMNS = 110
_EIGHTHS = " ▏▎▍▌▋▊▉"
_LEAD_COLUMNS = len(" [x]  999 MB ") + 1
_WIDEST_NAME = 60
_ID_COLUMNS, _KEPT_COLUMNS, _LAST_COLUMNS = 12, 15, 11


class Columns:
    """The columns of one list of entries."""

    def __init__(self, listing: Listing, entries: Sequence[Entry], width: int) -> None:
        self._listing, self._is_wide = listing, width >= _WIDE_COLUMNS
        self._largest_bytes = max((entry.size_bytes for entry in entries), default=0)
        self._bar = 12 if self._is_wide else 5
        room = width - _LEAD_COLUMNS - self._bar
        self._name = max(2, min(_WIDEST_NAME, room - len(" 99,999  ") - _LAST_COLUMNS))
        rows = [entry for entry in entries if isinstance(entry, Row)]
        self._harness = max(map(len, {"Harness", *(row.harness for row in rows)}))
        self._shows_kept = self._is_wide and any(row.line in listing.kept for row in rows)
        room -= len("9999d  ") + self._harness + 3
        room -= (_ID_COLUMNS + 2) * self._is_wide + (_KEPT_COLUMNS + 1) * self._shows_kept
        self._place = max(2, min(room // 3, max(map(cell_len, {"Project", *(row.place for row in rows)}))))
        self._title = room - self._place

    def headings(self) -> str:
        lead = f"{'Size':>12} {'':{self._bar}} "
        if self._listing.lists_folders:
            last = "Loss" if self._listing.grouping == "batch" else "Offered"
            return f"{lead}{fit(self._listing.grouping.capitalize(), self._name)} {'Items':>6}  {last}"
        names = f"{lead}  Age  {fit('Title', self._title)} {fit('Project', self._place)} {'Harness':{self._harness}}"
        return names + f"  {'Id':{_ID_COLUMNS}}" * self._is_wide + " Kept" * self._shows_kept

    def line(self, entry: Entry) -> Styled:
        offered = self._listing.tickable([entry])
        ticked = len(offered & self._listing.ticked)
        if not offered:
            is_pinned = isinstance(entry, Row) and entry.line in self._listing.pinned
            mark = (" pin", "magenta") if is_pinned else ("  - ", "dim")
        else:
            mark = (" [x]" if ticked == len(offered) else " [~]", "bold green") if ticked else (" [ ]", "")
        style = "" if offered else "dim"
        bar = (size_bar(entry.size_bytes, self._largest_bytes, self._bar), "cyan" if offered else "dim")
        rest = self._folder(entry, offered, style) if isinstance(entry, Folder) else self._row(entry, style)
        return [mark, (f" {format_size(entry.size_bytes):>7} ", style), bar, *rest]

    def _folder(self, folder: Folder, offered: set[str], style: str) -> Styled:
        by_batch = self._listing.grouping == "batch"
        name = (fit if by_batch else fit_path)(folder.name, self._name)
        start = (f" {name} {folder.items:>6,}  ", style)
        if not offered:
            return [start]
        if by_batch:
            loss = folder.rows[0].item.loss
            return [start, (loss, LOSS_STYLES[loss])]
        return [
            start,
            (f"{format_size(total_bytes(items_of(row for row in folder.rows if row.line in offered))):>7}", ""),
        ]

    def _row(self, row: Row, style: str) -> Styled:
        aside = f"{fit_path(row.place, self._place)} {row.harness:{self._harness}}"
        if self._is_wide:
            aside += f"  {row.line}"
        if self._shows_kept and (verdict := self._listing.kept.get(row.line)):
            aside += f" {verdict_word(verdict)}"
        return [(f"{format_age(row.age_seconds):>6}  {row.fitted_title(self._title)} ", style), (aside, "dim")]


def size_bar(size_bytes: int, largest_bytes: int, columns: int) -> str:
    whole, eighths = divmod(round(8 * columns * size_bytes / (largest_bytes or 1)), 8)
    return ("█" * whole + _EIGHTHS[eighths]).ljust(columns)[:columns]
