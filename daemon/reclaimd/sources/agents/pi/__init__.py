"""The pi coding agent."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.agents.pi.sessions import HARNESS, find_sessions, list_transcripts
from reclaimd.sources.agents.pi.transcript import TOOL_OUTPUT
from reclaimd.sources.agents.pi.turns import read_turns
from reclaimd.sources.base import (
    Findings,
    Lister,
    Liveness,
    Pile,
    Search,
    Source,
    essential_root_at,
    paths_of,
    root_at,
    running,
    vanished,
)
from reclaimd.text import expand_home

# It renames its process as it starts.
_PROGRAMS = ("pi", "pi-rpc", "pi-coding-agent/dist/cli.js", "pi-coding-agent/dist/bundle/cli.js")
_AGENT, _MOVED, _TEMP = "agent", "moved sessions", "shared temp"
_PROJECT_FOLDER = re.compile(r"--.*--", re.DOTALL)


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    for path in search.configured or (env.path_variable("PI_CODING_AGENT_DIR") or f"{env.home}/.pi/agent",):
        for agent in essential_root_at(_AGENT, path):
            yield agent
            with suppress(OSError, ValueError):  # `_hidden_folders` accounts for it.
                if (moved := _read_session_dir(agent.path, env)).startswith("/"):
                    yield from root_at(_MOVED, moved, owned=False)
    if search.configured:
        return
    if variable := env.path_variable("PI_CODING_AGENT_SESSION_DIR"):
        yield from (root._replace(owned=False) for root in essential_root_at(_MOVED, variable))
    if any(glob.iglob("pi-bash-*.log", root_dir=env.temp_dir)):
        yield from root_at(_TEMP, env.temp_dir, owned=False)


def _read_session_dir(agent: str, env: Environment) -> str:
    """Return the `sessionDir` setting, which may be empty or relative. Raises OSError or ValueError."""
    if is_absent(path := f"{agent}/settings.json"):
        return ""
    return expand_home(text_at(read_document(os.path.realpath(path)), "sessionDir") or "", env.home)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    folders = {path: path for path in paths_of(roots, _MOVED)}  # These have no folder per project.
    for agent in paths_of(roots, _AGENT):
        projects = lister.matching(agent, f"{agent}/sessions", _PROJECT_FOLDER.fullmatch, Kind.TRANSCRIPT)
        folders |= dict.fromkeys(projects, agent)
    records = list_transcripts(folders, reader, lister)
    hidden = [*(item.path for item in lister.failures), *_hidden_folders(roots, env)]
    outputs = [
        output
        for temp in paths_of(roots, _TEMP)
        for output in lister.leaks(temp, temp, TOOL_OUTPUT, Kind.LOG, "tool output", uid=env.uid)
    ]
    return Findings(items=[*find_sessions(records, outputs, hidden, reader), *lister.failures], liveness=_liveness)


def _hidden_folders(roots: Sequence[Root], env: Environment) -> Iterator[str]:
    """Yield the places that may hold sessions, or say where they are, and that this look does not see."""
    agents, moved = paths_of(roots, _AGENT), paths_of(roots, _MOVED)
    yield from filter(None, [vanished([*agents, *moved])])
    for agent in agents:
        try:
            setting = _read_session_dir(agent, env)
            if setting and not setting.startswith("/"):
                yield f"each project's {setting}"
            elif setting and not (resolve(setting) in moved and os.path.isdir(setting)):
                yield setting
        except (OSError, ValueError):
            yield f"{agent}/settings.json"


def _liveness(table: ProcessTable) -> Liveness:
    """Keep everything while pi runs.

    pi takes no lock, holds no file and hides its arguments, and one process can open any project's session.
    """
    reasons = (f"{each} gives no sign of which session it is using" for each in table.programs(*_PROGRAMS))
    veto = next(map(running, reasons), None)
    return lambda _item: veto


SOURCE = Source(
    label="pi",
    programs=_PROGRAMS,
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG}),
    locate=_locate,
    discover=_discover,
    turns=read_turns,
    resume=lambda item: [("pi", "--session", item.path)],
    watched=lambda roots: [*(f"{agent}/sessions" for agent in paths_of(roots, _AGENT)), *paths_of(roots, _MOVED)],
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    session_variables=("PI_SESSION_ID",),
    piles=(
        Pile("npm", "Packages that were installed for pi from npm."),
        Pile("git", "Packages that were installed for pi from git."),
        Pile("bin", "Search programs that pi has downloaded."),
    ),
)
