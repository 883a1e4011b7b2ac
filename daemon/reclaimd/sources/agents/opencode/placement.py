"""Puts an archived session back into OpenCode's database, whose projects and release may have changed."""

from collections.abc import Iterator

from reclaimd.host.database import read_columns
from reclaimd.sources.agents.opencode.store import GLOBAL, Format
from reclaimd.sources.kit.placement import Identity, Placement, Row

# Where 1.x and 2.x list a project's directories: the table, the project's id and the directory.
_DIRECTORIES = (
    ("project_directory", "project_id", "directory"),
    ("worktree", "project_id", "directory"),
    ("project", "id", "worktree"),
)
_UPGRADED = "migration.v1-v2"


class OpenCodePlacement(Placement):
    _projects: tuple[Row, ...] = ()  # As archived.
    _has_v2_copy = False

    def holds(self, identity: Identity) -> bool:
        return any(self._select(table, "id", "id", identity.session) for table in (Format.V1, Format.V2))

    def fit(self, table: str, row: Row) -> Iterator[tuple[str, Row]]:
        if table == "project":
            self._projects += (row,)
        elif table in (Format.V1, Format.V2):
            self._note_copy(Format(table))
            archived = next((each for each in self._projects if each["id"] == row["project_id"]), None)
            project = self._project_now(row, archived)
            if project is None and archived:
                yield "project", archived
            yield table, row | {"project_id": project or row["project_id"]}
        else:
            yield table, row

    def _project_now(self, session: Row, archived: Row | None) -> str | None:
        """Return the session's project, or None if the database has none for it.

        When a repository gets a remote, OpenCode moves its sessions to a new project and deletes the old one. So only
        a project that is gone can have a successor. `global` has none: OpenCode itself moves sessions out of it.
        """
        own: str = session["project_id"]
        if self._select("project", "id", "id", own):
            return own
        if archived and own == GLOBAL:
            return None
        # The session may have run in a subdirectory, or in a worktree that has gone.
        places = (session["directory"], *([archived["worktree"]] if archived else []))
        listed = (key for place in places for key in self._projects_at(place))
        # 2.x also makes a project of a directory outside git, and 1.x does not list a repository's sessions there.
        needs_vcs = archived is not None and archived.get("vcs") is not None
        return next((key for key in listed if not needs_vcs or any(self._select("project", "vcs", "id", key))), None)

    def _projects_at(self, directory: str) -> list[str]:
        return [key for table, column, where in _DIRECTORIES for key in self._select(table, column, where, directory)]

    def _note_copy(self, copy: Format) -> None:
        """Warn of a 1.x session that 2.x will never see, since it imports only once. A 2.x copy comes first."""
        if copy is Format.V2:
            self._has_v2_copy = True
        elif not self._has_v2_copy and self._select("kv", "key", "key", _UPGRADED):
            self.warnings.append("is a 1.x session, and this database has been upgraded to 2.x. Only 1.x lists it.")

    def _select(self, table: str, column: str, where: str, value: str) -> list[str]:
        """Select from a table that this release may lack."""
        if not read_columns(self.connection, table) >= {column, where}:
            return []
        query = f"SELECT {column} FROM {table} WHERE {where} = ? ORDER BY rowid DESC"
        return [found for (found,) in self.connection.execute(query, (value,))]
