"""Where users and launchers put further homes of a harness, and what shows that a folder is one."""

import glob
from collections.abc import Mapping
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.sources.kit.locations import expand
from reclaimd.sources.piles.editors import vscode_locations


class Homes(NamedTuple):
    locations: tuple[str, ...]  # See `kit/locations.py`. Variables are also read from the harness's running processes.
    marks: tuple[str, ...]  # Globs. A home contains a match for one of them.

    def is_at(self, path: str) -> bool:
        return any(any(glob.iglob(mark, root_dir=path)) for mark in self.marks)


DATABASES_OF = "databases of "  # Starts the role of a folder that has a home's databases, but is not a home.
_ORCA = tuple(
    f"{folder}/{home}"
    for folder in ("$ORCA_USER_DATA_PATH", "<config>/orca", "~/Library/Application Support/orca")
    for home in ("codex-runtime-home/home", "codex-accounts/*/home", "codex-accounts/*")
)


def _profiles_in(home: str) -> tuple[str, ...]:
    return tuple(f"{home}/{folder}/*" for folder in ("profiles", "accounts", "identities"))


HOMES: Mapping[str, Homes] = {
    "claude": Homes(
        ("$CLAUDE_CONFIG_DIR", "~/.claude*", *_profiles_in("~/.claude"), "<config>/claude*"), ("projects/*/*.jsonl",)
    ),
    "codex": Homes(
        ("$CODEX_HOME", "~/.codex*", *_profiles_in("~/.codex"), *_ORCA),
        ("sessions/*/*/*/rollout-*", "*sessions/rollout-*", "state_*.sqlite"),
    ),
    "copilot": Homes(("$COPILOT_HOME", "~/.copilot*"), ("*session-state/*",)),
    "gemini": Homes(("$GEMINI_CLI_HOME/.gemini", "~/.gemini*", "~/.gemini*/.gemini"), ("tmp/*/chats/*",)),
    "qwen": Homes(("$QWEN_HOME", "$QWEN_RUNTIME_DIR", "~/.qwen*"), ("projects/*/chats/*",)),
    "pi": Homes(("$PI_CODING_AGENT_DIR", "~/.pi*/agent*"), ("sessions/*/*.jsonl",)),
    "cline": Homes(("$CLINE_DATA_DIR", "$CLINE_DIR/data", "~/.cline*/data"), ("sessions/*/*.json",)),
    "goose": Homes(("$GOOSE_PATH_ROOT/data", "<data>/goose*"), ("sessions/sessions.db", "sessions/*.jsonl")),
    "opencode": Homes(("<data>/opencode*",), ("opencode.db", "storage/session")),
    "kilo": Homes(("<data>/kilo*",), ("kilo.db",)),
}


def editor_folders(env: Environment) -> list[str]:
    """List the `User` folders of the editors in which any harness's sessions may be pinned."""
    return list(expand(vscode_locations(), env))
