"""Qwen Code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root, item_id
from reclaimd.sources.agents.qwen.keeps import keep_values, read_keeps
from reclaimd.sources.agents.qwen.listing import add_undo_copies, list_sessions
from reclaimd.sources.agents.qwen.liveness import PROGRAMS, read_liveness
from reclaimd.sources.agents.qwen.retention import PLACES, with_sweep_times
from reclaimd.sources.agents.qwen.sessions import HARNESS, find_sessions
from reclaimd.sources.agents.qwen.transcript import TOOL_OUTPUT
from reclaimd.sources.agents.qwen.turns import read_turns
from reclaimd.sources.base import (
    UUID,
    Findings,
    Lister,
    Pile,
    Search,
    Source,
    belonging_to,
    loose,
    present,
    root_at,
    vanished,
)

_PROJECT_HASH = re.compile(r"[0-9a-f]{64}")
_RELEASED_LOGS_ID = item_id(HARNESS, "Debug logs", "")  # The first release made one item of them all.
_DEBUG_LOG = re.compile(rf"({UUID})\.txt")


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    default = (env.path_variable("QWEN_HOME") or f"{env.home}/.qwen", env.path_variable("QWEN_RUNTIME_DIR"))
    for path in search.configured or filter(None, default):
        yield from root_at("store", path)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    stores, lister = [root.path for root in roots], Lister(HARNESS, reader)
    listed = list_sessions(stores, reader, lister)
    hidden = next((item.path for item in lister.failures), vanished(stores))
    add_undo_copies(listed, stores, reader, lister)
    temps = {
        folder: root
        for root in stores
        for folder in lister.matching(root, f"{root}/tmp", _PROJECT_HASH.fullmatch, Kind.LOG)
    }
    outputs = [
        output
        for folder, root in temps.items()
        for output in lister.leaks(root, folder, TOOL_OUTPUT, Kind.LOG, "tool output", shown_in=f"{root}/tmp")
    ]
    found = find_sessions(listed, outputs, read_keeps(roots), hidden, reader)
    items, notes = with_sweep_times(found, stores[0], env, reader.mounts)
    sessions = {item.session: item for item in items if item.kind is Kind.TRANSCRIPT}
    logs = [log for root in stores for log in _debug_logs(root, sessions, reader, lister)]
    runtime_files = {
        session: side.path
        for session, files in listed.items()
        for side in files.sides
        if side.path.endswith(".runtime.json")
    }
    liveness = partial(read_liveness, stores, runtime_files, env.host)
    return Findings(items=[*items, *logs, *lister.failures], liveness=liveness, notes=notes)


def _debug_logs(root: str, sessions: Mapping[str | None, Item], reader: Reader, lister: Lister) -> Iterator[Item]:
    for match in filter(None, map(_DEBUG_LOG.fullmatch, lister.names(root, f"{root}/debug", Kind.LOG))):
        for log in present(reader.file(root, f"{root}/debug/{match[0]}")):
            item = belonging_to(sessions.get(match[1]), loose(HARNESS, Kind.LOG, log, "debug log", session=match[1]))
            yield item._replace(pinned_as=(_RELEASED_LOGS_ID,))


SOURCE = Source(
    label="Qwen Code",
    programs=PROGRAMS,
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG}),
    locate=_locate,
    discover=_discover,
    keeps=keep_values,
    turns=read_turns,
    resume=lambda item: [] if item.archived else [("qwen", "--resume", f"{item.session}")],
    root_variable="QWEN_RUNTIME_DIR",
    watched=lambda roots: [f"{root.path}/projects" for root in roots],
    variables=("QWEN_HOME", "QWEN_RUNTIME_DIR", *PLACES.variables),
    session_variables=("QWEN_CODE_SESSION_ID",),
    sweep_remedy='Set "general.cleanupPeriodDays" to a large number in its settings.json.',
    swept_parts="the undo copies and subagents",
    piles=(
        Pile("extensions", "Qwen Code's installed extensions."),
        Pile("file-history", "Undo copies of sessions that were not found. Qwen Code removes them after 30 days."),
    ),
    runaways=(Pile("debug/*.txt", "One of Qwen Code's debug logs."),),
)
