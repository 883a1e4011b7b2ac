"""Puts archived rows back, by column name and with foreign keys on. It never changes a row that is there."""

import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property

from reclaimd.archives.format import RESTORED_SUFFIX, Index, Unusable
from reclaimd.archives.rows import Header, read_rows
from reclaimd.errors import cause_of
from reclaimd.host.database import read_shape
from reclaimd.host.database_space import read_space
from reclaimd.host.environment import Environment
from reclaimd.host.processes import ProcessTable
from reclaimd.host.signals import uninterrupted
from reclaimd.model import Target
from reclaimd.reclaim.restoring.row_transaction import Transaction
from reclaimd.reclaim.targets.rows import open_database
from reclaimd.scan.archive_catalog import mark_renamed, read_catalog, read_renames
from reclaimd.shapes import Shape
from reclaimd.sources import NAMES, source_named
from reclaimd.sources.kit.placement import Identity, Placement
from reclaimd.state.files import discard
from reclaimd.units import format_size

# Inserting more holds the write lock for long enough that a prompt in the harness could fail.
_MOST_BYTES_BESIDE_HARNESS = 32 * 10**6
_BY_HAND = "The archive is whole, and `tar --zstd -xf` unpacks its rows as JSON."


class Refusal(Exception):
    """Why a restore cannot be done."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


class RowRestorer:
    """Inserts into each database in one transaction, which `finish` commits."""

    def __init__(self, env: Environment, mounts: Container[str]) -> None:
        self._env, self._mounts = env, mounts
        self.renames = read_renames(env)  # Those of earlier restores, and of this one.
        self._transactions: dict[str, Transaction] = {}
        self._renamed: dict[str, Identity] = {}  # By archive.
        self._packed_bytes, self._row_bytes = 0, Counter[str]()
        self.warnings: list[str] = []

    @property
    def new_ids(self) -> list[str]:
        """The item ids of the sessions that could not be put back under their old ones."""
        return [identity.item for identity in self._renamed.values()]

    def absent(self, archive: str, index: Index) -> set[str]:
        """Return the databases that lack the session. Raises Refusal if it cannot be put back. Changes nothing."""
        shapes, free_bytes = {}, {}
        for root, path in index.databases:
            with _refusing(path), closing(self._open_to_read(root, path, index)) as connection:
                placement = _placement(index, connection, path)
                if any(map(placement.holds, (placement.identity, *self.renames[index.item]))):
                    self.warnings.append(
                        f"{index.quoted_title} is in {path} already, and its rows were left as they are."
                    )
                else:
                    shapes[path], free_bytes[path] = read_shape(connection), read_space(connection, path).free_bytes
        if not shapes:
            return set()
        for header, size_bytes, _rows in read_rows(archive):
            if header.database in shapes and size_bytes:
                self._row_bytes[header.database] += size_bytes
                if not header.shared:  # Shared rows may be there already, so `unpack` checks them.
                    _check_columns(shapes[header.database], header, header.table, header.columns)
        self._packed_bytes += index.size_bytes
        for path in shapes:
            self._check_room(path, free_bytes[path])
            self._check_idle(path)
        return set(shapes)

    def unpack(self, archive: str, index: Index, absent: Container[str]) -> None:
        placements = {path: self._place(index, root, path) for root, path in index.databases if path in absent}
        for header, _size, rows in read_rows(archive):
            if placement := placements.get(header.database):
                transaction = self._transactions[header.database]
                with _refusing(header.database, f"{index.quoted_title} cannot go back into the table {header.table}: "):
                    for table, row in (each for saved in rows for each in placement.fit(header.table, saved)):
                        _check_columns(transaction.shape, header, table, row)
                        transaction.insert(table, row, if_absent=header.shared)
        for placement in placements.values():
            self.warnings += [f"{index.quoted_title} {warning}" for warning in placement.warnings]
            if placement.identity.session != index.session:
                self._renamed[archive] = placement.identity
                self.renames[index.item].append(placement.identity)

    def finish(self) -> None:
        # Before the commit, or a restore that is run again after a crash would insert the session twice.
        for archive, identity in self._renamed.items():
            mark_renamed(archive, identity)
        for path, transaction in self._transactions.items():
            with _refusing(path), uninterrupted():
                transaction.commit()
        with uninterrupted():
            for transaction in self._transactions.values():
                transaction.connection.close()

    def undo(self) -> list[str]:
        """Delete what was inserted, and return what could not be deleted."""
        left = [path for path, transaction in self._transactions.items() if not transaction.take_back()]
        for archive in () if left else self._renamed:
            with suppress(OSError):
                discard(archive + RESTORED_SUFFIX)
        return [f"The rows in {path}" for path in left]

    def _open_to_read(self, root: str, path: str, index: Index) -> sqlite3.Connection:
        try:
            return open_database(Target(root, path, Shape.ROWS), self._mounts, mode="ro")
        except FileNotFoundError:
            remedy = f"Move it back, or start {source_named(index.harness).label} once so that it makes a new one."
            raise Refusal(f"the database {path} is gone", remedy) from None

    def _place(self, index: Index, root: str, path: str) -> Placement:
        with _refusing(path):
            if path not in self._transactions:
                self._transactions[path] = Transaction(root, path, self._mounts)
                self._transactions[path].begin()
            placement = _placement(index, self._transactions[path].connection, path)
            parent = next(filter(placement.holds, self.renames[index.owner or ""]), None)
            placement.choose_ids(self._archived_sessions(index.harness), parent.session if parent else None)
        return placement

    def _archived_sessions(self, harness: str) -> Iterator[str]:
        """Yield the ids that other archives may come back under. The catalogue is read only if they are asked for."""
        indexes = (each.index for each in read_catalog(self._env) if each.index)
        yield from (index.session for index in indexes if index.harness == harness and index.session)
        yield from (identity.session for identities in self.renames.values() for identity in identities)

    def _check_room(self, path: str, free_inside_bytes: int) -> None:
        """The rows are written to the WAL first, and then to the database."""
        rows, room = self._row_bytes[path], shutil.disk_usage(os.path.dirname(path)).free
        if (needed := rows + max(0, rows - free_inside_bytes)) > room:
            cause = f"{path} needs {format_size(needed)} free on its disk, and there is {format_size(room)}"
            raise Refusal(cause, "Make room there, or restore fewer sessions at a time.")

    def _check_idle(self, path: str) -> None:
        if self._packed_bytes > _MOST_BYTES_BESIDE_HARNESS and (holder := self._processes.holder(path)):
            cause = f"{holder} has {path} open, and a restore this large could make its prompts fail"
            raise Refusal(cause, "Stop that program first.")

    @cached_property
    def _processes(self) -> ProcessTable:
        return self._env.processes()


def _placement(index: Index, connection: sqlite3.Connection, path: str) -> Placement:
    placement = source_named(index.harness).conversations.placement if index.harness in NAMES else None
    if placement is None or index.session is None:
        raise Unusable(f"it contains rows of {index.harness}, which need a newer reclaimd")
    return placement(connection, path, Identity(index.session, index.item))


def _check_columns(shape: Mapping[str, frozenset[str]], header: Header, table: str, columns: Iterable[str]) -> None:
    """Refuse rows that would lose a value. A column that has been added since takes its default."""
    if table in shape and shape[table].issuperset(columns):
        return
    gone = f"column {table}.{min(set(columns) - shape[table])}" if table in shape else f"table {table}"
    schema = f" at schema {header.schema}" if header.schema else ""
    raise Refusal(f"{header.database} has no {gone}, which it had when the rows were archived{schema}", _BY_HAND)


@contextmanager
def _refusing(path: str, doing: str = "") -> Iterator[None]:
    """Turn a database's errors into refusals."""
    try:
        yield
    except sqlite3.IntegrityError as error:
        raise Refusal(f"{path}: {doing}{cause_of(error)}", _BY_HAND) from None
    except sqlite3.Error as error:
        remedy = "Close the harness, check the free space and permissions there, and try again."
        raise Refusal(f"{path}: {cause_of(error)}", remedy) from None
