"""One source per harness. A source describes what is on disk, and cannot delete."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reclaimd.sources.base import Source

# Each name is a row in `piles/harnesses/`. They are listed here so that most commands need not import the rows.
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
    "claude_mem",
    "playwright",
)
# Each name is a row of `piles/shared.py`. They do not count toward what agents hold.
SHARED = ("npx", "editor_servers", "bazel", "xcode", "packages")
OWN_PILES = "piles"
# Each name is a key in `table.py`. A name is the `harness` of its items. Reports keep this order.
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
    *SHARED,
    OWN_PILES,
    "leftovers",
    "archives",
)
# The default of `keep.main_sessions`.
MAIN_SESSIONS_KEPT = ("opencode", "kilo")
# What an interrupted removal left. A filter for the tree's own harness selects this too.
LEFTOVERS = "leftovers"
# The harness that `reclaimd subagents` is about. See `subagents.py`.
SUBAGENTS_HARNESS = "opencode"


def source_named(name: str) -> "Source":
    """Return the source that has a name in NAMES."""
    from reclaimd.sources.table import SOURCES  # noqa: PLC0415 - Slow to import, and some commands need only names.

    return SOURCES[name]
