"""Copies the files of `proofs/formats` into a test's home.

They describe a made-up user under /tmp/example. Each copy has the test's own directory in place of that name.
"""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from support.archives import directory, repack

FORMATS = Path(__file__).parents[1] / "proofs/formats"


def copy_file(world, stored, path):
    return world.write(path, _moved(world, stored.read_bytes()))


def copy_history(world, stored):
    with closing(sqlite3.connect(world.write(world.state / "history.db", stored.read_bytes()))) as db:
        db.create_function("moved", 1, lambda blob: blob and zlib.compress(_moved(world, zlib.decompress(blob))))
        db.executescript(
            """UPDATE plans SET manifest = moved(manifest); UPDATE receipts SET body = moved(body);
            UPDATE projects SET sizes = moved(sizes); UPDATE marks SET value = moved(value)"""
        )


def copy_archive(world, stored):
    def moved(member, content):
        member.name, member.pax_headers = _moved(world, member.name.encode()).decode(), {}
        return member, _moved(world, content)

    copy = world.write(directory(world) / stored.name, stored.read_bytes())
    repack(copy, lambda members: [moved(*each) for each in members])


def _moved(world, content):
    return content.replace(b"tmp/example", str(world.base).encode()[1:])
