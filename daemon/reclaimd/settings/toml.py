"""Reads TOML that a person has edited: the settings, and plan files."""

import io
import re
import tomllib
import unicodedata
from typing import Any

MAX_LINE_BYTES = 512 * 1024  # A script may put 30,000 ids on one line.
MAX_LINES = MAX_VALUES = 500_000
# tomllib takes time and memory in the square of a dotted key's length, and a kilobyte for each table.
MAX_MARKS = 1000
MAX_WORD_BYTES = 100  # Python refuses to print a very long number.
MAX_DATA_BYTES = 10 * 2**20  # Comments are skipped quickly, but the rest is read a character at a time.

# A string, in group 1, or a comment. Every quote matches, closed or not, so that no text is searched twice.
_TEXT_OR_COMMENT = re.compile(
    rb"""("{3}(?:.*?"{3,5}|.*)|"[^"\r\n]*"?|'{3}(?:.*?'{3,5}|.*)|'[^'\r\n]*'?)|#[^\r\n]*""", re.DOTALL
)


def parse_toml(content: bytes, max_bytes: int) -> dict[str, Any]:
    """Parse TOML, or raise ValueError. The cause never repeats a value, since a notification URL holds a secret."""
    _check_size(content, max_bytes)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        _check_structure(content)
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except RecursionError:
        raise ValueError("it is not valid TOML: its lists are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is cut short or not valid TOML: {error}{_detail(text, str(error))}") from None


def _check_size(content: bytes, max_bytes: int) -> None:
    if len(content) > max_bytes:
        raise ValueError(f"it is larger than the limit of {max_bytes // 2**20} MiB")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise ValueError(f"it has more than the limit of {MAX_LINES:,} lines")
    for number, line in enumerate(content.splitlines(), 1):
        if len(line) > MAX_LINE_BYTES:
            raise ValueError(f"line {number} is longer than the limit of {MAX_LINE_BYTES // 1024} KiB")


def _check_structure(content: bytes) -> None:
    """Refuse what would stall tomllib or exhaust its memory. It has no limits of its own."""
    # With the escapes blanked out, the next quote ends a string.
    unescaped = content.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    data = _TEXT_OR_COMMENT.sub(rb"\1", unescaped, count=MAX_LINES + MAX_VALUES)
    if len(data) > MAX_DATA_BYTES:
        raise ValueError(f"without its comments it is larger than the limit of {MAX_DATA_BYTES // 2**20} MiB")
    bare, strings = _TEXT_OR_COMMENT.subn(b" ", data, count=MAX_VALUES + 1)
    if max(strings, bare.count(b",")) > MAX_VALUES:
        raise ValueError(f"it has more than the limit of {MAX_VALUES:,} values")
    if sum(map(bare.count, b"[{.=")) > MAX_MARKS:
        raise ValueError(f"it has more than the limit of {MAX_MARKS:,} keys, tables and lists")
    if re.search(rb"(?<![\w-])[\w-]{%d}" % (MAX_WORD_BYTES + 1), bare):
        raise ValueError(f"a key or a number is longer than the limit of {MAX_WORD_BYTES} characters")


def _detail(text: str, message: str) -> str:
    """Name the key at the place of an error, and any character there that only looks like a space or a quote."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", message)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    key, character = re.match(r"\s*([A-Za-z0-9_.-]{1,60})\s*=", line), line[int(place[2]) - 1 :][:1]
    foreign = "" if character.isascii() else f", at a {unicodedata.name(character, 'special character').lower()}"
    return (f", in `{key[1]}`" if key else "") + foreign
