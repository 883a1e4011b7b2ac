"""Reads the two ends of JSON and JSON Lines files, so that a huge one costs what a small one does."""

import errno
import io
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import IO, Any

Record = dict[str, Any]

FINDER_FILE = ".DS_Store"  # Finder leaves one in any folder that it shows. It is never a record.
# A 100 kB prompt is stored twice and behind a system prompt; this leaves room for many times that.
HEAD_BYTES = 4 * 1024 * 1024
DOCUMENT_BYTES = 4 * 1024 * 1024
_BLOCK_BYTES, _OVERLAP_BYTES = 1024 * 1024, 64 * 1024

# A record that is quoted in a string has a backslash before each of its quotes, so it never matches.
_OBJECT_START = re.compile(r'\{\s*"[\w$-]+"\s*:')
_PADDING = re.compile(r"[\s\0]*")
# Half a record fails once for each level of its nesting. Each failure can cost a pass over the line.
_MOST_FAILURES = 64
_DECODER = json.JSONDecoder()


def open_regular(path: str) -> IO[bytes]:
    """Open a regular file. It follows no link at the last step, and never waits on a FIFO."""
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise OSError(errno.EINVAL, "it is not a regular file", path)
    return open(fd, "rb", buffering=32 * 1024)


@contextmanager
def decompressed(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Read a Zstandard stream. Raises ValueError if it is damaged."""
    import zstandard  # noqa: PLC0415 - Slow to import, and most records are not compressed.

    try:
        with zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True) as unpacked:
            yield io.BufferedReader(unpacked)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None


def parse_record(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def records_in(line: bytes) -> list[Record]:
    """Return the whole records on one line, in order.

    After an interrupted append, a record shares its line with another, with half of one, or with NUL bytes.
    Raises ValueError if the line is too damaged to search.
    """
    if (record := parse_record(line)) is not None:
        return [record]
    text, records = line.decode(errors="replace"), []
    position, failures = 0, 0
    boundary = _after_padding(text, 0)
    while start := _OBJECT_START.search(text, position):
        try:
            record, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, failures = start.end(), failures + 1
            if failures > _MOST_FAILURES:
                raise ValueError("one of its lines is too damaged to search") from None
            continue
        position = _after_padding(text, position)
        # An object inside half a record is followed by more of that record.
        if start.start() == boundary or not text.startswith((",", "}", "]"), position):
            records.append(record)
            boundary = position
    return records


def _after_padding(text: str, position: int) -> int:
    return padding.end() if (padding := _PADDING.match(text, position)) else position


def read_document(path: str, limit: int = DOCUMENT_BYTES) -> Record:
    """Read a file that is one JSON object. Raises OSError or ValueError."""
    with open_regular(path) as stream:
        if os.fstat(stream.fileno()).st_size > limit:
            raise ValueError(f"it is larger than {limit // 2**20} MiB")
        if (record := parse_record(stream.read())) is None:
            raise ValueError("it is not a JSON object")
    return record


def head_lines(stream: IO[bytes], budget: int = HEAD_BYTES) -> Iterator[bytes]:
    while budget > 0 and (line := stream.readline(budget)):
        budget -= len(line)
        yield line


def head_records(stream: IO[bytes]) -> Iterator[Record]:
    """Yield the records at the start of a JSON Lines file. Raises ValueError as `records_in` does."""
    for line in head_lines(stream):
        yield from records_in(line)


def read_tail(stream: IO[bytes], size: int) -> bytes:
    end = os.fstat(stream.fileno()).st_size
    # Asking for no more than is there spares mapping a large buffer for each small file.
    return os.pread(stream.fileno(), min(size, end), max(0, end - size))


def overlapping_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a whole file in blocks. Any line under 1 MiB, and any record under 64 KiB, is whole in one."""
    block = b""
    stream.seek(0)
    while more := stream.read(_BLOCK_BYTES):
        yield (block := block[-_OVERLAP_BYTES:] + more + stream.readline(_BLOCK_BYTES))


def records_with(marker: bytes, chunk: bytes) -> Iterator[Record]:
    """Yield the whole records on those lines of `chunk` that contain `marker`, last first. No other line is parsed.

    Raises ValueError as `records_in` does.
    """
    end = len(chunk)
    while (found := chunk.rfind(marker, 0, end)) >= 0:
        end = chunk.rfind(b"\n", 0, found) + 1
        stop = chunk.find(b"\n", found)
        yield from reversed(records_in(chunk[end : stop if stop >= 0 else None]))


def dig(value: object, *keys: str) -> Any:
    """Return a nested value, or None wherever the shape is not as expected."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str | None:
    found = dig(value, *keys)
    return found if isinstance(found, str) and found else None


def list_at(value: object, *keys: str) -> list[Any]:
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


def path_at(value: object, *keys: str) -> str | None:
    """Return a nested value if it is a valid absolute path."""
    found = text_at(value, *keys)
    try:
        return os.path.normpath(found) if found and found[0] == "/" and b"\0" not in os.fsencode(found) else None
    except UnicodeError:
        return None


def content_text(content: object) -> str | None:
    """Return the text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, (text_at(block, "text") for block in content))) or None
    return text_at(content)


def parse_time(text: object) -> float | None:
    """Parse an ISO 8601 time. One that names no zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(text if isinstance(text, str) else "")
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
