"""The pane under the list. It reads an item's contents off the main thread, once the cursor has come to rest."""

from dataclasses import dataclass
from threading import Thread
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widgets import Static

from reclaimd.reports.batches import Row
from reclaimd.reports.browser.details import describe_folder, describe_row
from reclaimd.reports.browser.keys import key
from reclaimd.reports.browser.listing import Entry, Folder, Listing
from reclaimd.reports.browser.offer import Contents, Offer

GLANCE_CHARACTERS, READING_CHARACTERS = 3_000, 300_000
_REST_SECONDS = 0.05


class Pane(VerticalScroll, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k", "scroll_up"),
        key("down,j", "scroll_down"),
        key("pageup", "page_up"),
        key("pagedown", "page_down"),
        key("home", "scroll_home"),
        key("end,G", "scroll_end"),
    ]

    @dataclass
    class Read(Message):
        request: int
        row: Row
        contents: Contents

    def __init__(self, offer: Offer, listing: Listing) -> None:
        super().__init__()
        self._offer, self._listing = offer, listing
        self._text = Static(markup=False)
        self._request = 0  # Counts up, so that work for an earlier entry is dropped.

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, entry: Entry | None, characters: int) -> None:
        self._request += 1
        request, home = self._request, self._offer.home
        self.scroll_home(animate=False)
        if entry is None:
            self._text.update("")
        elif isinstance(entry, Folder):
            self._text.update(describe_folder(entry, self._listing, home))
        else:
            self._text.update(describe_row(entry, self._listing, None, home))
            # A daemon, unlike Textual's workers, so that a huge file or a silent mount cannot delay leaving.
            reader = Thread(target=self._read, args=(request, entry, characters), daemon=True)
            self.set_timer(_REST_SECONDS, lambda: reader.start() if request == self._request else None)

    def on_pane_read(self, read: Read) -> None:
        if read.request == self._request:
            self._text.update(describe_row(read.row, self._listing, read.contents, self._offer.home))

    def on_unmount(self) -> None:
        self._request += 1

    def _read(self, request: int, row: Row, characters: int) -> None:
        for contents in self._offer.read(row, characters, lambda: request != self._request):
            if request == self._request:
                self.post_message(self.Read(request, row, contents))
