"""Binds keys so that they act in the order in which they were typed, and words the footer."""

from rich.text import Text
from textual.binding import Binding
from textual.screen import Screen


def key(keys: str, action: str, label: str = "") -> Binding:
    """Bind keys. With a label, the first of them is named in the footer.

    Without priority, a key is sent to the focused widget before the keys ahead of it have acted. Over a slow
    connection several arrive at once, and the letters after `/` would then be lost.
    """
    first = keys.partition(",")[0].replace("escape", "esc").replace("left", "←")
    return Binding(keys, action, label, show=bool(label), key_display=first, priority=True)


def footer(screen: Screen[None]) -> Text:
    """Name the keys that work now. Textual's own footer builds a widget for each, which slows every step."""
    shown = {each.binding.action: each.binding for each in screen.active_bindings.values() if each.binding.show}
    labels = (Text.assemble((each.key_display or "", "bold cyan"), f" {each.description}") for each in shown.values())
    return Text("  ").join(labels)
