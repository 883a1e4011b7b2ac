"""GitHub Copilot CLI."""

import glob
import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root
from reclaimd.sources.agents.copilot.advice import advise_on_files
from reclaimd.sources.agents.copilot.liveness import PROGRAMS, read_liveness
from reclaimd.sources.agents.copilot.outputs import TOOL_OUTPUT, attach_outputs
from reclaimd.sources.agents.copilot.sessions import HARNESS, find_sessions
from reclaimd.sources.agents.copilot.turns import read_turns
from reclaimd.sources.agents.copilot.versions import find_versions, locate_packages
from reclaimd.sources.base import (
    Findings,
    Lister,
    Pile,
    Search,
    Source,
    as_scratch,
    essential_root_at,
    paths_of,
    root_at,
    vanished,
)
from reclaimd.sources.piles.versions import with_versions

_LOG = re.compile(r"(process-\d+-\d+|(session-)?[0-9a-f-]{36})\.log")


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    if search.configured:
        for path in search.configured:
            yield from essential_root_at("home", path)
        yield from locate_packages(search)
        return
    yield from essential_root_at("home", env.path_variable("COPILOT_HOME") or f"{env.home}/.copilot")
    caches = f"{env.home}/Library/Caches" if env.is_macos else env.cache_home
    yield from root_at("cache", env.path_variable("COPILOT_CACHE_HOME") or f"{caches}/copilot")
    yield from locate_packages(search)
    if glob.glob(f"{glob.escape(env.temp_dir)}/*-copilot-tool-output-*"):
        yield from root_at("shared temp", env.temp_dir, owned=False)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    sessions: list[Item] = []
    outputs: list[Item] = []
    homes = paths_of(roots, "home")
    for home in homes:
        sessions += find_sessions(home, reader, lister)
    hidden = next((item.path for item in lister.failures), vanished(homes))
    logs = [log for home in homes for log in lister.leaks(home, f"{home}/logs", _LOG, Kind.LOG, "process log")]
    for temp in paths_of(roots, "shared temp"):
        outputs += lister.leaks(temp, temp, TOOL_OUTPUT, Kind.CACHE, "stranded tool output", uid=env.uid)
    attached = attach_outputs(sessions, outputs, reader, hidden)
    shared = {output for session in attached for output in session.outputs}  # These go only with their sessions.
    attached = [as_scratch(item) if item.group and item.id not in shared else item for item in attached]
    items = [*attached, *logs, *lister.failures]
    liveness, advice = partial(read_liveness, homes, env.home), partial(advise_on_files, sessions)
    versions = find_versions(roots, reader, env.platform, SOURCE.programs)
    return with_versions(Findings(items=items, liveness=liveness, advice=advice), HARNESS, versions, reader)


SOURCE = Source(
    label="Copilot CLI",
    programs=PROGRAMS,
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG, Kind.CACHE, Kind.DATABASE, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    turns=read_turns,
    resume=lambda item: [("copilot", f"--resume={item.session}")],
    root_variable="COPILOT_HOME",
    watched=lambda roots: [f"{home}/session-state" for home in paths_of(roots, "home")],
    variables=("COPILOT_HOME", "COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME"),
    session_variables=("COPILOT_AGENT_SESSION_ID", "COPILOT_SESSION_ID"),
    rows_only_index=True,
    piles=(
        Pile("pkg", "Parts of Copilot CLI's own program that are no whole version, such as downloads."),
        Pile("session-store.db*", "Copilot CLI's search index. Deleting sessions with reclaimd makes it smaller."),
        Pile("installed-plugins", "Copilot CLI's installed plugins."),
    ),
    runaways=(Pile("logs/*.log", "One of Copilot CLI's logs."),),
)
