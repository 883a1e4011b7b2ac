"""Makes the shell command that resumes a session in its harness."""

import os
import re
import shlex
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.kinds import KINDS
from reclaimd.model import Item
from reclaimd.sources import source_named
from reclaimd.sources.base import Search
from reclaimd.text import plain

_SESSION_ID = re.compile(r"\w[\w.-]*")  # So that no program takes one for an option.


def resume_command(item: Item, env: Environment) -> str | None:
    """Return the command, quoted for a shell, or None if there is no sound one."""
    source = source_named(item.harness)
    if not KINDS[item.kind].is_main_session or item.orphan or not _SESSION_ID.fullmatch(item.session or ""):
        return None
    prefix = ""
    if not _is_found_by_harness(item, env):
        if source.conversations.root_variable is None:
            return None
        prefix = f"{source.conversations.root_variable}={shlex.quote(item.targets[-1].root)} "
    if not (steps := [prefix + shlex.join(words) for words in source.conversations.resume(item)]):
        return None
    if item.project and _is_directory(item.project):
        steps.insert(0, shlex.join(["cd", item.project]))
    command = " && ".join(steps)
    # With a control character spelled out, it would name another directory.
    return command if plain(command) == command else None


def _is_found_by_harness(item: Item, env: Environment) -> bool:
    """Say whether the harness, run from this shell, looks where the item is. Settings can name other roots."""
    with suppress(OSError, ValueError):
        return any(root.path == item.targets[-1].root for root in source_named(item.harness).locate(Search(env=env)))
    return False


def _is_directory(path: str) -> bool:
    with suppress(OSError):
        return os.path.isdir(resolve(path))  # `resolve` raises for a mount that does not answer.
    return False
