"""GitHub Copilot CLI."""

import glob
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.agents.copilot.advice import review_working_files
from reclaimd.sources.agents.copilot.liveness import PROGRAMS, read_liveness
from reclaimd.sources.agents.copilot.outputs import OUTPUTS, TEMP, earliest_output
from reclaimd.sources.agents.copilot.records import read_record, read_turns
from reclaimd.sources.agents.copilot.sessions import HARNESS, find_sessions, read_sidebars
from reclaimd.sources.agents.copilot.versions import find_versions, locate_packages
from reclaimd.sources.base import (
    Agent,
    Conversations,
    Findings,
    Layout,
    Leak,
    Lister,
    Pile,
    Search,
    Source,
    essential_root_at,
    paths_of,
    root_at,
)
from reclaimd.sources.piles.versions import with_versions


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    paths = search.configured or [env.path_variable("COPILOT_HOME") or f"{env.home}/.copilot"]
    for path in paths:
        yield from essential_root_at("home", path)
    if search.configured:
        yield from locate_packages(search)
        return
    caches = f"{env.home}/Library/Caches" if env.is_macos else env.cache_home
    yield from root_at("cache", env.path_variable("COPILOT_CACHE_HOME") or f"{caches}/copilot")
    yield from locate_packages(search)
    if glob.glob(f"{glob.escape(env.temp_dir)}/*-copilot-tool-output-*"):
        yield from root_at(TEMP, env.temp_dir, owned=False)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister, homes = Lister(HARNESS, reader), paths_of(roots, "home")
    since = earliest_output(paths_of(roots, TEMP), Lister(HARNESS, reader))
    sidebars = read_sidebars(roots, reader)
    found = [find_sessions(home, reader, lister, sidebars, reads=str(since)) for home in homes]
    findings = Findings(
        read=partial(read_record, since, whole_since=reader.whole_since),
        hidden=lister.hidden(homes),
        review=lambda sessions, _unread: review_working_files(sessions, reader),
        items=lister.failures,
        liveness=partial(read_liveness, homes, env.home),
    )
    return with_versions(findings.plus(found), HARNESS, find_versions(roots, reader, env.platform))


SOURCE = Source(
    label="Copilot CLI",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG, Kind.CACHE, Kind.DATABASE, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    leaks=(Leak("home", "logs", r"(process-\d+-\d+|(session-)?[0-9a-f-]{36})\.log", Kind.LOG, "process log"), OUTPUTS),
    agent=Agent(
        programs=PROGRAMS,
        variables=("COPILOT_HOME", "COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME"),
        session_variables=("COPILOT_AGENT_SESSION_ID", "COPILOT_SESSION_ID"),
        markers=("COPILOT_CLI",),
    ),
    layout=Layout(
        watched=lambda roots: [f"{home}/session-state" for home in paths_of(roots, "home")],
        piles=(
            Pile("pkg", "Parts of Copilot CLI's own program that are not a complete version, such as downloads."),
            Pile("session-store.db*", "Copilot CLI's search index. Deleting sessions with reclaimd makes it smaller."),
            Pile("installed-plugins", "Copilot CLI's installed plugins."),
        ),
        runaways=(Pile("logs/*.log", "One of Copilot CLI's logs."),),
    ),
    conversations=Conversations(
        keeps=read_sidebars,
        turns=read_turns,
        resume=lambda item: [("copilot", f"--resume={item.session}")],
        root_variable="COPILOT_HOME",
        rows_only_index=True,
    ),
)
