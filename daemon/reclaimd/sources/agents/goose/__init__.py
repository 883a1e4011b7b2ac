"""Goose, the command line and the desktop app."""

import os
from collections.abc import Hashable, Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.agents.goose.placement import GoosePlacement
from reclaimd.sources.agents.goose.sessions import DATABASE_NAME, find_sessions, named_sessions, read_legacy, read_turns
from reclaimd.sources.base import (
    Agent,
    Conversations,
    Findings,
    Layout,
    Leak,
    Liveness,
    Pile,
    Search,
    Source,
    paths_of,
    root_at,
    running,
    uninspectable,
)
from reclaimd.sources.kit.databases import read_keeps

_PROGRAMS = ("goose", "goosed")
_LOGS = tuple(
    Leak(role, folder, name, Kind.LOG, group, shown_in="logs")
    for role in ("data", "state")
    for folder, name, group in (
        ("logs", r"llm_request\.[\w-]+\.jsonl", "model request log"),
        ("logs/(cli|server)", r".+\.log", "log"),
        (r"logs/(cli|server)/(\d{4}-\d\d-\d\d)", r".+\.log", "log"),
    )
)


def _locate(search: Search) -> Iterator[Root]:
    """Find Goose's roots. A configured root is a data directory, or what GOOSE_PATH_ROOT would name."""
    env = search.env
    if moved := search.configured or list(filter(None, [env.path_variable("GOOSE_PATH_ROOT")])):
        for path in moved:
            if search.configured and not os.path.isdir(f"{path}/data"):
                yield from root_at("data", path)
            else:
                yield from (*root_at("data", f"{path}/data"), *root_at("state", f"{path}/state"))
        return
    yield from root_at("data", f"{env.data_home}/goose")
    yield from root_at("state", f"{env.state_home}/goose")
    if env.is_macos:
        yield from root_at("data", f"{env.home}/Library/Application Support/Block/goose")


def _discover(roots: Sequence[Root], reader: Reader, _env: Environment) -> Findings:
    found = (find_sessions(root, reader) for root in paths_of(roots, "data"))
    return Findings(read=read_legacy, liveness=_read_liveness).plus(found)


def _read_keeps(roots: Sequence[Root], reader: Reader) -> Iterator[Hashable]:
    for root in paths_of(roots, "data"):
        yield from read_keeps(root, f"{root}/sessions/{DATABASE_NAME}", reader, named_sessions)


def _read_liveness(table: ProcessTable) -> Liveness:
    """Keep every session while Goose has its database open. It does not show which one it is using."""
    processes = table.programs(*_PROGRAMS)
    unknown = uninspectable(processes)

    def liveness(item: Item) -> Verdict | None:
        if item.session is None:
            return None
        database = f"{os.path.dirname(item.path)}/{DATABASE_NAME}"
        if holder := table.holder(database):
            return running(f"{holder} has Goose's database open, and may be using any session")
        if processes and item.targets[-1].shape is Shape.FILE and not os.path.lexists(database):
            return running(f"{processes[0]} is running, and may be using any session")
        return unknown

    return liveness


def _resume(item: Item) -> list[tuple[str, ...]]:
    """Return the command that resumes a session. Goose resumes only what is in its database."""
    in_database = item.targets[-1].shape is Shape.ROWS
    return [("goose", "session", "--resume", "--session-id", f"{item.session}")] if in_database else []


SOURCE = Source(
    label="Goose",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG, Kind.DATABASE}),
    locate=_locate,
    discover=_discover,
    leaks=_LOGS,
    agent=Agent(
        programs=_PROGRAMS,
        variables=("GOOSE_PATH_ROOT", "XDG_DATA_HOME", "XDG_STATE_HOME"),
        session_variables=("AGENT_SESSION_ID",),
    ),
    layout=Layout(
        watched=lambda roots: (f"{root}/sessions" for root in paths_of(roots, "data")),
        runaways=tuple(Pile(pattern, "One of Goose's logs.") for pattern in ("logs/*/*.log", "logs/*/*/*.log")),
    ),
    conversations=Conversations(keeps=_read_keeps, turns=read_turns, resume=_resume, placement=GoosePlacement),
)
