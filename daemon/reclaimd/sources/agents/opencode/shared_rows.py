"""The rows that an archived session needs, but that need not be its own alone."""

from collections.abc import Iterable

from reclaimd.model import SavedRows
from reclaimd.sources.agents.opencode.store import Format
from reclaimd.sources.kit.databases import Database

# Without these a 2.x session does not resume. Its state names them by hash, inside JSON.
_INSTRUCTIONS = """hash IN (
    SELECT hash FROM instruction_state CROSS JOIN instruction_blob
    WHERE session_id = ?1 AND (instr(initial_values, hash) OR instr(current_values, hash)))"""


def shared_rows(database: Database, formats: Iterable[Format]) -> list[SavedRows]:
    """Select them from the tables that this release has."""
    has, wheres = database.has, {}
    if has("project", "id"):
        wheres["project"] = " OR ".join(f"id IN (SELECT project_id FROM {each} WHERE id = ?1)" for each in formats)
    if has("instruction_blob", "hash") and has("instruction_state", "session_id", "initial_values", "current_values"):
        wheres["instruction_blob"] = _INSTRUCTIONS
    if has("blob", "hash") and has("blob_ref", "session_id", "hash"):
        wheres["blob"] = "hash IN (SELECT hash FROM blob_ref WHERE session_id = ?1)"
    if has("job", "session_id"):  # One that ran a subagent goes with whichever of the two sessions goes first.
        wheres["job"] = "?1 IN (session_id, child_session_id)" if has("job", "child_session_id") else "session_id = ?1"
    return [SavedRows(table, where, shared=True) for table, where in wheres.items()]
