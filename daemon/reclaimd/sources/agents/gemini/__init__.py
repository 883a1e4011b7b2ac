"""Gemini CLI."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.agents.gemini.fallbacks import refiled
from reclaimd.sources.agents.gemini.projects import PROGRAMS, read_liveness, read_projects
from reclaimd.sources.agents.gemini.retention import PLACES, sweep_times
from reclaimd.sources.agents.gemini.sessions import list_chats, list_side_files, whole_sessions
from reclaimd.sources.agents.gemini.turns import read_turns
from reclaimd.sources.base import UUID, Agent, Conversations, Findings, Layout, Leak, Lister, Search, Source, root_at

_WATCHED_PROJECTS = 4


def _locate(search: Search) -> Iterator[Root]:
    # The variable replaces the home, not `.gemini`. The second store is written under the macOS Seatbelt sandbox.
    home = search.env.path_variable("GEMINI_CLI_HOME") or search.env.home
    for path in search.configured or (f"{home}/.gemini", f"{home}/.cache/.gemini"):
        yield from root_at("store", path)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    stores, lister = [root.path for root in roots], Lister("gemini", reader)
    folders = {f"{root}/tmp/{name}": root for root in stores for name in lister.names(root, f"{root}/tmp")}
    projects = read_projects(stores, folders)
    found = [(folder, each) for folder, root in folders.items() for each in list_chats(root, folder, reader, lister)]
    hidden = lister.hidden(())
    found += [(folder, each) for folder, root in folders.items() for each in list_side_files(root, folder, lister)]
    found = found if hidden else refiled(found, folders, reader)  # While any session is hidden, all orphans stay.
    sessions = whole_sessions(each._replace(project=projects.get(folder, each.project)) for folder, each in found)
    updated = {each.id: each.last_activity for each in sessions if each.last_activity}
    return Findings(
        sessions=sessions,
        hidden=hidden,
        review=partial(sweep_times, updated, stores[0], env, reader.mounts),
        items=lister.failures,
        liveness=partial(read_liveness, projects),
    )


def _watched(roots: Sequence[Root]) -> list[str]:
    chats = [each for root in roots for each in glob.glob(f"{glob.escape(root.path)}/tmp/*/chats/")]
    with contextlib.suppress(OSError):
        chats.sort(key=os.path.getmtime)
    return [*(f"{root.path}/tmp" for root in roots), *(each.rstrip("/") for each in chats[-_WATCHED_PROJECTS:])]


SOURCE = Source(
    label="Gemini CLI",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG, Kind.CACHE}),
    locate=_locate,
    discover=_discover,
    leaks=(
        Leak("store", "tmp/background-processes", r"background-\d+\.log", Kind.LOG, "shell log"),
        Leak("store", "", rf"projects\.json\.{UUID}\.tmp", Kind.CACHE, "abandoned temporary file"),
    ),
    agent=Agent(
        programs=PROGRAMS,
        variables=("GEMINI_CLI_HOME", *PLACES.variables),
        markers=("GEMINI_CLI",),
        sandbox_variables=("SANDBOX",),
    ),
    layout=Layout(watched=_watched, guests=("antigravity",)),
    conversations=Conversations(
        turns=read_turns,
        resume=lambda item: [("gemini", "--resume", f"{item.session}")],
        sweep_remedy='Set "general.sessionRetention.enabled" to false in its settings.json.',
    ),
)
