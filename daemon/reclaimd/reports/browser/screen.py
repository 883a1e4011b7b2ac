"""The view's screen and its two dialogs: their parts, and what each key does."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen, Screen
from textual.widgets import Input, Static

from reclaimd.errors import ReclaimdError
from reclaimd.reports.batches import Row
from reclaimd.reports.browser.keys import footer, key
from reclaimd.reports.browser.listing import Folder, Listing, folder_of
from reclaimd.reports.browser.offer import Offer
from reclaimd.reports.browser.pane import GLANCE_CHARACTERS, READING_CHARACTERS, Pane
from reclaimd.reports.browser.table import Table
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size

_LONGEST_FILTER = 200
_KEYS = """\
Up, Down, j, k    Move. Page Up, Page Down, Home and End work too
Enter, Right, l   Open a batch, or read an item on the whole screen
Esc, Left, h      Go back, or clear the filter
Space             Tick or untick. [~] is partly ticked, and - is kept
a                 Tick or untick all that is listed
/                 Filter by title, project and harness, or by an id
g                 Group by batch, project or harness
s                 Sort items by size or by age
p                 Pin or unpin an item at once, as `reclaimd keep` does
d                 Done: preview what is ticked
q, Ctrl-C         Leave. With ticks, q asks first

Nothing is deleted until you type yes after the preview."""


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,space,q,question_mark", "dismiss")]

    def compose(self) -> ComposeResult:
        yield Static(_KEYS, markup=False)


class Leave(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y,Y", "dismiss(True)"), Binding("n,N,escape", "dismiss(False)")]

    def __init__(self, ticked: str) -> None:
        super().__init__()
        self._ticked = ticked

    def compose(self) -> ComposeResult:
        yield Static(f"You ticked {self._ticked}. Leave, and delete nothing?\n\ny  Leave     n  Stay", markup=False)


class ListScreen(Screen[None], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "tick", "Tick"),
        key("a", "tick_all", "All"),
        key("enter,right,l", "open", "Open"),
        key("left,escape,h,backspace", "back", "Back"),
        key("enter,down,tab", "end_filter(True)", "To the list"),
        key("escape", "end_filter(False)", "Clear"),
        key("/", "filter", "Filter"),
        key("g", "regroup", "Group"),
        key("s", "sort"),
        key("p", "pin", "Pin"),
        key("d", "done", "Done"),
        key("q", "leave", "Quit"),
        key("?", "help", "Help"),
    ]

    def __init__(self, offer: Offer) -> None:
        super().__init__()
        self._offer, self._listing = offer, Listing(offer)
        self._table, self._pane = Table(self._listing), Pane(offer, self._listing)
        self._filter = Input(
            placeholder="title, project, harness or id", compact=True, max_length=_LONGEST_FILTER, select_on_focus=False
        )
        self._place, self._total, self._message = (
            Static(id=name, markup=False) for name in ("place", "total", "message")
        )
        self._keys = Static(id="keys")
        self._folder_cursor = 0  # Where to come back to.

    def compose(self) -> ComposeResult:
        yield Static(self._offer.heading, id="heading", markup=False)
        if self._offer.warning:
            yield Static(self._offer.warning, id="warning", markup=False)
        yield from (self._place, self._table, self._pane, self._total, self._message)
        yield Horizontal(Static("/"), self._filter, id="filter")
        yield self._keys

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, lambda _screen: self._keys.update(footer(self), layout=False))
        self._relist()
        self._recount()
        self.set_focus(self._table)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Turn off the keys that do nothing here, which also keeps the footer short."""
        if self.has_class("filtering") or action == "end_filter":
            return self.has_class("filtering") and action == "end_filter"
        if self.has_class("reading"):
            return action not in ("tick_all", "open", "filter", "regroup", "sort")
        return action not in (("back", "pin", "sort") if self._listing.lists_folders else ("regroup",))

    def on_table_moved(self) -> None:
        self._describe()

    def action_tick(self) -> None:
        if (entry := self._table.current) is None:
            return
        if self._listing.toggle([entry]):
            self._recount()
        elif isinstance(entry, Row):
            self._say(f"It is kept: {self._listing.kept[entry.line].reason}.")
        else:
            self._say("All of this is kept. Open it to see why.")

    def action_tick_all(self) -> None:
        if self._listing.toggle(self._table.entries):
            self._recount()
        else:
            self._say("Nothing here is offered.")

    def action_open(self) -> None:
        if isinstance(entry := self._table.current, Folder):
            self._listing.opened, self._folder_cursor = entry, self._table.cursor
            self._relist()
        elif entry:
            self.add_class("reading")
            self.set_focus(self._pane)
            self._describe()

    def action_back(self) -> None:
        if self.has_class("reading"):
            self.remove_class("reading")
            self._describe()
        elif self._listing.words:
            self._filter.clear()
            self._filter_by("")
        else:
            self._listing.opened = None
            self._relist(self._folder_cursor)
        self.set_focus(self._table)

    def action_filter(self) -> None:
        if self._listing.lists_folders:
            self._folder_cursor = self._table.cursor
        self.add_class("filtering")
        self.set_focus(self._filter)

    def on_input_changed(self) -> None:
        self._filter_by(self._filter.value)

    async def action_end_filter(self, keep: bool) -> None:
        # Letters may still be on their way to the field, and the next key must find the list that they ask for.
        typed = asyncio.Event()
        if self._filter.call_later(typed.set):
            await typed.wait()
        if not keep:
            self._filter.clear()
        self._filter_by(self._filter.value)
        self.remove_class("filtering")
        self.set_focus(self._table)

    def action_regroup(self) -> None:
        self._listing.regroup()
        self._relist()

    def action_sort(self) -> None:
        self._listing.oldest_first = not self._listing.oldest_first
        self._relist()

    def action_pin(self) -> None:
        if not isinstance(row := self._table.current, Row):
            return
        try:
            change = self._offer.toggle_pin(row)
        except ReclaimdError as error:
            self._say(error.line)
            return
        self._listing.take_pins(change)
        self._recount()
        self._describe()
        self._say(change.message)

    def action_done(self) -> None:
        if self._listing.ticked:
            self.app.exit(set(self._listing.ticked))
        else:
            self._say("Nothing is ticked. Space ticks a line, and q leaves.")

    def action_leave(self) -> None:
        if self.has_class("reading"):  # As in a pager.
            self.action_back()
        elif self._listing.ticked:
            self.app.push_screen(
                Leave(_tally(self._listing.ticked_rows())), lambda yes: self.app.exit() if yes else None
            )
        else:
            self.app.exit()

    def action_help(self) -> None:
        self.app.push_screen(Help())

    def _filter_by(self, text: str) -> None:
        if (words := text.split()) != self._listing.words:
            self._listing.words = words
            self._relist(self._folder_cursor if self._listing.lists_folders else 0)

    def _relist(self, cursor: int = 0) -> None:
        listing, entries = self._listing, self._listing.entries()
        self._table.show(entries, cursor)
        name = listing.opened.name if listing.opened else "Everything"
        if listing.lists_folders:
            rows, name, order = listing.rows, f"By {listing.grouping}", ""
        else:
            rows = [entry for entry in entries if isinstance(entry, Row)]
            name += f' matching "{plain(" ".join(listing.words))}"' if listing.words else ""
            order = ", oldest first" if listing.oldest_first else ""
        self._place.update(Text.assemble((name, "cyan"), f"  {_tally(folder_of(name, rows))}{order}"))
        self.refresh_bindings()

    def _describe(self) -> None:
        self._say("")
        self._pane.show(self._table.current, READING_CHARACTERS if self.has_class("reading") else GLANCE_CHARACTERS)

    def _recount(self) -> None:
        ticked, offered = self._listing.ticked_rows(), self._listing.offered_rows()
        total = (f"Ticked: {_tally(ticked)}", "bold green" if ticked.rows else "bold")
        hint = ("  Press d for the preview." if ticked.rows else "", "dim")
        self._total.update(Text.assemble(total, f" of {format_size(offered.size_bytes)} offered.", hint))
        self._say("")
        self._table.lay_out()

    def _say(self, message: str) -> None:
        if message or self._message.display:
            self._message.update(shorten_home(message, self._offer.home))
            self._message.display = bool(message)


def _tally(folder: Folder) -> str:
    return f"{count(folder.items, 'item')}, {format_size(folder.size_bytes)}"
