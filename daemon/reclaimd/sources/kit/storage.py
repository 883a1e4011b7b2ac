"""Where a conversation's files and rows are read from. Here that is the disk, and an archive can stand in for it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import IO, Protocol

from reclaimd.host.database import Patience, connect
from reclaimd.host.records import open_regular
from reclaimd.host.walk import link_error


class Storage(Protocol):
    can_seek: bool

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Open a regular file."""

    def names(self, directory: str) -> list[str]:
        """List a directory in order. One that does not exist is empty."""

    def database(self, path: str, tables: Sequence[str]) -> AbstractContextManager[sqlite3.Connection]:
        """Open a database in order to read these tables. Its other tables may be left out."""


class Disk:
    """Reads conversations from the disk. It changes nothing, and follows no link."""

    can_seek = True

    def __init__(self) -> None:
        self._patience = Patience()
        self._without_links: set[str] = set()

    def open(self, path: str) -> IO[bytes]:
        self._refuse_links(os.path.dirname(path))
        return open_regular(path)

    def names(self, directory: str) -> list[str]:
        self._refuse_links(directory)
        try:
            return sorted(os.listdir(directory))
        except FileNotFoundError:
            return []

    @contextmanager
    def database(self, path: str, tables: Sequence[str]) -> Iterator[sqlite3.Connection]:
        self._refuse_links(path)
        with self._patience.attempt(path) as wait, closing(connect(path, wait=wait)) as connection:
            yield connection

    def _refuse_links(self, path: str) -> None:
        if path not in self._without_links and path != "/":
            self._refuse_links(os.path.dirname(path))
            if os.path.islink(path):
                raise link_error(path)
            self._without_links.add(path)
