"""What differs between OpenCode and a fork of it that keeps the same kind of store."""

from typing import NamedTuple

from reclaimd.model import Classification, Verdict
from reclaimd.sources.kit.rows import Table


class Program(NamedTuple):
    name: str  # Of the harness, and also of its directories, its database and its command.
    label: str
    executables: tuple[str, ...]
    database_variable: str
    snapshots_off: str  # How to stop its snapshots, as a clause.
    servers: tuple[str, ...] = ()  # More subcommands that serve every project.
    tables: tuple[Table, ...] = ()  # More tables of a session's rows, in the order of deletion.
    side_folders: tuple[str, ...] = ()  # More folders of `storage/` that have a file for each session.
    syncs: bool = False  # It has a file in `storage/session_share` for each session that it uploads, shared or not.

    @property
    def shared(self) -> Verdict:
        return Verdict(Classification.PROTECTED, f"it is shared, and only {self.label} can withdraw the share")
