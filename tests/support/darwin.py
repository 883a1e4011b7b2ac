"""Makes a test's world as like a Mac as Linux allows, and says which tests run a second time in it.

Processes come from the real psutil. The filesystem stays Linux's, so it still heeds letter case.
"""

import os
import re
import resource
import sqlite3
from contextlib import contextmanager
from urllib.parse import unquote

import pytest

from support.audit import on_open

# By file: a pattern for the tests that run as Darwin by default. With --whole-darwin, all of these files' tests do.
SECOND_RUN = {
    "sources/test_contract.py": "planted_files|all_sources_in_one_home",
    "sources/test_claude_liveness.py": "",
    "sources/test_codex.py": "with_its_rows|loaded_thread|writer_lock",
    "sources/test_opencode.py": "every_format|a_process_marks|2x_service|unrecognised_holder",
    "sources/test_copilot.py": "lock|the_pid_decides",
    "reclaim/test_apply.py": "exactly_the_approved|symlink|link_inside|bind_mount|opened_between|an_error",
    "reclaim/test_databases.py": "all_in_its_wal|come_back_to_the_disk|waits_for_the_holder",
    "reclaim/test_archives.py": "plain_tar|comes_into_use|archive_that_fails",
    "reclaim/test_restore.py": "files_modes_and_links|link_on_the_way",
    "service/test_alerts.py": "names_the_file|reaches_the_desktop",
}
_DESCRIPTORS = 256


def runs_again(node, *, whole):
    pattern = SECOND_RUN.get("/".join(node.path.parts[-2:]))
    if pattern is None or node.get_closest_marker("linux_only"):
        return False
    return whole or bool(re.search(pattern, node.name))


@contextmanager
def as_darwin(world, patch):
    """Call it on a new world. It fails the test if reclaimd's own code uses what a Mac does not have."""
    world.platform = "darwin"
    (world.base / "private").mkdir()
    world.tmp_link, world.tmp = world.tmp, world.tmp.rename(world.base / "private/tmp")
    world.tmp_link.symlink_to("private/tmp")
    patch.setattr(sqlite3, "connect", _like_apples(sqlite3.connect))
    patch.delattr(os, "posix_fadvise", raising=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (_DESCRIPTORS, limits[1]))
    try:
        with on_open(_refuse_what_only_linux_has):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def _refuse_what_only_linux_has(path, flags, module):
    if module.startswith("reclaimd.") and (path.startswith("/proc") or flags & getattr(os, "O_PATH", 0)):
        pytest.fail(f"{module} opened {path} in a way that only Linux has")


def _like_apples(connect):
    """Apple's SQLite cannot open a WAL database read-only while its side files are not there."""

    def refusing(database, *arguments, **options):
        if match := re.fullmatch(r"file:(.*)\?mode=ro", str(database)):
            path = unquote(match[1], errors="surrogateescape")
            if not os.path.exists(f"{path}-wal") and _is_wal(path):
                raise sqlite3.OperationalError("unable to open database file")
        return connect(database, *arguments, **options)

    return refusing


def _is_wal(path):
    with open(path, "rb") as file:
        return file.read(19)[18:] == b"\2"
