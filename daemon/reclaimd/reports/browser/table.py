"""The list. It draws only the lines in sight, where Textual's own tables would measure every row."""

from collections.abc import Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.binding import BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from reclaimd.reports.browser.columns import BAR_PIECE, Columns
from reclaimd.reports.browser.keys import key
from reclaimd.reports.browser.listing import Entry, Listing

_HEADING_LINES = 1


class Table(ScrollView, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k", "move(-1)"),
        key("down,j", "move(1)"),
        key("pageup", "turn(-1)"),
        key("pagedown", "turn(1)"),
        key("home", "jump(0)"),
        key("end,G", "jump(-1)"),
    ]

    class Moved(Message):
        """Another entry is under the cursor."""

    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self._listing = listing
        self.entries: Sequence[Entry] = ()
        self.cursor = 0
        self._columns = Columns(listing, (), 0)

    @property
    def current(self) -> Entry | None:
        return self.entries[self.cursor] if self.entries else None

    def show(self, entries: Sequence[Entry], cursor: int = 0) -> None:
        self.entries = entries
        self.virtual_size = Size(0, len(entries) + _HEADING_LINES)
        self.scroll_to(y=0, animate=False)
        self.lay_out()
        self._move_to(cursor)

    def lay_out(self) -> None:
        self._columns = Columns(self._listing, self.entries, self.size.width - self.styles.scrollbar_size_vertical)
        self.refresh()

    def on_resize(self) -> None:
        self.lay_out()
        self._follow_cursor()

    def action_move(self, lines: int) -> None:
        self._move_to(self.cursor + lines)

    def action_turn(self, pages: int) -> None:
        self._move_to(self.cursor + pages * self._page_lines)

    def action_jump(self, index: int) -> None:
        self._move_to(index % max(1, len(self.entries)))

    def render_line(self, y: int) -> Strip:
        index, base = self.scroll_offset.y + y - _HEADING_LINES, self.rich_style
        if y < _HEADING_LINES:
            line = [(self._columns.headings(), "dim")]
        elif index < len(self.entries):
            line = list(self._columns.line(self.entries[index]))
            if index == self.cursor:
                # Reversed colours would make a patchwork, and a reversed bar would read as its opposite.
                line = [
                    (text, f"{style} not reverse" if at == BAR_PIECE else "") for at, (text, style) in enumerate(line)
                ]
                base += Style(reverse=True) if self.has_focus else Style(bold=True)
        else:
            line = [("     Nothing matches." if index == 0 else "", "")]
        segments = [Segment(str(text), base + Style.parse(style) if style else base) for text, style in line]
        return Strip(segments).adjust_cell_length(self.size.width, base)

    @property
    def _page_lines(self) -> int:
        return max(1, self.size.height - _HEADING_LINES)

    def _move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.entries) - 1))
        self._follow_cursor()
        self.post_message(self.Moved())

    def _follow_cursor(self) -> None:
        top = min(self.cursor, max(self.scroll_offset.y, self.cursor - self._page_lines + 1))
        self.scroll_to(y=top, animate=False, force=True)
        self.refresh()
