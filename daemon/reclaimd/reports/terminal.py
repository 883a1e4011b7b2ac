"""Writes to a terminal or a pipe. Text is never read as markup."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from reclaimd.model import Classification, Item, Verdict
from reclaimd.sources import NAMES, source_named
from reclaimd.text import shorten_home, wrapped
from reclaimd.units import format_size

if TYPE_CHECKING:
    from rich.console import Console

PIPE_COLUMNS = 160

# One printed line: pieces of text, each with the name of its style or an empty string.
Styled = Sequence[tuple[str, str]]


def console() -> "Console":
    """Make a Rich console for stdout."""
    from rich.console import Console  # noqa: PLC0415 - Slow to import, and most piped output does not need it.

    made = Console(markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = PIPE_COLUMNS
    return made


def terminal() -> "Console | None":
    """Make a console if stdout is a terminal, or if one of Rich's variables says to treat it as one."""
    if not (sys.stdout.isatty() or "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ):
        return None
    return made if (made := console()).is_terminal else None


def cell_len(text: str) -> int:
    """Count the columns that a text takes."""
    if text.isascii():
        return len(text)
    from rich import cells  # noqa: PLC0415 - Most piped output does not need Rich.

    return cells.cell_len(text)


def set_cell_size(text: str, columns: int) -> str:
    """Cut or pad a text to a number of columns."""
    if text.isascii():
        return text[:columns].ljust(columns)
    from rich import cells  # noqa: PLC0415 - Most piped output does not need Rich.

    return cells.set_cell_size(text, columns)


def fit(text: str, columns: int) -> str:
    """Pad a text to a number of columns, or cut it there with an ellipsis."""
    columns = max(columns, 2)
    return set_cell_size(set_cell_size(text, columns - 1).rstrip() + "…" if cell_len(text) > columns else text, columns)


def print_lines(lines: Iterable[str], stream: TextIO | None = None) -> None:
    """Print lines as they are. A list of paths must be neither wrapped nor cut, and can be very long."""
    stream = stream or sys.stdout
    stream.writelines(f"{line}\n" for line in lines)
    stream.flush()


def as_prose(lines: Iterable[str]) -> Iterator[str]:
    """Wrap sentences between words for a terminal. An indented line is a command or a list's, and is left whole."""
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for line in lines:
        yield from wrapped(line, columns) if columns and len(line) > columns and line[0] != " " else [line]


def print_styled(out: "Console | None", lines: Iterable[Styled]) -> None:
    """Print lines that are already laid out. A Rich table would pad them, and is slow on long lists."""
    if out is None or out.color_system is None:
        print_lines("".join(text for text, _style in line) for line in lines)
        return
    from rich.segment import Segment, Segments  # noqa: PLC0415 - Only a terminal needs Rich.
    from rich.style import Style  # noqa: PLC0415 - Only a terminal needs Rich.

    pieces = (piece for line in lines for piece in (*line, ("\n", "")))
    out.print(Segments(Segment(text, Style.parse(style) if style else None) for text, style in pieces), crop=False)


def print_json(document: object) -> None:
    print_lines([json.dumps(document)])


def label(harness: str) -> str:
    return source_named(harness).label if harness in NAMES else harness


def place_of(item: Item, home: str) -> str:
    """Name an item's project or, for a group of files, its directory."""
    return shorten_home(item.project or (item.group.directory if item.group else ""), home)


def verdict_word(verdict: Verdict) -> str:
    if verdict.spared:
        return "spared"
    if verdict.classification is Classification.ACTIVE_WORKTREE:
        return "registered"  # Most are idle.
    return verdict.classification.removeprefix("skipped_").removesuffix("_session").replace("_", " ")


def verdict_reason(verdict: Verdict) -> str:
    """Give the reason to print beside a verdict's word, so that the word is not said twice."""
    return verdict.reason.removeprefix(f"{verdict_word(verdict)}; ")


def verdict_sentence(verdict: Verdict) -> str:
    return f"{verdict_word(verdict)}: {verdict_reason(verdict)}"


def working_share(item: Item, lead: str = "") -> str:
    """Say how much of a session's size is not its conversation, or return nothing if that is little."""
    size = item.details.working_bytes
    return f"{lead}{format_size(size)} is working files, not conversation" if size else ""
