"""Reads the conversation in an archive, through its own harness's source, without unpacking it."""

import errno
import io
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import IO

from reclaimd.archives.format import Index, naming_damage, read_index, read_members
from reclaimd.archives.rows import load_rows
from reclaimd.host.database import quoted, read_shape
from reclaimd.kinds import CONVERSATIONS
from reclaimd.model import Item, Target
from reclaimd.shapes import Shape
from reclaimd.sources import NAMES, source_named
from reclaimd.sources.kit.conversation import Turn, TurnReader

# An archive is read from its start for each file, so small files are kept from the first reading.
_KEPT_FILE_BYTES = 2**20
_KEPT_BYTES = 64 * 2**20


def read_archived_turns(archive: Item, reader: TurnReader) -> Iterator[Turn]:
    index = read_index(archive.path)
    if index.kind in CONVERSATIONS and index.harness in NAMES:
        contents = _Contents(archive.path)
        yield from source_named(index.harness).conversations.turns(
            _as_it_was(index, contents), replace(reader, storage=contents)
        )


class _Contents:
    """An archive as a `Storage`."""

    can_seek = False

    def __init__(self, archive: str) -> None:
        self._archive = archive
        self.files: set[str] = set()
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._kept: dict[str, bytes] = {}
        room = _KEPT_BYTES
        for member, content in read_members(archive):
            directory, name = os.path.split(path := f"/{member.name}")
            self._names[directory].append(name)
            if content:
                self.files.add(path)
            if content and member.size <= min(_KEPT_FILE_BYTES, room):
                room -= member.size
                with naming_damage():
                    self._kept[path] = content.read()

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        if path in self._kept:
            yield io.BytesIO(self._kept[path])
            return
        for member, content in read_members(self._archive):
            if content and f"/{member.name}" == path:
                with naming_damage():
                    yield content
                return
        raise OSError(errno.ENOENT, f"it does not contain {path} as a file", self._archive)

    def names(self, directory: str) -> list[str]:
        return sorted(self._names[directory])

    @contextmanager
    def database(self, path: str, tables: Sequence[str]) -> Iterator[sqlite3.Connection]:
        # With no name, SQLite keeps it in memory, and in a private temporary file once it is large.
        with closing(sqlite3.connect("", isolation_level=None)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            load_rows(self._archive, connection, tables)
            for table, columns in read_shape(connection).items():
                for key in (column for column in columns if column == "id" or column.endswith("_id")):
                    connection.execute(f"CREATE INDEX {quoted(f'{table} {key}')} ON {quoted(table)} ({quoted(key)})")
            yield connection


def _as_it_was(index: Index, contents: _Contents) -> Item:
    files = [Target(root, path, Shape.FILE if path in contents.files else Shape.TREE) for root, path in index.paths]
    return Item(
        id=index.item,
        harness=index.harness,
        kind=index.kind,
        title=index.title,
        targets=(*files, *(Target(root, path, Shape.ROWS) for root, path in index.databases)),
        last_activity=index.created,
        session=index.session,
    )
