"""Cline's command line. Its editor extension is a report-only row under the same name."""

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root, Verdict
from reclaimd.sources.agents.cline.records import ClinePlacement, kept_sessions, read_manifest
from reclaimd.sources.agents.cline.sessions import find_sessions, last_directory, read_turns
from reclaimd.sources.agents.cline.stores import (
    DATA,
    HARNESS,
    VARIABLES,
    Store,
    locate_configured,
    locate_usual,
    stores_of,
)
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
    running,
    uninspectable,
)
from reclaimd.sources.kit.databases import read_keeps
from reclaimd.sources.piles.harnesses import ROWS, SOURCES
from reclaimd.sources.piles.interpreter import locate_row, with_row

_ROW, _EXTENSION = ROWS[HARNESS], SOURCES[HARNESS]


def _locate(search: Search) -> Iterator[Root]:
    """Find the roots of the command line and of the extension.

    A configured root that is not the command line's is taken for the extension's.
    """
    if not search.configured:
        yield from (*locate_usual(search), *locate_row(_ROW, search))
    for path in search.configured:
        yield from locate_configured(path) or locate_row(_ROW, replace(search, configured=[path]))


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    stores = stores_of(roots)
    findings = Findings(read=read_manifest, describe=last_directory, liveness=partial(_read_liveness, stores))
    return with_row(findings.plus(find_sessions(store, reader) for store in stores), _ROW, roots, reader, env)


def _read_keeps(roots: Sequence[Root], reader: Reader) -> Iterator[Hashable]:
    for database in filter(None, (store.database for store in stores_of(roots))):
        yield from read_keeps(*database, reader, kept_sessions)


def _read_liveness(stores: Sequence[Store], table: ProcessTable) -> Liveness:
    """Keep every session while Cline runs. A row's pid and status do not say whether its session is open."""
    processes = table.programs(*_ROW.programs)
    users = [*processes, *filter(None, (table.holder(store.database.path) for store in stores if store.database))]
    veto: Verdict | None = uninspectable(processes)
    if users and not veto:
        veto = running(f"{users[0]} may be using any of Cline's sessions; quit Cline, then run `cline hub stop`")
    return lambda item: veto if item.session else None


def _watched(roots: Sequence[Root]) -> list[str]:
    """Return the directories of sessions that have a database. The extension alone makes a data directory too."""
    return [store.sessions.path for store in stores_of(roots) if store.database and os.path.exists(store.database.path)]


SOURCE = Source(
    label=_ROW.label,
    kinds=_EXTENSION.kinds | {Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG, Kind.DATABASE},
    locate=_locate,
    discover=_discover,
    leaks=(Leak(DATA, "logs", r".+\.log|hooks\.jsonl", Kind.LOG, "log"),),
    agent=Agent(
        programs=_ROW.programs,
        variables=(*_EXTENSION.agent.variables, *VARIABLES),
        markers=("CLINE_CONNECTOR_CLI_LAUNCH", "CLINE_ACTIVE"),
    ),
    layout=Layout(
        watched=_watched,
        piles=(
            *_EXTENSION.layout.piles,
            Pile(
                "db",
                "Cline's databases: schedules, tasks, a search index and a week of events. Cline trims the last two "
                "itself. Never delete them.",
            ),
            Pile(
                "workspaces", "Files from Cline's chats that have no project. They may be the only copy of that work."
            ),
            Pile("checkpoint-scratch", "Git indexes that Cline uses for checkpoints. It removes old ones itself."),
        ),
        runaways=tuple(Pile(pattern, "One of Cline's logs.") for pattern in ("logs/*.log", "logs/hooks.jsonl")),
    ),
    conversations=Conversations(
        keeps=_read_keeps,
        turns=read_turns,
        resume=lambda item: [("cline", "--id", f"{item.session}")],
        root_variable="CLINE_DATA_DIR",
        placement=ClinePlacement,
    ),
)
