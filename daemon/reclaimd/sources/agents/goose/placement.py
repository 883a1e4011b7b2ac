"""Puts an archived session back into Goose's database, which may have given its id to a new one."""

from collections.abc import Iterable, Iterator

from reclaimd.host.database import read_columns
from reclaimd.model import item_id
from reclaimd.sources.agents.goose.sessions import HARNESS, session_key
from reclaimd.sources.kit.placement import Identity, Placement, Row

# Rows that a deleted session left behind count too, since a session with their id would inherit them.
_NAMING_SESSIONS = (("sessions", "id"), ("messages", "session_id"), ("usage_ledger", "session_id"))


class GoosePlacement(Placement):
    _parent: str | None = None

    def holds(self, identity: Identity) -> bool:
        found = self.connection.execute("SELECT created_at FROM sessions WHERE id = ?", (identity.session,))
        return any(self._item_id(identity.session, created) == identity.item for (created,) in found)

    def choose_ids(self, reserved: Iterable[str], parent: str | None) -> None:
        self._parent, old = parent, self.identity.session
        if not any(self._ids(_NAMING_SESSIONS, "= ?1", old)):
            return
        # An id is the day and a number, and Goose counts on from the day's highest.
        day = f"{old.partition('_')[0]}_"
        used = self._ids((*_NAMING_SESSIONS, ("sessions", "parent_session_id")), "GLOB ?1 || '*'", day)
        numbers = (key.removeprefix(day) for key in (*used, *reserved) if key.startswith(day))
        new = f"{day}{max((int(each) for each in numbers if each.isdecimal()), default=0) + 1}"
        self.identity = self.identity._replace(session=new)
        self.warnings.append(f"is now session {new}, because Goose has given {old} to another.")

    def fit(self, table: str, row: Row) -> Iterator[tuple[str, Row]]:
        session = self.identity.session
        if table == "sessions":
            self.identity = Identity(session, self._item_id(session, row["created_at"]))
            yield table, row | {"id": session} | ({"parent_session_id": self._parent} if self._parent else {})
        else:
            # A database that was made anew has used these numbers again. New ones keep the order.
            yield table, {column: value for column, value in row.items() if column != "id"} | {"session_id": session}

    def _item_id(self, session: str, created_at: object) -> str:
        return item_id(HARNESS, *session_key(self.path, session, created_at))

    def _ids(self, columns: Iterable[tuple[str, str]], test: str, value: str) -> Iterator[str]:
        for table, column in columns:
            if column in read_columns(self.connection, table):
                query = f"SELECT DISTINCT {column} FROM {table} WHERE {column} {test}"
                yield from (str(key) for (key,) in self.connection.execute(query, (value,)).fetchall())
