"""The view's two small windows: the keys, and the question before ticks are lost."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Static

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
