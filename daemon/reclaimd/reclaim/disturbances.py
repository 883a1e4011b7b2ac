"""Notes which directories an apply's removals changed, so that their projects do not look recently edited."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from reclaimd.host.aside import aside_paths
from reclaimd.host.mounts import check_answering
from reclaimd.host.reader import Disturbance, Reader
from reclaimd.kinds import KINDS
from reclaimd.model import Item
from reclaimd.state.context import Context
from reclaimd.state.history.plans import add_disturbance, disturbances
from reclaimd.state.history.store import transaction


@contextmanager
def noting_disturbances(context: Context, items: Iterable[Item]) -> Iterator[None]:
    """Record the earlier mtime of each directory in a project that the block removes from, or sets a tree aside in.

    If that fails, the project only looks younger. For build output, the receipt records its whole checkout instead.
    """
    in_projects = (item for item in items if item.in_project or KINDS[item.kind].nests)
    targets = [each for item in in_projects if not KINDS[item.kind].as_old_as_root for each in item.targets]
    before = _mtimes({os.path.dirname(path) for each in targets for path in (each.path, next(aside_paths(each)))})
    yield
    if moved := {path: mtime for path, mtime in _mtimes(before).items() if mtime != before[path]}:
        with suppress(OSError, sqlite3.Error), context.state.history() as history, transaction(history):
            earlier = Reader(disturbed=disturbances(history)).directory_time
            for path, mtime in moved.items():
                add_disturbance(history, f"{path}/.", Disturbance(mtime, earlier(path, before[path])))


def _mtimes(directories: Iterable[str]) -> dict[str, float]:
    mtimes = {}
    for directory in directories:
        with suppress(OSError):
            check_answering(directory)
            mtimes[directory] = os.lstat(directory).st_mtime
    return mtimes
