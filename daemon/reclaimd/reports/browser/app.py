"""The view as a Textual app. It ends with the ticked lines, or with None if the user left."""

from typing import ClassVar

from textual.app import App
from textual.binding import BindingType

from reclaimd.reports.browser.keys import key
from reclaimd.reports.browser.offer import Offer
from reclaimd.reports.browser.screen import ListScreen


class Browser(App[set[str]], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+c", "quit"),
        key("ctrl+z", "suspend_process"),
    ]

    def __init__(self, offer: Offer) -> None:
        super().__init__(ansi_color=True)  # Otherwise NO_COLOR gives black on black.
        self._offer = offer
        self.theme = "ansi-dark"  # The terminal's own colours and background, whether dark or light.
        self.animation_level = "none"

    def get_default_screen(self) -> ListScreen:
        return ListScreen(self._offer)
