"""Reads a session's rows for an archive."""

import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing

from reclaimd.archives.rows import Header, decode_text, encode_rows
from reclaimd.host.database import quoted, read_tables
from reclaimd.model import RowDeletion, Target
from reclaimd.reclaim.targets.files import Changed
from reclaimd.reclaim.targets.rows import open_database, unchanged_rows


def export_rows(target: Target, mounts: Container[str]) -> Iterator[tuple[str, bytes]]:
    """Yield a table's name with the content of each entry, from one snapshot that matches the fingerprint."""
    with closing(open_database(target, mounts)) as connection:
        connection.execute("BEGIN")
        if not (rows := unchanged_rows(connection, target)).saved:
            raise Changed(f"its rows in {target.path}")
        if table := _unsaved_dependant(connection, rows):
            raise sqlite3.IntegrityError(f"the table {table}, which reclaimd does not know, contains part of it")
        connection.text_factory = decode_text
        for table, where, shared in rows.saved:
            # Sorting the rows themselves would copy them all to a temporary file.
            query = f"SELECT * FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE {where}) ORDER BY rowid"
            found = connection.execute(query, rows.names)
            header = Header(target.path, rows.schema, table, [column[0] for column in found.description], shared)
            yield from ((table, content) for content in encode_rows(header, found))


def _unsaved_dependant(connection: sqlite3.Connection, rows: RowDeletion) -> str | None:
    """Return a table that the archive would lack, but that a foreign key would change when the session is deleted."""
    saved = {each.table for each in rows.saved}
    going = {each.table: each.where for each in rows.saved if not each.shared}
    for table in (each for each in read_tables(connection) if each not in saved):
        keys = connection.execute(
            """SELECT lower(key."table"), key."from",
                ifnull(key."to", (SELECT name FROM pragma_table_info(key."table") WHERE pk = key.seq + 1))
            FROM pragma_foreign_key_list(?) AS key""",
            (table,),
        )
        for parent, column, parent_column in keys.fetchall():
            if parent in going and parent_column:
                values = f"SELECT {quoted(parent_column)} FROM {parent} WHERE {going[parent]}"
                query = f"SELECT 1 FROM {quoted(table)} WHERE {quoted(column)} IN ({values}) LIMIT 1"
                if connection.execute(query, rows.names).fetchall():
                    return table
    return None
