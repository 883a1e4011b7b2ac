"""Tells a damaged history from any other failure, and sets it aside. It is never deleted."""

import fcntl
import os
import sqlite3
import time
from contextlib import closing, suppress

from reclaimd.errors import ReclaimdError
from reclaimd.host.stderr import warn
from reclaimd.state.history.migrations import STEPS

ASIDE_INFIX = ".damaged-"
_UNCODED = ("unsupported file format", "Could not decode to UTF-8")  # Damage that has no error code of its own.
_SHAPE = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%' ORDER BY name"


class BadBlob(sqlite3.DatabaseError):
    """A packed value fails its checksum. SQLite itself does not check what a row holds."""


def shows_damage(error: Exception, history: sqlite3.Connection) -> bool:
    """Say whether an error means that the history is damaged. A full disk, a busy lock or a bug does not."""
    if isinstance(error, OSError | ReclaimdError):
        return False
    if isinstance(error, BadBlob) or _says_corrupt(error):
        return True
    if _code(error) not in (None, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_READONLY):
        return False
    try:
        return history.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)] or not _has_our_shape(history)
    except UnicodeDecodeError:
        return True
    except sqlite3.Error as further:
        return _says_corrupt(further)


def _code(error: Exception) -> int | None:
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return extended and extended & 0xFF


def _says_corrupt(error: Exception) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith(_UNCODED)


def _has_our_shape(history: sqlite3.Connection) -> bool:
    with closing(sqlite3.connect(":memory:")) as model:
        for step in STEPS[: history.execute("PRAGMA user_version").fetchone()[0]]:
            model.executescript(";".join(step))
        history.text_factory = model.text_factory = bytes
        return history.execute(_SHAPE).fetchall() == model.execute(_SHAPE).fetchall()


def identity(path: str) -> int | None:
    with suppress(FileNotFoundError):
        return os.stat(path).st_ino
    return None


def set_aside(path: str, damaged: int | None) -> None:
    """Rename a damaged history, unless another process has done so already. `damaged` is its inode."""
    directory = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        if damaged is None or identity(path) != damaged:
            return
        aside = f"{path}{ASIDE_INFIX}{time.strftime('%Y%m%d')}-{os.urandom(3).hex()}"
        for suffix in ("-journal", "-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                os.rename(path + suffix, aside + suffix)
    finally:
        os.close(directory)
    warn(
        f"the history was damaged, so a new one begins. The old one is kept as {aside}.\n"
        "Earlier plans are void and trends start again. Pins, archives and receipt files are not affected."
    )
