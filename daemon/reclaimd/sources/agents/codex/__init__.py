"""OpenAI's Codex CLI."""

import os
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Note, Root
from reclaimd.shapes import Shape
from reclaimd.sources.agents.codex.app import read_keeps, read_setting
from reclaimd.sources.agents.codex.index import HARNESS, Folder, Index, database_folders
from reclaimd.sources.agents.codex.liveness import PROGRAMS, newest_days, read_liveness
from reclaimd.sources.agents.codex.rollout import read_rollout
from reclaimd.sources.agents.codex.shrink import keep_unfinished, recheck_shrink, why_not_shrink
from reclaimd.sources.agents.codex.threads import Home, keeps_of_other_homes, list_home, names_in_other_homes
from reclaimd.sources.agents.codex.turns import read_turns
from reclaimd.sources.agents.codex.unread import keep_what_may_be_needed
from reclaimd.sources.agents.codex.usage import USAGE
from reclaimd.sources.agents.codex.versions import find_versions, locate_versions
from reclaimd.sources.base import (
    Agent,
    Conversations,
    Findings,
    Layout,
    Leak,
    Pile,
    Review,
    Search,
    Source,
    paths_of,
    root_at,
)
from reclaimd.sources.homes import DATABASES_OF
from reclaimd.sources.piles.versions import with_versions
from reclaimd.sources.session import Session, merged
from reclaimd.text import expand_home

_CRASH_DUMPS = "Library/Application Support/com.openai.codex/web/Crashpad/pending"  # Of the desktop app.
_STAGING = ".tmp/marketplaces/.staging"
_SYSTEM_LAYERS = ("requirements", "managed_config", "config")  # The user's settings override only the last.


def _locate(search: Search) -> Iterator[Root]:
    """Yield each home, and after it the directory of its databases if that is elsewhere."""
    env = search.env
    for path in search.configured or [env.path_variable("CODEX_HOME") or f"{env.home}/.codex"]:
        for home in root_at("home", path):
            yield home
            variable = None if search.configured else env.path_variable("CODEX_SQLITE_HOME")
            elsewhere = _configured_sqlite_home(home.path, env) or variable
            if elsewhere and not os.path.isdir(elsewhere):
                raise ValueError(f"Codex keeps its pins in {elsewhere}, which is not there")
            if elsewhere and os.path.realpath(elsewhere) != home.path:
                yield from root_at(DATABASES_OF + home.path, elsewhere, owned=False)
    if env.is_macos and not search.configured:
        yield from root_at("crash dumps", f"{env.home}/{_CRASH_DUMPS}")
    yield from locate_versions(search)


def _configured_sqlite_home(home: str, env: Environment) -> str | None:
    """Read `sqlite_home` from the strongest layer of settings that has it."""
    *managed, system = (env.system_path(f"/etc/codex/{name}.toml") for name in _SYSTEM_LAYERS)
    for layer in filter(None, (*managed, f"{home}/config.toml", system)):
        try:
            if path := read_setting(layer, "sqlite_home"):
                return os.path.join(os.path.dirname(layer), expand_home(path, env.home))
        except (OSError, ValueError) as error:
            cause = cause_of(error)
            raise ValueError(f"{layer}, which may say where its databases are, cannot be read: {cause}") from None
    return None


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    homes = [list_home(path, _folders_of(path, roots), reader) for path in paths_of(roots, "home")]
    home_of = {path: home.path for home in homes for path in home.files}
    findings = Findings(
        sessions=list(names_in_other_homes(homes)),
        read=lambda path: read_rollout(home_of[path], path, whole_since=reader.whole_since),
        review=partial(_review, homes, reader, env),
        liveness=partial(read_liveness, paths_of(roots, "home"), home_of),
        recheck=recheck_shrink,
    ).plus(home.found for home in homes)
    return with_versions(findings, HARNESS, find_versions(roots, reader, env))


