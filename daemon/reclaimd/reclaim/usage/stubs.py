"""Writes one stub: a transcript's token counts and nothing else, in the transcript's own format."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import IO

import zstandard

from reclaimd.host.presence import is_absent
from reclaimd.host.records import Record, decompressed, open_regular, records_in
from reclaimd.reclaim.archiving.packing import PARTIAL_SUFFIX, make_directory
from reclaimd.sources.kit.usage import Usage
from reclaimd.state.files import replacing, sync_directory

PACKED_SUFFIX = ".zst"
LONGEST_LINE_BYTES = 16 * 2**20
_BUFFER_BYTES = 2**20


def write_stub(transcript: str, stub: str, usage: Usage, staging: str) -> None:
    """Add a transcript's counts to a stub, which is whole or as it was even after a crash. No counts make no stub.

    It is written in the directory `staging` first. Raises OSError or ValueError. If the transcript is only partly
    unreadable, that comes after the rest has been kept.
    """
    unread: list[str] = []
    lines = map(_encode, usage.stub(_records(transcript, usage, unread)))
    if first := next(lines, None):
        _replace(stub, _merged(stub, chain([first], lines)), staging)
    if unread:
        raise ValueError(unread[0])


def _records(transcript: str, usage: Usage, unread: list[str]) -> Iterator[Record]:
    """Yield the records that may contain counts, in bounded memory. Add the cause to `unread` where some are missed."""
    try:
        with _reading(transcript) as stream:
            while line := stream.readline(LONGEST_LINE_BYTES):
                if len(line) < LONGEST_LINE_BYTES or line.endswith(b"\n"):
                    try:
                        yield from records_in(line) if usage.may_count(line) else ()
                    except ValueError as error:
                        unread.append(str(error))
                elif _skip_long_line(line, stream, usage):
                    unread.append(f"a line is longer than {LONGEST_LINE_BYTES // 2**20} MiB")
    except ValueError as error:
        unread.append(f"it is damaged: {error}")


def _skip_long_line(part: bytes, stream: IO[bytes], usage: Usage) -> bool:
    """Read on to the end of a line that starts with `part`. Return whether it may contain counts."""
    may_count = bool(usage.may_count(part))
    while not part.endswith(b"\n") and (part := stream.readline(_BUFFER_BYTES)):
        may_count = may_count or bool(usage.may_count(part))
    return may_count


@contextmanager
def _reading(path: str) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        stream = stack.enter_context(open_regular(path))
        yield stack.enter_context(decompressed(stream)) if path.endswith(PACKED_SUFFIX) else stream


def _encode(record: Record) -> bytes:
    """Encode a record without spaces. ccusage ignores a line of Claude Code's that has one after a colon."""
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _merged(stub: str, lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield an earlier stub's lines, then the new ones. A session can come back with more, or start anew with less."""
    earlier: Counter[int] = Counter()
    if not is_absent(stub):
        with _reading(stub) as stream:
            for line in stream:
                earlier[hash(line)] += 1
                yield line
    for line in lines:
        if earlier[hash(line)]:
            earlier[hash(line)] -= 1
        else:
            yield line


def _replace(stub: str, lines: Iterable[bytes], staging: str) -> None:
    make_directory(os.path.dirname(stub))
    with replacing(stub, staging=staging, suffix=PARTIAL_SUFFIX) as file:
        if stub.endswith(PACKED_SUFFIX):
            packer = zstandard.ZstdCompressor().compressobj()
            file.writelines(map(packer.compress, lines))
            file.write(packer.flush())
        else:
            file.writelines(lines)
    sync_directory(os.path.dirname(stub))
