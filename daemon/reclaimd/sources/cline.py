"""Cline. Report only. Git is never run in its checkpoints: their work tree is the user's real project."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular, path_at, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Search, Source, paths_of, root_at
from reclaimd.sources.editors import VARIABLES, extension_roots
from reclaimd.sources.reported import Report

_REMEDY = "delete tasks in Cline's History view (checkpoints go only with the last task)"
_INDEX_BYTES, _CONFIG_BYTES = 32 * 1024 * 1024, 64 * 1024
_WORK_TREE = re.compile(r'^\s*worktree\s*=\s*"?(.*?)"?\s*$', re.MULTILINE)


def _locate(search: Search) -> Iterator[Root]:
    yield from extension_roots(search, "saoudrizwan.claude-dev")
    if not search.configured:
        variable = search.env.path_variable
        data = variable("CLINE_DATA_DIR") or f"{variable('CLINE_DIR') or search.env.home + '/.cline'}/data"
        yield from root_at("sessions", variable("CLINE_SESSION_DATA_DIR") or f"{data}/sessions")


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("cline", reader, _REMEDY)
    for root in paths_of(roots, "extension"):
        projects = _task_projects(f"{root}/state/taskHistory.json")
        for task in report.folders(root, f"{root}/tasks"):
            report.add_session(root, task, projects.get(os.path.basename(task)), "task")
        for checkpoints in report.folders(root, f"{root}/checkpoints"):
            report.add(root, checkpoints, _work_tree(checkpoints) or os.path.basename(checkpoints), "Checkpoints")
    for root in paths_of(roots, "sessions"):
        report.add_sessions(root, root, None, "command-line session")
    return report.findings()


def _task_projects(index: str) -> dict[str | None, str | None]:
    with contextlib.suppress(OSError, ValueError, RecursionError), open_regular(index) as stream:
        if isinstance(tasks := json.loads(stream.read(_INDEX_BYTES)), list):
            return {text_at(task, "id"): path_at(task, "cwdOnTaskInitialization") for task in tasks}
    return {}


def _work_tree(checkpoints: str) -> str | None:
    with contextlib.suppress(OSError), open_regular(f"{checkpoints}/.git/config") as stream:
        if match := _WORK_TREE.search(os.fsdecode(stream.read(_CONFIG_BYTES))):
            return path_at(match[1])
    return None


SOURCE = Source(
    label="Cline",
    programs=("cline",),
    kinds=frozenset({Kind.TRANSCRIPT}),
    locate=_locate,
    discover=_discover,
    variables=(*VARIABLES, "CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
)
