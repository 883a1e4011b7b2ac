"""What a source needs in order to read a conversation: a turn, and a streaming reader of files and rows."""

import os
import re
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Literal, NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.database import Patience, connect
from reclaimd.host.records import Record, decompressed, open_regular, parse_record
from reclaimd.host.walk import link_error

# A prompt with pasted images takes a few megabytes. A longer line is a tool's output, and is skipped.
LINE_BYTES = 32 * 2**20
DOCUMENT_BYTES = 128 * 2**20
_BLOCK_BYTES = 256 * 1024
_NEVER_ESCAPED = re.compile(r"[a-z0-9_.-]+")  # Any other character has more than one spelling in JSON.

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
    """Reads the records of conversations. It follows no link, and skips records that are damaged."""

    containing: str = ""  # Records that cannot hold this text, in any case, may be left out.
    tail_bytes: int | None = None  # If set, only so much of the end of a file of lines is read.
    was_cut: bool = False  # `tail_bytes` has left something out.
    problems: list[str] = field(default_factory=list)  # What could not be read, and why.
    _patience: Patience = field(default_factory=Patience)
    _direct: set[str] = field(default_factory=set)

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        self._refuse_links(os.path.dirname(path))
        return open_regular(path)

    def names(self, directory: str) -> list[str]:
        """List a directory in order. One that does not exist is empty."""
        self._refuse_links(directory)
        return sorted(os.listdir(directory)) if os.path.lexists(directory) else []

    @contextmanager
    def database(self, path: str) -> Iterator[sqlite3.Connection]:
        self._refuse_links(path)
        with self._patience.attempt(path) as wait, closing(connect(path, wait=wait)) as connection:
            yield connection

    def records(self, path: str, *markers: bytes) -> Iterator[Record]:
        """Yield the records of a JSON Lines file that hold one of `markers`. No other line is parsed."""
        for block in self.blocks(path):
            for line in _lines_with(self._clues[0], block) if self._clues else block.split(b"\n"):
                if any(marker in line for marker in markers) and (record := self.parse(line)):
                    yield record

    def document(self, path: str) -> Record:
        """Read a file that is one JSON object. It is empty if it is damaged, or cannot hold the wanted text."""
        return self.parse(self.read(path)) or {}

    def read(self, path: str) -> bytes:
        with self.open(path) as stream:
            pieces, size = [], 0
            while size <= DOCUMENT_BYTES and (piece := stream.read(_BLOCK_BYTES)):
                pieces.append(piece)
                size += len(piece)
        if size > DOCUMENT_BYTES:
            raise ValueError(f"it is larger than {DOCUMENT_BYTES // 2**20} MiB")
        return b"".join(pieces)

    def parse(self, data: bytes | None) -> Record | None:
        """Parse a record, unless it is damaged or cannot hold the wanted text."""
        return parse_record(data) if data and self.may_hold(data) else None

    def may_hold(self, data: bytes) -> bool:
        lowered = data.lower() if self._clues else b""
        return all(clue in lowered for clue in self._clues)

    def blocks(self, path: str) -> Iterator[bytes]:
        """Yield a plain or compressed file in blocks of whole lines."""
        with self.open(path) as stream:
            if path.endswith(".zst"):
                with decompressed(stream) as unpacked:
                    yield from self._last_blocks(_whole_lines(unpacked))
                return
            if self.tail_bytes is not None and (start := os.fstat(stream.fileno()).st_size - self.tail_bytes) > 0:
                self.was_cut = True
                stream.seek(start)
                stream.readline(self.tail_bytes)
            yield from _whole_lines(stream)

    def note(self, path: str, error: Exception) -> None:
        self.problems.append(f"{getattr(error, 'filename', None) or path}: {cause_of(error)}")

    def _last_blocks(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        if self.tail_bytes is None:
            return blocks
        last: deque[bytes] = deque(maxlen=self.tail_bytes // _BLOCK_BYTES + 1)
        for block in blocks:
            self.was_cut |= len(last) == last.maxlen
            last.append(block)
        return iter(last)

    @cached_property
    def _clues(self) -> list[bytes]:
        """The pieces of the wanted text that a record must hold byte for byte, the longest first."""
        return sorted(map(str.encode, _NEVER_ESCAPED.findall(self.containing.lower())), key=len, reverse=True)

    def _refuse_links(self, path: str) -> None:
        if path not in self._direct:
            if os.path.realpath(path) != path:
                raise link_error(path)
            self._direct.add(path)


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
