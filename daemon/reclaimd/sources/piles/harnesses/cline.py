"""Cline's tasks and checkpoints. Git is never run in a checkpoint: its work tree is the user's real project."""

import contextlib
import json
import os
import re
from functools import reduce

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.mounts import resolve
from reclaimd.host.records import open_regular, path_at, text_at
from reclaimd.model import Advice, Item, Target
from reclaimd.sources.kit.advice import shell_command
from reclaimd.sources.piles.look import Look
from reclaimd.text import plain

_INDEX_BYTES, _CONFIG_BYTES = 32 * 1024 * 1024, 64 * 1024
_WORK_TREE = re.compile(r"^\s*worktree\s*=\s*(.*?)\s*$", re.MULTILINE)


def task_workspace(look: Look, root: str, task: str) -> str | None:
    return (look.once(_task_projects, root) or {}).get(os.path.basename(task))


def checkpoints_workspace(_look: Look, _root: str, checkpoints: str) -> str:
    return _work_tree(checkpoints) or os.path.basename(checkpoints)


def advise_on_checkpoints(item: Item, look: Look) -> Advice | None:
    """Explain checkpoints that have no task left, since Cline's History view cannot delete those."""
    if any(_may_have_a_task(target, item.project, look) for target in item.targets):
        return None
    what = f"Cline's undo history for {plain(item.project or 'an unknown workspace')}, which has no task left."
    if _is_there(item.project, look.env):
        step = "Cline starts a new one when it needs one. Close the editor, then remove it:"
        command = shell_command("rm", "-rf", *(target.path for target in item.targets))
    else:
        step = "The workspace was not found, so this may be its last copy. If you do not need it, delete this folder."
        command = None
    return Advice(item.harness, item.path, item.size_bytes, f"{what} {step}", command, item.id, deletes=bool(command))


def _may_have_a_task(checkpoints: Target, workspace: str | None, look: Look) -> bool:
    """Say whether checkpoints may belong to a task.

    Without the index, or with a task of an unknown workspace, any checkpoints may still have a task.
    """
    projects = look.once(_task_projects, checkpoints.root)
    if projects is None:
        return bool(look.matching(checkpoints.root, checkpoints.root, "tasks/*/") or look.lister.failures)
    name = os.path.basename(checkpoints.path)
    return any(each is None or each == workspace or _hash_of(each) == name for each in projects.values())


def _is_there(workspace: str | None, env: Environment) -> bool:
    """Say whether a workspace exists and has files. An empty one may be a disk that is not mounted."""
    with contextlib.suppress(OSError):  # Such as a mount that does not answer.
        return workspace is not None and may_visit(workspace, env) and bool(os.listdir(resolve(workspace)))
    return False


def _task_projects(root: str) -> dict[str | None, str | None] | None:
    """Read each task's workspace by its id. Return None if the index cannot be read."""
    index = f"{root}/state/taskHistory.json"
    with contextlib.suppress(OSError, ValueError, RecursionError), open_regular(index) as stream:
        if isinstance(tasks := json.loads(stream.read(_INDEX_BYTES)), list):
            return {text_at(task, "id"): path_at(task, "cwdOnTaskInitialization") for task in tasks}
    return None


def _hash_of(workspace: str) -> str:
    """Return the name that Cline gives to a workspace's checkpoints."""
    units = memoryview(workspace.encode("utf-16", errors="surrogatepass")).cast("H")[1:]
    return str(reduce(lambda value, unit: (value * 31 + unit) % 2**32, units, 0))


def _work_tree(checkpoints: str) -> str | None:
    with contextlib.suppress(OSError), open_regular(f"{checkpoints}/.git/config") as stream:
        if match := _WORK_TREE.search(os.fsdecode(stream.read(_CONFIG_BYTES))):
            # Git quotes a value that needs it, and escapes quotes and backslashes.
            return path_at(re.sub(r'\\(["\\])|"', r"\1", match[1]))
    return None
