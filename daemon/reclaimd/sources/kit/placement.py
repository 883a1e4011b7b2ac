"""What a source says about putting a session's archived rows back. It only reads the database."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

Row = dict[str, Any]  # By column.


class Identity(NamedTuple):
    session: str  # The harness's id.
    item: str


class Placement(ABC):
    """Fits one archived session into a database that may have changed since the session left it."""

    def __init__(self, connection: sqlite3.Connection, path: str, identity: Identity) -> None:
        self.connection, self.path = connection, path
        self.identity = (
            identity  # The ids that it is restored under. They are settled once all of its rows have been fitted.
        )
        self.warnings: list[str] = []  # Each ends a sentence that starts with the session's title.

    @abstractmethod
    def holds(self, identity: Identity) -> bool:
        """Say whether the database has this very session."""

    def choose_ids(self, reserved: Iterable[str], parent: str | None) -> None:  # noqa: B027
        """Choose a new id if the harness has reused this session's. Most harnesses never reuse one.

        `reserved` are the ids of archived sessions. `parent` is the new id of its parent, if that needed one.
        """

    @abstractmethod
    def fit(self, table: str, row: Row) -> Iterable[tuple[str, Row]]:
        """Return what to insert for one archived row, each with its table. Rows come in the order of insertion."""
