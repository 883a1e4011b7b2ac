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
# reclaimd's own archives are described beside their format.
_ELSEWHERE = {"archives": "reclaimd.archives.source"}


def source_named(name: str) -> "Source":
    return cast("Source", import_module(_ELSEWHERE.get(name, f"{__name__}.{name}")).SOURCE)
