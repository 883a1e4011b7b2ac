"""Formats text for people. Titles and paths come from other programs, so control characters are escaped."""

import json
import re
import textwrap
from bisect import bisect_right
from functools import cache

# Control characters, line separators, direction overrides and the surrogates of undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spell out every character that could start a line or steer a terminal."""
    return text if text.isprintable() else _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 100) -> str:
    """Make a title: whitespace folded, control characters escaped, and at most `limit` characters."""
    if len(text) <= limit and text.isprintable() and "  " not in text:  # As most titles are.
        return text.strip()
    line = plain(" ".join(text.lstrip()[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def clipped(text: str, size_bytes: int) -> str:
    """Cut a text so that its JSON takes at most this many bytes. One character can take 12."""
    if len(json.dumps(text[:size_bytes])) <= size_bytes:
        return text
    length = bisect_right(range(size_bytes), size_bytes, key=lambda end: len(json.dumps(text[:end] + "…"))) - 1
    return text[:length] + "…"


def wrapped(text: str, columns: int = 80, first: str = "", rest: str = "") -> list[str]:
    """Wrap a text without splitting a word or a `command`. `first` and `rest` indent the first line and the rest."""
    glued = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text)
    wrapper = textwrap.TextWrapper(columns, first, rest, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in wrapper.wrap(glued)]


def shorten_home(text: str, home: str) -> str:
    """Escape the control characters in a path or a sentence, and write the home as ~ where a path starts with it."""
    return plain(_home_pattern(home).sub("~", text) if home in text else text)


@cache
def _home_pattern(home: str) -> re.Pattern[str]:
    # Not after a quote, where a shell would not expand ~.
    return re.compile(rf"(?<![^\s(]){re.escape(home)}(?=/|$)")


def expand_home(path: str, home: str) -> str:
    return home + path[1:] if path == "~" or path.startswith("~/") else path


def and_more(total: int, shown: int, indent: str = "  ") -> list[str]:
    """Return the line that ends a list of which only the first `shown` entries are given, or none if that is all."""
    return [f"{indent}and {total - shown:,} more"] if total > shown else []


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
