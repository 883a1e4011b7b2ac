"""Roo Code. Report only: a task that is missing from its list may still be wanted."""

from collections.abc import Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.host.records import path_at, read_document
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Source
from reclaimd.sources.editors import VARIABLES, extension_roots
from reclaimd.sources.reported import Report

_REMEDY = "delete tasks in Roo Code's History view"


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("roo", reader, _REMEDY)
    for _role, root, _owned in roots:
        for task in report.folders(root, f"{root}/tasks"):
            report.add_session(root, task, _workspace(task), "task")
    return report.findings()


def _workspace(task: str) -> str | None:
    try:
        return path_at(read_document(f"{task}/history_item.json"), "workspace")
    except (OSError, ValueError):
        return None


SOURCE = Source(
    label="Roo Code",
    programs=("roo",),
    kinds=frozenset({Kind.TRANSCRIPT}),
    locate=lambda search: extension_roots(search, "rooveterinaryinc.roo-cline"),
    discover=_discover,
    variables=VARIABLES,
)
