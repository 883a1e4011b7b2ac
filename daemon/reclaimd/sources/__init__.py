"""One source per harness. A source describes what is on disk, and cannot delete."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from reclaimd.sources.base import Source

# Each name is a row of `reported/table.py`. They are listed here so that most commands need not import the table.
REPORT_ONLY = (
    "vscode",
    "cursor",
    "roo",
    "kiro",
    "openclaw",
    "kimi",
    "vibe",
    "crush",
    "antigravity",
    "droid",
    "amp",
    "zed",
    "continue",
    "claude_desktop",
    "playwright",
)
# Each other name is a module here that defines SOURCE. A name is the `harness` of its items. Reports keep this order.
NAMES = (
    "claude",
    "codex",
    "opencode",
    "goose",
    "gemini",
    "copilot",
    "pi",
    "qwen",
    "cline",
    "kilo",
    "amplihack",
    *REPORT_ONLY,
    "bun",
    "aider",
    "worktrees",
    "cargo",
    "leftovers",
    "archives",
)
# The default of `keep.main_sessions`.
MAIN_SESSIONS_KEPT = ("opencode", "kilo")
# What an interrupted removal left. A filter for the harness whose tree it was takes it too.
LEFTOVERS = "leftovers"
# The harness that `reclaimd subagents` is about. Its source is a `ScopedSource`.
SUBAGENTS_HARNESS = "opencode"
_MODULES = {
    "bun": "reclaimd.sources.piles.bun",
    "leftovers": "reclaimd.sources.piles.leftovers",
    "worktrees": "reclaimd.sources.checkouts.worktrees",
    "cargo": "reclaimd.sources.checkouts.cargo",
    "archives": "reclaimd.archives.source",
}


def source_named(name: str) -> "Source":
    """Import a source, and return it."""
    if name in REPORT_ONLY:
        return cast("Source", import_module(f"{__name__}.piles.reported.table").SOURCES[name])
    return cast("Source", import_module(_MODULES.get(name, f"{__name__}.agents.{name}")).SOURCE)
