"""Which OpenCode sessions are in use. 2.x marks the busy ones; otherwise there is only where a process runs."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from reclaimd.host.database import Patience, connect
from reclaimd.host.gitfiles import place_in_repository
from reclaimd.host.mounts import read_mounts
from reclaimd.host.processes import Process, ProcessTable
from reclaimd.kinds import CONVERSATIONS
from reclaimd.model import Item, Verdict, is_within
from reclaimd.sources.agents.opencode.store import GLOBAL, Copy, Format, Program, Store
from reclaimd.sources.agents.opencode.tables import busy_sessions
from reclaimd.sources.base import Liveness, running, uninspectable, unreadable

_SERVERS = ("serve", "web", "acp")


def read_liveness(program: Program, stores: Sequence[Store], patience: Patience, table: ProcessTable) -> Liveness:
    processes = table.programs(*program.executables)
    unknown = uninspectable(processes)
    strangers = _unrecognised_holders(stores, table, processes)
    # The service of 2.x outlives its clients, and where it was started says nothing.
    processes = [process for process in processes if "--service" not in process.arguments]
    mains = {each.pid: place_in_repository(each.directory or "", read_mounts()) or "" for each in processes}
    busy: set[str] = set()
    for path in (path for store in stores for path in store.marking_busy):
        try:
            with patience.attempt(path) as wait, closing(connect(path, wait=wait)) as connection:
                busy |= busy_sessions(connection)
        except sqlite3.Error as error:
            unknown = unreadable(path, error)

    def liveness(item: Item) -> Verdict | None:
        if item.kind not in CONVERSATIONS or item.session is None:
            return None
        if unknown:
            return unknown
        if item.session in busy:
            return running(f"{program.label} marks it as busy")
        for store in stores if processes or strangers else ():
            if item.session in store.facts:
                copies = store.copies.get(item.session, ())
                for process in strangers.get(store.root, ()):
                    if not _shows_when_busy(copies, process, store):
                        return running(f"{process} has {program.label}'s database open, and may be using any session")
                for process in processes:
                    if use := _use(process, mains[process.pid], item, copies, store):
                        return running(f"{process} {use}")
        return None

    return liveness


def _unrecognised_holders(
    stores: Sequence[Store], table: ProcessTable, recognised: Sequence[Process]
) -> dict[str, list[Process]]:
    """List by store the other programs that have a database open. The desktop app's server has no name of its own."""
    known = {process.pid for process in recognised}
    holders = defaultdict(list)
    for store in stores:
        for process in table.processes:
            if process.pid not in known and _has_database_open(process, store) and not process.is_program("reclaimd"):
                holders[store.root].append(process)
    return holders


def _has_database_open(process: Process, store: Store) -> bool:
    return any(path in process.open_paths for path in store.databases)


def _shows_when_busy(copies: Sequence[Copy], process: Process, store: Store) -> bool:
    """Whether the process could use only the 2.x copy of the session, which is marked while it is busy."""
    formats = {copy.format for copy in copies}
    # 1.x may still use the copy that an upgrade left, but then it has the database open.
    may_be_v1 = Format.V1 in formats and _has_database_open(process, store)
    return Format.V2 in formats and Format.JSON not in formats and not may_be_v1


def _use(process: Process, main: str, item: Item, copies: Sequence[Copy], store: Store) -> str | None:
    """Say how a process may be using a session. `main` is where it runs, as a place in the main checkout."""
    if any(argument.rpartition("=")[2] == item.session for argument in process.arguments):
        return "was started on it"
    if not {*_SERVERS, *store.program.servers}.isdisjoint(process.arguments[1:]):
        is_silent = not _shows_when_busy(copies, process, store)
        return "serves every project, and gives no sign of which sessions it is using" if is_silent else None
    keys = {copy.project for copy in copies}
    here, in_repository = process.directory or "", bool(keys - {GLOBAL})
    # Clones of one repository share a project, and each lists the sessions of all.
    own = (each for each in store.projects if each.id in keys and each.is_repository)
    clones = (path for project in own for path in (project.worktree, *project.sandboxes))
    places = list(filter(None, (item.project, item.main_project, *item.directories, *clones)))
    # A linked worktree belongs to its main checkout's project.
    if here in places or (in_repository and any(is_within(each, place) for each in (here, main) for place in places)):
        return "is running in its project"
    return None
