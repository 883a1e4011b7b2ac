"""Gemini CLI."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root
from reclaimd.sources.agents.gemini.projects import PROGRAMS, read_liveness, read_projects
from reclaimd.sources.agents.gemini.retention import PLACES, with_sweep_times
from reclaimd.sources.agents.gemini.sessions import HARNESS, find_sessions
from reclaimd.sources.agents.gemini.turns import read_turns
from reclaimd.sources.base import UUID, Findings, Lister, Search, Source, root_at

_WATCHED_PROJECTS = 4


def _locate(search: Search) -> Iterator[Root]:
    # The variable replaces the home, not `.gemini`. The second store is written under the macOS Seatbelt sandbox.
    home = search.env.path_variable("GEMINI_CLI_HOME") or search.env.home
    for path in search.configured or (f"{home}/.gemini", f"{home}/.cache/.gemini"):
        yield from root_at("store", path)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    folders = {
        f"{root.path}/tmp/{name}": root.path for root in roots for name in lister.names(root.path, f"{root.path}/tmp")
    }
    projects = read_projects([root.path for root in roots], folders)
    found = find_sessions(folders, projects, reader, lister)
    sessions, notes = with_sweep_times(found, roots[0].path, env, reader.mounts)
    leaks = [leak for root in roots for leak in _leaks(root.path, lister)]
    return Findings(items=[*sessions, *leaks, *lister.failures], liveness=partial(read_liveness, projects), notes=notes)


def _leaks(root: str, lister: Lister) -> Iterator[Item]:
    yield from lister.leaks(
        root, f"{root}/tmp/background-processes", re.compile(r"background-\d+\.log"), Kind.LOG, "shell log"
    )
    yield from lister.leaks(
        root, root, re.compile(rf"projects\.json\.{UUID}\.tmp"), Kind.CACHE, "abandoned temporary file"
    )


def _watched(roots: Sequence[Root]) -> list[str]:
    chats = [each for root in roots for each in glob.glob(f"{glob.escape(root.path)}/tmp/*/chats/")]
    with contextlib.suppress(OSError):
        chats.sort(key=os.path.getmtime)
    return [*(f"{root.path}/tmp" for root in roots), *(each.rstrip("/") for each in chats[-_WATCHED_PROJECTS:])]


SOURCE = Source(
    label="Gemini CLI",
    programs=PROGRAMS,
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG, Kind.CACHE}),
    locate=_locate,
    discover=_discover,
    turns=read_turns,
    resume=lambda item: [("gemini", "--resume", f"{item.session}")],
    watched=_watched,
    guests=("antigravity",),
    variables=("GEMINI_CLI_HOME", *PLACES.variables),
    sweep_remedy='Set "general.sessionRetention.enabled" to false in its settings.json.',
)
