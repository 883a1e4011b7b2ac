"""When each item was last restored.

Each has an empty file, named by its id and dated to the restore. Such a file cannot be damaged, and needs no room.
"""

import os
from collections.abc import Iterable

from reclaimd.state.directory import State
from reclaimd.state.files import sync_directory


def record_restores(state: State, items: Iterable[str], now: float) -> None:
    os.makedirs(directory := _directory(state), mode=0o700, exist_ok=True)
    for item in items:
        os.close(os.open(f"{directory}/{item}", os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
        os.utime(f"{directory}/{item}", (now, now))
    sync_directory(directory)
    sync_directory(state.directory)


def restore_times(state: State) -> dict[str, float]:
    """Return, by id, when each item was last restored. Items that were never restored are left out."""
    try:
        with os.scandir(_directory(state)) as entries:
            return {entry.name: entry.stat().st_mtime for entry in entries}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def _directory(state: State) -> str:
    return f"{state.directory}/restored"
