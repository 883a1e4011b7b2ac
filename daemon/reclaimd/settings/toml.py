"""Reads TOML that a person has edited: the settings, and plan files."""

import io
import re
import tomllib
import unicodedata
from typing import Any

MAX_LINE_BYTES = 512 * 1024  # A script may put 30,000 ids on one line.


def parse_toml(content: bytes, max_bytes: int) -> dict[str, Any]:
    """Raises ValueError with the cause. That never repeats a value, since a notification URL holds a secret."""
    if len(content) > max_bytes:
        raise ValueError(f"it is larger than the limit of {max_bytes // 2**20} MiB")
    for number, line in enumerate(content.splitlines(), 1):
        if len(line) > MAX_LINE_BYTES:
            raise ValueError(f"line {number} is longer than the limit of {MAX_LINE_BYTES // 1024} KiB")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except RecursionError:
        raise ValueError("it is not valid TOML: its lists are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is cut short or not valid TOML: {error}{_detail(text, str(error))}") from None


def _detail(text: str, message: str) -> str:
    """The key at the place of an error, and a character there that only looks like a space or a quote."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", message)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    key, character = re.match(r"\s*([A-Za-z0-9_.-]{1,60})\s*=", line), line[int(place[2]) - 1 :][:1]
    foreign = "" if character.isascii() else f", at a {unicodedata.name(character, 'special character').lower()}"
    return (f", in `{key[1]}`" if key else "") + foreign
