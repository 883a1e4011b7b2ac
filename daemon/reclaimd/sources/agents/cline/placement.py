"""Puts an archived session back into Cline's database."""

from collections.abc import Iterator

from reclaimd.sources.kit.placement import Identity, Placement, Row


class ClinePlacement(Placement):
    def holds(self, identity: Identity) -> bool:
        found = self.connection.execute("SELECT 1 FROM sessions WHERE session_id = ?", (identity.session,))
        return bool(found.fetchall())

    def fit(self, table: str, row: Row) -> Iterator[tuple[str, Row]]:
        # A database that was made anew has used the queue's numbers again.
        yield table, {column: value for column, value in row.items() if column != "id"}
