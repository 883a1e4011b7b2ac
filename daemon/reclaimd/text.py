"""Titles and paths come from other programs, so they are made inert before anyone sees them."""

import re

# Control characters, line separators, direction overrides and the surrogates of undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spell out every character that could start a line or steer a terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 100) -> str:
    """A title: whitespace folded, inert, and at most `limit` characters."""
    line = plain(" ".join(text.lstrip()[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def short_path(path: str, home: str) -> str:
    inside = path == home or path.startswith(home + "/")
    return plain("~" + path[len(home) :] if inside else path)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
