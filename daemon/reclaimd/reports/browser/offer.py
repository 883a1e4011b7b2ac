"""What the view is given. This imports no Textual, so that a command which opens no view does not load it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reclaimd.model import Verdict
from reclaimd.reports.batches import Row
from reclaimd.sources.kit.conversation import Turn


class Contents(NamedTuple):
    """What is inside an item."""

    turns: Sequence[Turn] = ()
    is_cut: bool = False  # The conversation goes on.
    largest_files: Sequence[tuple[int, str]] = ()  # Bytes and path.
    problems: Sequence[str] = ()


class PinChange(NamedTuple):
    """How the rows stand after a pin was added or removed."""

    pinned: Collection[str]  # Lines.
    kept: Mapping[str, Verdict]  # By line: every row that cannot be ticked now.
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    heading: str
    warning: str | None
    rows: Sequence[Row]
    pinned: Collection[str]  # Lines.
    home: str
    toggle_pin: Callable[[Row], PinChange]
    # Takes the most characters to read, and a function that says when to stop. Yields ever fuller contents.
    read: Callable[[Row, int, Callable[[], bool]], Iterable[Contents]]
