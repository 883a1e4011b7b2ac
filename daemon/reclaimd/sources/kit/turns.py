"""What a source needs in order to read a conversation: a turn, and a streaming reader of files and rows."""

import os
import re
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, Literal, NamedTuple

from reclaimd.host.records import Record, decompressed, parse_record, records_in
from reclaimd.sources.kit.storage import Disk, Storage

# A prompt with pasted images takes a few megabytes. A longer line is a tool's output, and is skipped.
LINE_BYTES = 32 * 2**20
DOCUMENT_BYTES = 128 * 2**20
LONGEST_TAIL_BYTES = 32 * 2**20
_BLOCK_BYTES = 256 * 1024
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_.-]+")  # Any other character has more than one spelling in JSON.

Role = Literal["user", "assistant"]


class Turn(NamedTuple):
    """One thing that was said. Tool calls, their output and a harness's own additions are not turns."""

    role: Role
    text: str  # As it was stored. Make it inert before showing it.


def turn_of(role: object, text: str | None) -> list[Turn]:
    """Make a turn, unless the text is blank or the role is another."""
    if not text or text.isspace():
        return []
    return [Turn("user", text)] if role == "user" else [Turn("assistant", text)] if role == "assistant" else []


@dataclass(kw_only=True)
class TurnReader:
    """Reads the records of conversations. It skips those that are damaged."""

    containing: str = ""  # Records that cannot contain this text, in any case, may be left out.
    tail_bytes: int | None = None  # If set, only so much of the end of each file or table is read.
    cuts: list[int] = field(default_factory=list)  # The bytes that were read, each time that a start was left out.
    problems: list[str] = field(default_factory=list)  # What could not be read, and why.
    storage: Storage = field(default_factory=Disk)

    def records(self, path: str, *markers: bytes) -> Iterator[Record]:
        """Yield the records on those lines of a JSON Lines file that contain a marker. No other line is parsed."""
        for block in self.blocks(path):
            for line in _lines_with(self._clues[0], block) if self._clues else block.split(b"\n"):
                if any(marker in line for marker in markers) and self._may_match(line):
                    with suppress(ValueError):
                        yield from records_in(line)

    def document(self, path: str) -> Record:
        """Read a file that is one JSON object. Return an empty one if it is damaged, or lacks the wanted text."""
        return self.parse(self.read(path)) or {}

    def read(self, path: str) -> bytes:
        with self.storage.open(path) as stream:
            pieces, size = [], 0
            while size <= DOCUMENT_BYTES and (piece := stream.read(_BLOCK_BYTES)):
                pieces.append(piece)
                size += len(piece)
        if size > DOCUMENT_BYTES:
            raise ValueError(f"it is larger than {DOCUMENT_BYTES // 2**20} MiB")
        return b"".join(pieces)

    def parse(self, data: bytes | None) -> Record | None:
        """Parse a record, unless it is damaged or cannot contain the wanted text."""
        return parse_record(data) if data and self._may_match(data) else None

    def _may_match(self, data: bytes) -> bool:
        lowered = data.lower() if self._clues else b""
        return all(clue in lowered for clue in self._clues)

    def blocks(self, path: str) -> Iterator[bytes]:
        """Yield a plain or compressed file in blocks of whole lines."""
        with self.storage.open(path) as stream:
            if path.endswith(".zst"):
                with decompressed(stream) as unpacked:
                    yield from self._last_blocks(_whole_lines(unpacked))
            elif self.tail_bytes is None or not self.storage.can_seek:
                yield from self._last_blocks(_whole_lines(stream))
            else:
                stream.seek(start := max(0, stream.seek(0, os.SEEK_END) - self.tail_bytes))
                if start:
                    self.cuts.append(self.tail_bytes)
                    stream.readline(self.tail_bytes)
                yield from _whole_lines(stream)

    def rows(self, connection: sqlite3.Connection, query: str, key: str | None, *order: str) -> Iterator[Any]:
        """Select a session's rows in the order of these columns. The last column that it selects is the content."""
        if self.tail_bytes is None:
            yield from connection.execute(f"{query} ORDER BY {', '.join(order)}", (key,))
            return
        last, room = [], self.tail_bytes
        for row in connection.execute(f"{query} ORDER BY {' DESC, '.join(order)} DESC", (key,)):
            if room <= 0:
                self.cuts.append(self.tail_bytes)
                break
            last.append(row)
            room -= len(row[-1] or b"")
        yield from reversed(last)

    def _last_blocks(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Keep the end of a stream. The whole stream must be read for that, so the longest tail is kept."""
        if self.tail_bytes is None:
            return blocks
        last: deque[bytes] = deque()
        size, is_cut = 0, False
        for block in blocks:
            last.append(block)
            size += len(block)
            while size - len(last[0]) >= LONGEST_TAIL_BYTES:
                size, is_cut = size - len(last.popleft()), True
        self.cuts += [LONGEST_TAIL_BYTES] * is_cut
        return iter(last)

    @cached_property
    def _clues(self) -> list[bytes]:
        """Return the pieces of the wanted text that a record must contain byte for byte, the longest first."""
        return sorted(
            (piece.lower().encode() for piece in _NEVER_ESCAPED.findall(self.containing)), key=len, reverse=True
        )


def _whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(_BLOCK_BYTES):
        rest = b"" if block.endswith(b"\n") else stream.readline(LINE_BYTES)
        if len(rest) < LINE_BYTES:
            yield block + rest
            continue
        yield block[: block.rfind(b"\n") + 1]
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(_BLOCK_BYTES)


def _lines_with(clue: bytes, block: bytes) -> Iterator[bytes]:
    lowered, end = block.lower(), 0
    while (found := lowered.find(clue, end)) >= 0:
        start, end = block.rfind(b"\n", 0, found) + 1, block.find(b"\n", found) + 1 or len(block)
        yield block[start:end]
