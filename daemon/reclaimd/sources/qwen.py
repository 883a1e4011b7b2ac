"""Qwen Code. Report only: newer releases add side files and locks that a deletion would have to know."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.host.records import head_lines, open_regular, parse_record, path_at
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Search, Source, root_at
from reclaimd.sources.reported import Report

_REMEDY = "use /delete in Qwen Code"


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    default = (env.path_variable("QWEN_HOME") or f"{env.home}/.qwen", env.path_variable("QWEN_RUNTIME_DIR"))
    for path in search.configured or filter(None, default):
        yield from root_at("store", path)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("qwen", reader, _REMEDY)
    for _role, root, _owned in roots:
        for folder in report.folders(root, f"{root}/projects"):
            chats = report.children(root, f"{folder}/chats")
            workspace = _project(chats) or os.path.basename(folder)
            for path in (*chats, *report.children(root, f"{folder}/subagents")):
                report.add_session(root, path, workspace, "session")
        for log in report.children(root, f"{root}/debug"):
            if log.endswith(".txt"):
                report.add(root, log, None, "Debug logs", Kind.LOG)
    return report.findings()


def _project(chats: Iterable[str]) -> str | None:
    """The folder's name loses every character but letters and digits, so a transcript is asked."""
    for chat in chats:
        with contextlib.suppress(OSError), open_regular(chat) as stream:
            if project := path_at(parse_record(next(head_lines(stream), b"")), "cwd"):
                return project
    return None


SOURCE = Source(
    label="Qwen Code",
    programs=("qwen",),
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG}),
    locate=_locate,
    discover=_discover,
    variables=("QWEN_HOME", "QWEN_RUNTIME_DIR"),
)
