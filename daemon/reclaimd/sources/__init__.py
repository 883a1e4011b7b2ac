"""One source per harness. A source describes what is on disk, and cannot delete."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from reclaimd.sources.base import Source

# Each name is a module here that defines SOURCE, and the `harness` of its items. Reports keep this order.
NAMES = (
    "claude",
    "codex",
    "opencode",
    "goose",
    "gemini",
    "copilot",
    "amplihack",
    "qwen",
    "vscode",
    "cursor",
    "cline",
    "roo",
    "bun",
    "aider",
    "worktrees",
    "cargo",
    "archives",
)
# The default of `keep.main_sessions`.
MAIN_SESSIONS_KEPT = ("opencode",)
# The harness that `reclaimd subagents` is about. Its source is a `ScopedSource`.
SUBAGENTS_HARNESS = "opencode"
# reclaimd's own archives are described beside their format.
_ELSEWHERE = {"archives": "reclaimd.archives.source"}


def source_named(name: str) -> "Source":
    """Import a source, and return it."""
    return cast("Source", import_module(_ELSEWHERE.get(name, f"{__name__}.{name}")).SOURCE)
