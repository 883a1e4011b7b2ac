"""Writing to a terminal or a pipe. Text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from reclaimd.sources import NAMES, source_named

if TYPE_CHECKING:
    from rich.console import Console

_PIPE_COLUMNS = 160

# Pieces of text, each with the name of its style, or none.
Line = Sequence[tuple[str, str]]


def console() -> "Console":
    from rich.console import Console  # Not at the top: the idle service prints only plain lines.

    made = Console(markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = _PIPE_COLUMNS
    return made


def print_lines(lines: Iterable[str], stream: TextIO | None = None) -> None:
    """For lists of paths, which must be neither wrapped nor cut, and can be very long."""
    stream = stream or sys.stdout
    stream.writelines(f"{line}\n" for line in lines)
    stream.flush()


def print_styled(out: "Console", lines: Iterable[Line]) -> None:
    """For lines that are already laid out. A Rich table would pad them, and is slow on long lists."""
    from rich.segment import Segment, Segments
    from rich.style import Style

    if out.color_system is None:
        print_lines("".join(text for text, _style in line) for line in lines)
        return
    pieces = (piece for line in lines for piece in (*line, ("\n", "")))
    out.print(Segments(Segment(text, Style.parse(style) if style else None) for text, style in pieces), crop=False)


def print_json(document: object) -> None:
    print_lines([json.dumps(document)])


def label(harness: str) -> str:
    return source_named(harness).label if harness in NAMES else harness


def verdict_word(classification: str) -> str:
    return classification.removeprefix("skipped_").removesuffix("_session").replace("_", " ")
