"""Kilo, a fork of OpenCode 1.x."""

from reclaimd.sources.agents.opencode import source_of
from reclaimd.sources.agents.opencode.store import Program
from reclaimd.sources.kit.rows import Table

SOURCE = source_of(
    Program(
        name="kilo",
        label="Kilo",
        executables=("kilo", ".kilo", "kilocode"),
        database_variable="KILO_DB",
        snapshots_off='set "snapshot": false in kilo.json',
        servers=("daemon", "console", "remote"),
        # A board belongs to a main session, with whatever its subagents have posted there.
        tables=(
            Table("kilo_board_message", "board_root_session_id", revision="seq"),
            Table("kilo_board", "root_session_id", revision="time_updated"),
        ),
        side_folders=("session_diff_base",),
        syncs=True,
    )
)
