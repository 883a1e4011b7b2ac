"""Refuses to work in a place that belongs to someone or something else. Each check runs before anything is written."""

import os
import pwd
import stat
from contextlib import suppress

from reclaimd.errors import UsageError
from reclaimd.host.environment import Environment
from reclaimd.state.directory import FOLDERS
from reclaimd.text import one_line

# The system makes these in any directory, and `reserve` may be all that a first run on a full disk left.
_HARMLESS = frozenset({"lost+found", ".DS_Store", "reserve"})


def check_home(env: Environment) -> None:
    """Refuse another user's home: their running sessions would look idle, and our files would lock them out."""
    with suppress(OSError):
        if (owner := os.stat(env.home).st_uid) != env.uid:
            raise _not_ours(f"the home {env.home}", owner, env)


def check_root_stays_out(directory: str, env: Environment) -> None:
    """Refuse to let root write below a user's directory, where `sudo -E` and an XDG variable can lead it."""
    place = directory
    while env.uid == 0 and place:
        with suppress(OSError):
            status = os.stat(place)
            if status.st_uid != 0 and not status.st_mode & stat.S_ISVTX:
                raise _not_ours(f"{place}, where reclaimd would keep its files,", status.st_uid, env)
            return
        place = place.rpartition("/")[0]


def check_unused(directory: str) -> None:
    """Refuse a `state_dir` that contains other files: reclaimd would change its mode, and empty any `inbox` in it."""
    with suppress(OSError):
        names = set(os.listdir(directory))
        if names.issuperset(FOLDERS) or names.issuperset(("history.db", "reserve")):
            return
        for name in sorted(names - _HARMLESS):
            if name not in FOLDERS or not os.path.isdir(path := f"{directory}/{name}") or os.listdir(path):
                raise UsageError(
                    f"state_dir is {directory}, which contains other files, such as {one_line(name, 60)}. "
                    "Nothing was changed.",
                    remedy=f"Name a new or empty directory, such as {directory}/reclaimd.",
                )


def _not_ours(place: str, owner: int, env: Environment) -> UsageError:
    return UsageError(
        f"{place} belongs to {_user_name(owner)}, and this runs as {_user_name(env.uid)}. Nothing was changed.",
        remedy=f"Run reclaimd as {_user_name(owner)}, without sudo.",
    )


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"
