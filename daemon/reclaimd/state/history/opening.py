"""Opens the history and migrates it. A damaged one is set aside, and never deleted."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from reclaimd.errors import HistoryLost, ReclaimdError
from reclaimd.host.database import sync_fully
from reclaimd.host.stderr import warn
from reclaimd.state.history.migrations import STEPS, USABLE_VERSION
from reclaimd.state.history.store import BadBlob, History, transaction

ASIDE_INFIX = ".damaged-"
_BUSY_SECONDS = 30.0
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
_UNCODED = ("unsupported file format", "Could not decode to UTF-8")  # Damage that has no error code of its own.
_SHAPE = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%' ORDER BY name"


@contextmanager
def open_history(path: str) -> Iterator[History]:
    """Open the history. If it proves damaged, now or in the block, set it aside and raise HistoryLost."""
    inode = identity(path)  # First, or it could be that of a new history that has just replaced this one.
    with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as history:
        try:
            _prepare(history, path)
            yield history
        except Exception as error:
            if not _shows_damage(error, history):
                raise
            history.close()
            set_aside(path, inode)
            raise HistoryLost from error


def _prepare(history: History, path: str) -> None:
    version = _version(history, path)  # First, since a newer release's schema may look like damage.
    # With a rollback journal, only EXTRA makes a commit outlast a power cut that follows at once.
    history.execute("PRAGMA synchronous = EXTRA")
    sync_fully(history)
    history.execute("PRAGMA foreign_keys = ON")
    if version == len(STEPS):
        return
    try:
        if not version:
            history.execute("PRAGMA auto_vacuum = INCREMENTAL")  # It counts only before the first table is made.
        with transaction(history):
            for step in STEPS[_version(history, path) :]:
                step(history)
            history.execute(f"PRAGMA user_version = {len(STEPS)}")
    except sqlite3.Error as error:
        # An upgrade must not stop anyone from freeing a full disk. The next opening tries again.
        if version < USABLE_VERSION or _code(error) not in _UNWRITABLE:
            raise


def _version(history: History, path: str) -> int:
    version: int = history.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise ReclaimdError(
            f"{path} was written by a newer reclaimd (schema {version}; this one knows {len(STEPS)}). "
            "It was left untouched.",
            remedy="Upgrade reclaimd, or move the file away to begin a new history.",
        )
    return version


def _shows_damage(error: Exception, history: History) -> bool:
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


def _has_our_shape(history: History) -> bool:
    with closing(sqlite3.connect(":memory:")) as model:
        for step in STEPS[: history.execute("PRAGMA user_version").fetchone()[0]]:
            step(model)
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