def _review(
    homes: Sequence[Home], reader: Reader, env: Environment, items: Sequence[Item], unread: Collection[str]
) -> Review:
    """Apply the rules that depend on other threads, on other homes and on Codex's release."""
    facts: dict[str, Session] = {}
    withdrawn, notes = set[str](), list[Note]()
    for home in homes:
        own = [item for item in items if any(target.path in home.files for target in item.targets)]
        threads, shrinks = (
            [item for item in own if item.kind is not Kind.SHRINK],
            [item for item in own if item.kind is Kind.SHRINK],
        )
        others = {each.path: each.keeps for each in homes if each is not home}
        for key, more in chain(
            keep_what_may_be_needed(threads, unread, home.hidden),
            keeps_of_other_homes(home.path, threads, others),
            keep_unfinished(shrinks, home.unfinished),
        ):
            facts[key] = merged([facts.get(key, Session()), more])
        if (why := why_not_shrink(home.path, shrinks, home.databases, reader, env.now())) is not None:
            withdrawn.update(item.id for item in shrinks)
            notes += why
    return Review(lambda item: facts.get(item.id), withdrawn, notes)


def _folders_of(home: str, roots: Sequence[Root]) -> list[Folder]:
    return database_folders(home, next(iter(paths_of(roots, DATABASES_OF + home)), home))


def _read_keeps(roots: Sequence[Root], reader: Reader) -> Iterator[Hashable]:
    for home in paths_of(roots, "home"):
        with Index(_folders_of(home, roots), reader, only_pins=True) as index:
            keeps = read_keeps(home, index, reader)
        yield from ((home, field, each) for field, values in keeps._asdict().items() for each in values)


def _watched(roots: Sequence[Root]) -> Iterator[str]:
    for home in paths_of(roots, "home"):
        yield from (f"{home}/sessions", f"{home}/archived_sessions", f"{home}/thread-writer-locks")
        for day in newest_days(home)[-1:]:
            month = os.path.dirname(day)
            yield from (os.path.dirname(month), month, day)


def _resume(item: Item) -> list[tuple[str, ...]]:
    verbs = ("unarchive", "resume") if item.details.archived else ("resume",)
    return [("codex", verb, f"{item.session}") for verb in verbs]


SOURCE = Source(
    label="Codex",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG, Kind.CACHE, Kind.DATABASE, Kind.VERSION, Kind.SHRINK}),
    locate=_locate,
    discover=_discover,
    leaks=(
        Leak("home", "log", r".*\.log(\.[\d.-]+)?", Kind.LOG, "log"),
        Leak("home", _STAGING, "marketplace-upgrade-.*", Kind.CACHE, "abandoned marketplace clone", trees=True),
        Leak("crash dumps", "", r".+\.dmp", Kind.LOG, "crash dump"),
    ),
    agent=Agent(
        programs=PROGRAMS,
        variables=("CODEX_HOME", "CODEX_SQLITE_HOME"),
        session_variables=("CODEX_THREAD_ID", "CODEX_SESSION_ID"),
        markers=("CODEX_THREAD_ID", "CODEX_SANDBOX"),
        sandbox_variables=("CODEX_SANDBOX",),
    ),
    layout=Layout(
        watched=_watched,
        piles=(
            Pile("packages", "Parts of Codex's own program that are not a complete release, such as downloads."),
            Pile("worktrees", "Checkouts that Codex made for its threads. They may be the only copy of your work."),
            Pile("plugins", "Codex's installed plugins."),
            Pile(".tmp", "Codex's copies of plugin marketplaces, and files that it needs while it runs."),
            Pile("memories*", "Codex's memories, which reclaimd never touches."),
            Pile("logs_*.sqlite*", "Codex's own log, as a database. Codex drops its rows after ten days."),
            Pile("state_*.sqlite*", "Codex's list of threads, with their names and pins. Never delete it."),
            Pile("thread_history_*.sqlite*", "Indexes of Codex's second copy of each thread, deleted with the thread."),
        ),
        runaways=(Pile("log/*.log", "One of Codex's logs. Each start adds to it, so it may never become idle."),),
    ),
    conversations=Conversations(
        keeps=_read_keeps,
        turns=read_turns,
        resume=_resume,
        root_variable="CODEX_HOME",
        usage=USAGE,
        forks_need_source=True,
        shrink_shape=Shape.UNCOMPRESSED,
        # Rows are deleted first. A file without rows is indexed again, but rows alone keep the messages for good.
        rows_only_index=True,
    ),
)
