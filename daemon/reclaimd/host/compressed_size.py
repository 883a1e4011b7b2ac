"""Estimates how large a file is once compressed, without reading all of it.

A conversation repeats itself over long distances, which a sample alone cannot show. So a short mark is read at every
stride of the file, and each sample is one stride long. An earlier copy of a sample then contains one of the marks,
which says where that copy lies.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zstandard import ZstdCompressor

# Readers refuse a window above 2^27, and that size would take most of 200 MB of memory.
_LEVEL, _WINDOW_LOG = 3, 26
_WHOLE_BYTES = 512 * 1024  # Up to here, compressing everything costs little more than sampling.
_FEWEST_SAMPLES, _MOST_SAMPLES, _BYTES_PER_SAMPLE = 16, 64, 128 * 1024
_LONGEST_STRIDE = 64 * 1024
_MOST_COPIES = 3
# A mark follows a byte that is common in text, numbers, base64 or UTF-8, so every copy has it at the same place.
_MARK = re.compile(rb"[e7\x83](?=(.{48}))", re.DOTALL)
_MARK_SEARCH_BYTES = 384
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def compressor(window_log: int = _WINDOW_LOG) -> "ZstdCompressor":
    """Return the compressor that shrinks a file."""
    import zstandard  # noqa: PLC0415 - Slow to import, and a repeat scan has no use for it.

    settings = zstandard.ZstdCompressionParameters(
        compression_level=_LEVEL, window_log=window_log, enable_ldm=True, write_checksum=True, write_content_size=True
    )
    return zstandard.ZstdCompressor(compression_params=settings)


def estimate_compressed_bytes(fd: int, size: int) -> int:
    """Estimate what `compressor` makes of a file. Short repeats that lie far apart are missed, so it errs high."""
    import zstandard  # noqa: PLC0415

    if size <= _WHOLE_BYTES:
        return len(zstandard.compress(os.pread(fd, size, 0), _LEVEL))
    stream, sampled, packed = compressor(window_log=22).compressobj(), 0, 0
    for context, sample in _samples(fd, size):
        stream.compress(context)
        stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        packed += len(stream.compress(sample)) + len(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
        sampled += len(sample)
    return size * packed // sampled if sampled else size


def _samples(fd: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield samples from all over a file, each after the earlier bytes that compressing it could refer to."""
    stride = min(_LONGEST_STRIDE, 3 * math.isqrt(size))
    number = min(_MOST_SAMPLES, max(_FEWEST_SAMPLES, size // _BYTES_PER_SAMPLE))
    marks: dict[bytes, int] = {}  # Where each was last seen.
    marked = 0
    for index in range(number):
        # Even steps could fall in time with the repeats.
        start = int((index + index * _GOLDEN_RATIO % 1) * (size - stride) / number)
        oldest = max(0, start - 2**_WINDOW_LOG)
        for place in range(max(marked, oldest), start, stride):
            if found := _MARK.search(os.pread(fd, _MARK_SEARCH_BYTES, place)):
                marks[found[1]] = place + found.end()
            marked = place + stride
        sample = os.pread(fd, stride, start)
        copies = [place for place in _copies(sample, marks) if oldest - stride < place < start - stride]
        places = [max(0, place) for place in (*copies[:_MOST_COPIES], start - stride)]
        yield b"".join(os.pread(fd, min(stride, start - place), place) for place in places), sample


def _copies(sample: bytes, marks: Mapping[bytes, int]) -> Iterator[int]:
    """Yield the places where a copy of the sample may start. A mark that recurs in the sample is only boilerplate."""
    found = Counter(filter(marks.__contains__, _MARK.findall(sample)))
    return (marks[mark] - sample.find(mark) for mark, times in found.items() if times == 1)
