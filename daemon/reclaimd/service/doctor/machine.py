"""Checks of the system, and of the programs that reclaimd calls."""

import errno
import os
import platform
import shutil
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from reclaimd import __version__
from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.database import connect
from reclaimd.host.database_space import allows_holes
from reclaimd.host.disks import read_disks
from reclaimd.host.git import Git, GitError, Repository
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.platforms import current_platform
from reclaimd.host.programs import failure_of
from reclaimd.host.snapshots import idle_child
from reclaimd.reclaim.targets.holes import rehearse
from reclaimd.service.doctor.trial import REPORT_IT, Failed, Skipped, Trial
from reclaimd.service.managers import manager_for
from reclaimd.service.notify.channels import in_desktop_session, show_on_desktop
from reclaimd.sources import NAMES
from reclaimd.state.files import try_flock
from reclaimd.state.reserve import is_lack_of_room
from reclaimd.text import count

FOLDER_SECONDS = 5.0
_LIST_FOLDER = """
import os, sys
try: os.scandir(sys.argv[1])
except FileNotFoundError: pass
except OSError as error: sys.exit(error.strerror)
"""
_LEAVE_SANDBOX = "Run reclaimd as yourself, outside any sandbox or container."


def list_versions(_trial: Trial) -> str:
    return (
        f"reclaimd {__version__} on {platform.platform()}, with Python "
        f"{platform.python_version()}, SQLite {sqlite3.sqlite_version} and psutil {version('psutil')}."
    )


def check_processes(trial: Trial) -> str:
    held, locked, place = (f"{trial.directory}/{name}" for name in ("held", "locked", "place"))
    os.mkdir(place)
    with open(held, "wb") as held_file, open(locked, "wb") as locked_file:
        try_flock(locked_file.fileno())
        with idle_child([held_file.fileno(), locked_file.fileno()], place), open(locked, "rb") as again:
            held_file.close()
            locked_file.close()
            started = time.monotonic()
            table = trial.context.env.processes()
            milliseconds = 1000 * (time.monotonic() - started)
            seen = {
                "open file": table.holder(held),
                "lock": table.is_locked(locked) and not try_flock(again.fileno()),
                "working directory": table.holder(place),
            }
    if table.blind:
        raise Failed(f"Nothing is deleted here: {table.blind}", remedy=_LEAVE_SANDBOX)
    if unseen := [name for name, sign in seen.items() if not sign]:
        raise Failed(f"A test process's {' and '.join(unseen)} cannot be seen", remedy=f"{_LEAVE_SANDBOX} {REPORT_IT}")
    return (
        "reclaimd can see a test process's open file, lock and working directory. "
        f"A snapshot of {count(len(table.processes), 'process', 'processes')} took {milliseconds:,.0f} ms."
    )


def check_database(trial: Trial) -> str:
    path = f"{trial.directory}/sample.db"
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE sample AS SELECT 1; PRAGMA wal_checkpoint;")
    for suffix in ("-wal", "-shm"):  # Apple's SQLite leaves them, and the agents' own do not.
        Path(path + suffix).unlink(missing_ok=True)
    try:
        with closing(connect(path)) as reader:
            reader.execute("SELECT * FROM sample").fetchall()
    except sqlite3.Error as error:
        remedy = "Install reclaimd with another Python, such as uv's, which brings its own SQLite."
        raise Failed(
            f"A WAL database without its side files cannot be read: {cause_of(error)}", remedy=remedy
        ) from None
    return "A WAL database without its side files can be read."


def check_holes(trial: Trial) -> str:
    """Rehearse on each disk where stores usually are, or are configured to be."""
    context, with_holes, without = trial.context, [], []
    configured = (root for name in NAMES for root in context.settings.harness(name).roots or ())
    for disk in read_disks(map(resolve_or_keep, (context.env.data_home, context.env.home, *configured))):
        directory = trial.directory if disk.device == os.stat(trial.directory).st_dev else disk.directories[0]
        kind = current_platform().filesystem_type(directory)
        place = f"{disk.mount} ({kind})" if kind else disk.mount
        try:
            if allows_holes(directory):
                rehearse(directory)
                with_holes.append(place)
            else:
                without.append(place)
        except OSError as error:
            if error.errno == errno.EIO or is_lack_of_room(error):
                remedy = REPORT_IT if error.errno == errno.EIO else "Free 1 MB there, and try again."
                raise Failed(f"The trial on {place} failed: {cause_of(error)}", remedy=remedy) from None
            without.append(f"{place}: {cause_of(error)}")
    if without or not with_holes:
        places = "; ".join(without) or "this disk"
        raise Skipped(f"Compacting a database needs free space of about twice its data on {places}.")
    return f"A database can give space back on a full disk: {', '.join(with_holes)}."


def check_guarded_folders(trial: Trial) -> str:
    if not (folders := trial.context.env.guarded_folders):
        raise Skipped("Only macOS guards folders.")
    with ThreadPoolExecutor(len(folders)) as pool:
        causes = [f"{folder} {cause}" for folder, cause in zip(folders, pool.map(_ask, folders), strict=True) if cause]
    if causes:
        raise Failed(
            "; ".join(causes),
            remedy="To scan projects there, answer the prompt on the screen, or allow your terminal under "
            "System Settings > Privacy & Security > Files & Folders. The service stays out either way.",
        )
    return "This terminal can read all of them. The service stays out of them."


def _ask(folder: str) -> str | None:
    """Open a folder in a child, since a privacy prompt blocks whoever asks. Return what went wrong."""
    cause = failure_of([sys.executable, "-I", "-S", "-c", _LIST_FOLDER, folder], FOLDER_SECONDS)
    return cause and f"cannot be opened ({cause})"


def check_git(trial: Trial) -> str:
    env, git_dir = trial.context.env, f"{trial.directory}/.git"
    if not shutil.which("git", path=env.variables.get("PATH", os.defpath)):
        raise Skipped("It is not installed, so no checkout is offered.")
    git, repository = Git(env), Repository(git_dir, git_dir, trial.directory)
    try:
        git.ask(repository, "init", "--quiet", "--template=")
        git.ask_of_index(repository, "status", "--porcelain")
        return f"It works: {git.ask(repository, 'version').strip()}."
    except GitError as error:
        remedy = "Until you install git 2.31 or later, no checkout is offered."
        raise Failed(cause_of(error), remedy=remedy) from None


def check_service_manager(trial: Trial) -> str:
    manager = manager_for(trial.context.env)
    try:
        manager.check()
    except ReclaimdError:
        if os.path.exists(manager.file):
            raise
        raise Skipped(f"{manager.NAME} does not answer here, and no service is installed that needs it.") from None
    return f"{manager.NAME} answers."


def check_notification(trial: Trial) -> str:
    env = trial.context.env
    if not trial.context.settings.notify.desktop:
        raise Skipped("notify.desktop is false.")
    # A server reached over SSH has a session bus too, with nothing on it that shows notifications.
    has_screen = env.is_macos or any(map(env.variables.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if not (has_screen and in_desktop_session(env)):
        raise Skipped("There is no desktop session.")
    if cause := show_on_desktop(env, "reclaimd doctor", "This is a test. Alerts and digests arrive like this."):
        raise Failed(cause, remedy="If this machine shows no notifications, set notify.desktop = false.")
    hint = " If it did not appear, allow notifications for Script Editor." if env.is_macos else ""
    return f"A test was sent to the desktop.{hint}"
