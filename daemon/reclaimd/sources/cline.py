"""Cline. Report only. Git is never run in its checkpoints: their work tree is the user's real project."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular, path_at, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item, Root
from reclaimd.sources.advice import shell_command
from reclaimd.sources.base import Findings, Search, Source, paths_of, root_at
from reclaimd.sources.editors import VARIABLES, extension_roots
from reclaimd.sources.extensions import locate_extensions, obsolete_extensions
from reclaimd.sources.reported import Report
from reclaimd.sources.versions import with_versions
from reclaimd.text import plain

_REMEDY = "delete tasks in Cline's History view (checkpoints go only with the last task)"
_EXTENSION = "saoudrizwan.claude-dev"
_INDEX_BYTES, _CONFIG_BYTES = 32 * 1024 * 1024, 64 * 1024
_WORK_TREE = re.compile(r"^\s*worktree\s*=\s*(.*?)\s*$", re.MULTILINE)


def _locate(search: Search) -> Iterator[Root]:
    yield from extension_roots(search, _EXTENSION)
    yield from locate_extensions(search, _EXTENSION)
    if not search.configured:
        variable = search.env.path_variable
        data = variable("CLINE_DATA_DIR") or f"{variable('CLINE_DIR') or search.env.home + '/.cline'}/data"
        yield from root_at("sessions", variable("CLINE_SESSION_DATA_DIR") or f"{data}/sessions")


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("cline", reader, _REMEDY)
    abandoned = set()
    for root in paths_of(roots, "extension"):
        projects = _task_projects(f"{root}/state/taskHistory.json")
        tasks = report.folders(root, f"{root}/tasks")
        for task in tasks:
            report.add_session(root, task, (projects or {}).get(os.path.basename(task)), "task")
        # Without the index, or with a task of an unknown workspace, any checkpoints may still have a task.
        certain = not tasks if projects is None else None not in projects.values()
        in_use = {name for each in (projects or {}).values() if each for name in (each, _hash_of(each))}
        for checkpoints in report.folders(root, f"{root}/checkpoints"):
            name, workspace = os.path.basename(checkpoints), _work_tree(checkpoints)
            report.add(root, checkpoints, workspace or name, "Checkpoints")
            if certain and in_use.isdisjoint({name, workspace}):
                abandoned.add(checkpoints)
    for root in paths_of(roots, "sessions"):
        report.add_sessions(root, root, None, "command-line session")
    findings = report.findings(partial(_advise_on_checkpoints, abandoned, env))
    return with_versions(findings, "cline", obsolete_extensions(roots, reader, _EXTENSION), reader)


def _advise_on_checkpoints(abandoned: set[str], env: Environment, item: Item) -> Advice | None:
    """Explain checkpoints that have no task left, since Cline's History view cannot delete those."""
    paths = [target.path for target in item.targets]
    if not abandoned.issuperset(paths):
        return None
    what = f"Cline's undo history for {plain(item.project or 'an unknown workspace')}, which has no task left."
    if _is_there(item.project, env):
        step = "Cline starts a new one when it needs one. Close the editor, then remove it:"
        command = shell_command("rm", "-rf", *paths)
    else:
        step = "The workspace was not found, so this may be its last copy. If you do not need it, delete this folder."
        command = None
    return Advice(item.harness, item.path, item.size_bytes, f"{what} {step}", command, item.id)


def _is_there(workspace: str | None, env: Environment) -> bool:
    with contextlib.suppress(OSError):  # Such as a mount that does not answer.
        return workspace is not None and may_visit(workspace, env) and os.path.isdir(resolve(workspace))
    return False


def _task_projects(index: str) -> dict[str | None, str | None] | None:
    """Read each task's workspace by its id. Return None if the index cannot be read."""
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


SOURCE = Source(
    label="Cline",
    programs=("cline",),
    kinds=frozenset({Kind.TRANSCRIPT, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    variables=(*VARIABLES, "CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
)
