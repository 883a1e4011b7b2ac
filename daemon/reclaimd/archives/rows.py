"""How an archive stores database rows: as JSON Lines, cut into entries of about a megabyte.

An entry's first line is its header, and each further line is one row, as a list of values. A blob is
`{"base64": ...}`, and a byte of text that is not UTF-8 is one of the escapes U+DC80 to U+DCFF. Tables come in an order
in which they can be inserted.
"""

import base64
import json
import sqlite3
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import IO, Any, NamedTuple

from reclaimd.archives.format import CHUNK_BYTES, Unusable, holds_rows, naming_damage, read_entries
from reclaimd.host.database import quoted

_ENCODER = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=lambda blob: {"base64": base64.b64encode(blob).decode()}
)
_DECODER = json.JSONDecoder(object_hook=lambda blob: base64.b64decode(blob["base64"]))
_MALFORMED = (ValueError, KeyError, TypeError, RecursionError)


class Header(NamedTuple):
    database: str
    schema: str | None  # The harness's own version of it.
    table: str
    columns: Sequence[str]
    shared: bool  # Other sessions may have the same rows, so they are restored only where they are absent.


class Batch(NamedTuple):
    """Some rows of one table. They can be read only until the next batch is asked for."""

    header: Header
    size_bytes: int  # Of the rows. It is 0 for a table that had none.
    rows: Iterator[dict[str, Any]]


def decode_text(stored: bytes) -> str:
    """The text factory for a connection whose rows are archived. It keeps bytes that are not UTF-8."""
    return stored.decode(errors="surrogateescape")


def encode_rows(header: Header, rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """Yield the content of each of a table's entries. A table without rows has one too."""
    lines, size = [_line(header._asdict())], 0
    for row in rows:
        if size >= CHUNK_BYTES:
            yield b"".join(lines)
            lines, size = lines[:1], 0
        lines.append(_line(row))
        size += len(lines[-1])
    yield b"".join(lines)


def read_rows(archive: str) -> Iterator[Batch]:
    """Stream an archive's rows. The checksum is known to match only once this ends. Raises OSError or Unusable."""
    for member, content in read_entries(archive):
        if content and holds_rows(member):
            with naming_damage():
                first = content.readline()
            try:
                header = Header(**json.loads(first))
            except _MALFORMED:
                raise Unusable(f"it is damaged: {member.name} cannot be read") from None
            yield Batch(header, member.size - len(first), _decode_rows(member.name, header, content))


def load_rows(archive: str, scratch: sqlite3.Connection, tables: Container[str] | None = None) -> None:
    """Copy an archive's rows, or those of some tables, into an empty database. It gets no keys and no indexes.

    Of a session that was in several databases, it copies the first. Raises OSError, Unusable or sqlite3.Error.
    """
    first = None
    with scratch:
        scratch.execute("BEGIN")
        for header, _size, rows in read_rows(archive):
            first = first or header.database
            if header.database == first and (tables is None or header.table in tables):
                columns = ", ".join(map(quoted, header.columns))
                scratch.execute(f"CREATE TABLE IF NOT EXISTS {quoted(header.table)} ({columns})")
                for row in rows:
                    insert_row(scratch, header.table, row)


def insert_row(connection: sqlite3.Connection, table: str, row: Mapping[str, Any], *, if_absent: bool = False) -> None:
    """Insert one row by column name."""
    if raw := tuple(column for column, value in row.items() if isinstance(value, str) and not _is_utf8(value)):
        row = {**row, **{column: row[column].encode(errors="surrogateescape") for column in raw}}
    connection.execute(_insertion(table, tuple(row), raw, if_absent), tuple(row.values()))


@lru_cache
def _insertion(table: str, columns: tuple[str, ...], raw: tuple[str, ...], if_absent: bool) -> str:
    marks = ", ".join("CAST(? AS TEXT)" if column in raw else "?" for column in columns)
    conflict = " ON CONFLICT DO NOTHING" if if_absent else ""
    return f"INSERT OR ABORT INTO {quoted(table)} ({', '.join(map(quoted, columns))}) VALUES ({marks}){conflict}"


def _is_utf8(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def _line(value: object) -> bytes:
    # Python writes a lone surrogate as JSON does.
    return _ENCODER.encode(value).encode(errors="backslashreplace") + b"\n"


def _decode_rows(name: str, header: Header, content: IO[bytes]) -> Iterator[dict[str, Any]]:
    with naming_damage():
        try:
            for line in content:
                yield dict(zip(header.columns, _DECODER.decode(line.decode()), strict=True))
        except _MALFORMED:
            raise Unusable(f"it is damaged: {name} cannot be read") from None
