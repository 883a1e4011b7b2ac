"""OpenCode, in its JSON, 1.x and 2.x formats."""

from reclaimd.sources.agents.opencode.source import source_of
from reclaimd.sources.agents.opencode.store import Program

SOURCE = source_of(
    Program(
        name="opencode",
        label="OpenCode",
        executables=("opencode", ".opencode", "opencode-cli"),
        database_variable="OPENCODE_DB",
        snapshots_off='set "snapshot": false in opencode.json ("snapshots" in OpenCode 2)',
    )
)
