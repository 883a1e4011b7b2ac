"""The event copies of 1.x. Each change to a session is stored again, and only sync between machines reads that."""

from reclaimd.host.database import fingerprint
from reclaimd.model import Classification, RowDeletion, Statement, Target, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.agents.opencode.store import Format
from reclaimd.sources.kit.databases import Database, payload_of
from reclaimd.sources.session import Shrink

_EFFECT = "event copies are deleted; the conversation stays whole, but can no longer warp to a remote workspace"
_SYNCED = Verdict(Classification.PROTECTED, "a workspace may need its events to sync")

_COPIES = """(
    'session.created.1', 'session.updated.1', 'message.updated.1', 'message.removed.1',
    'message.part.updated.1', 'message.part.removed.1')"""
_COLUMNS = {
    "event": ("aggregate_id", "seq", "type", "data"),
    "event_sequence": ("aggregate_id", "seq", "owner_id"),
    Format.V1: ("workspace_id",),
    "workspace": (),
}
_REFERS_TO_EVENTS = """
    SELECT 1 FROM sqlite_master AS each, pragma_foreign_key_list(each.name) AS key
    WHERE each.type = 'table' AND lower(key."table") = 'event'"""
# Removing events changes none of this, and any new event does.
_STATE = """
    s.time_updated, q.seq, s.workspace_id IS NOT NULL OR q.owner_id IS NOT NULL OR EXISTS (SELECT 1 FROM workspace)
    FROM session AS s JOIN event_sequence AS q ON q.aggregate_id = s.id"""
_PROBE = f"SELECT {_STATE} WHERE s.id = ?1"
# By rising `seq`: a warp of a session without its first event fails, but one with only its first events would arrive
# cut short. The row in event_sequence stays, since 2.x numbers new messages from it. The `+` picks the index by `seq`.
_DELETE_SOME = f"""
    DELETE FROM event WHERE rowid IN (
        SELECT rowid FROM event WHERE aggregate_id = ?1 AND +type IN {_COPIES} ORDER BY seq LIMIT 32)"""
_COUNT = f"SELECT count(*), total(type NOT IN {_COPIES}) FROM event WHERE aggregate_id = ?1"
_OTHERS = f"SELECT min(seq), {payload_of(['data'])} FROM event WHERE aggregate_id = ?1 AND type NOT IN {_COPIES}"


class EventCopies:
    """The event copies in one database. It finds none unless the tables are those of 1.x."""

    def __init__(self, database: Database) -> None:
        self._file, self._run = database.file, database.connection.execute
        self._states: dict[str, tuple[object, ...]] = {}
        is_known = all(database.has(table, *columns) for table, columns in _COLUMNS.items())
        if is_known and not self._run(_REFERS_TO_EVENTS).fetchall():
            # 2.x may keep events of its own for a session that it has taken over.
            only_v1 = " WHERE s.id NOT IN (SELECT id FROM session_v2)" if Format.V2 in database.shape else ""
            self._states = {row[0]: row[1:] for row in self._run(f"SELECT s.id, {_STATE}{only_v1}")}

    def count(self, key: str) -> tuple[int, int]:
        """Return how many of a session's events may be deleted, and the bytes of those that stay."""
        if key not in self._states:
            return 0, 0
        events, others = self._run(_COUNT, (key,)).fetchone()
        first_other, other_bytes = self._run(_OTHERS, (key,)).fetchone() if others else (None, 0)
        return 0 if first_other == 0 else events - int(others), other_bytes

    def shrinks(self, key: str, events: int, size_bytes: int) -> tuple[Shrink, ...]:
        """Return the shrink that deletes a session's `events` copies, if it has any."""
        if not events or not (state := self._states.get(key)):
            return ()
        rows = RowDeletion((Statement(_PROBE, (key,)),), (Statement(_DELETE_SOME, (key,)),), (), frozenset())
        root, path, probed = self._file.root, self._file.path, fingerprint([[state]])
        target = Target(root, path, Shape.ROW_COPIES, probed, size_bytes, entries=events, rows=rows)
        return (Shrink(_EFFECT, target, (_SYNCED,) if state[-1] else ()),)
