"""The estimate is close to what Zstandard really makes of a file, wherever its repeats lie."""

import base64
import json
import os
import random

import pytest
import zstandard

from reclaimd.host.compressed_size import estimate_compressed_bytes

MB = 10**6


def images(number, size_bytes):
    source = random.Random(size_bytes)
    return [base64.b64encode(source.randbytes(size_bytes * 3 // 4)).decode() for _ in range(number)]


def prose(number):
    source, words = random.Random(1), images(300, 8)
    return [" ".join(source.choices(words, k=200)) for _ in range(number)]


CONTENTS = {
    "small": lambda: images(2, 20_000) * 5,
    "no repeats": lambda: images(20, 200_000),
    "prose": lambda: prose(1500),
    "each said twice in a row": lambda: [each for each in images(400, 5000) for _ in range(2)],
    "a few images at every compaction": lambda: images(2, 200_000) * 20,
    "everything once more, far away": lambda: images(5, MB) * 2,
    "in no order": lambda: random.Random(2).sample(images(20, 100_000) * 3, 60),
    "half of it repeats": lambda: images(20, 100_000) + images(1, 200_000) * 10,
    "a growing history": lambda: [each for number in range(10) for each in images(number, 100_000)],
    "further apart than the window": lambda: [*images(2, MB), " " * 68 * MB, *images(2, MB)],
}


def written(world, contents):
    lines = (json.dumps({"at": number, "type": "message", "text": each}) for number, each in enumerate(contents))
    return world.write("rollout.jsonl", "\n".join(lines))


def estimate(path):
    with path.open("rb") as file:
        return estimate_compressed_bytes(file.fileno(), path.stat().st_size)


@pytest.mark.parametrize("name", CONTENTS)
def test_the_estimate_is_close(world, name):
    path = written(world, CONTENTS[name]())
    settings = zstandard.ZstdCompressionParameters(compression_level=3, window_log=26, enable_ldm=True)

    real = len(zstandard.ZstdCompressor(compression_params=settings).compress(path.read_bytes()))

    assert estimate(path) == pytest.approx(real, abs=min(0.07 * path.stat().st_size, MB))


def test_most_of_a_large_file_is_not_read(world, monkeypatch):
    path, lengths, pread = written(world, images(2, MB) * 20), [], os.pread
    monkeypatch.setattr(os, "pread", lambda fd, length, at: lengths.append(length) or pread(fd, length, at))

    assert estimate(path) < 4 * MB
    assert sum(lengths) < 8 * MB
