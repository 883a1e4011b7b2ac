"""Roo Code. Report only: a task that is missing from its list may still be wanted."""

from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.host.records import path_at, read_document
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Pile, Search, Source, paths_of
from reclaimd.sources.editors import VARIABLES, extension_roots
from reclaimd.sources.extensions import locate_extensions, obsolete_extensions
from reclaimd.sources.reported import Report
from reclaimd.sources.versions import with_versions

_REMEDY = "delete tasks in Roo Code's History view"
_EXTENSION = "rooveterinaryinc.roo-cline"


def _locate(search: Search) -> Iterator[Root]:
    yield from extension_roots(search, _EXTENSION)
    yield from locate_extensions(search, _EXTENSION)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("roo", reader, _REMEDY)
    for root in paths_of(roots, "extension"):
        for task in report.folders(root, f"{root}/tasks"):
            report.add_session(root, task, _workspace(task), "task")
    return with_versions(report.findings(), "roo", obsolete_extensions(roots, reader, _EXTENSION), reader)


def _workspace(task: str) -> str | None:
    try:
        return path_at(read_document(f"{task}/history_item.json"), "workspace")
    except (OSError, ValueError):
        return None


SOURCE = Source(
    label="Roo Code",
    programs=("roo",),
    kinds=frozenset({Kind.TRANSCRIPT, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    variables=VARIABLES,
    piles=(Pile("checkpoints", "Undo history from older releases of Roo Code, with copies of uncommitted files."),),
)
