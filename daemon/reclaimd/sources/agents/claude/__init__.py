"""Claude Code."""

import glob
import os
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root
from reclaimd.sources.agents.claude.early_sweep import sweep_times
from reclaimd.sources.agents.claude.liveness import PROGRAMS, SHELL_SNAPSHOT, read_liveness
from reclaimd.sources.agents.claude.plugins import with_plugin_transcripts
from reclaimd.sources.agents.claude.sessions import Listing, read_desktop_sessions, read_job_sessions
from reclaimd.sources.agents.claude.transcript import MentionSearch, read_transcript
from reclaimd.sources.agents.claude.turns import read_turns
from reclaimd.sources.agents.claude.unread import with_possible_origins
from reclaimd.sources.agents.claude.usage import USAGE
from reclaimd.sources.agents.claude.versions import find_versions, locate_versions
from reclaimd.sources.base import (
    TEMP_ROLE,
    Agent,
    Conversations,
    Findings,
    Layout,
    Leak,
    Pile,
    Search,
    Source,
    essential_root_at,
    paths_of,
    root_at,
    temp_root_at,
)
from reclaimd.sources.kit.locations import expand
from reclaimd.sources.piles.versions import with_versions

_CACHE_NAME = "claude-cli-nodejs"


def _config_directory(env: Environment) -> str:
    return env.path_variable("CLAUDE_CONFIG_DIR") or f"{env.home}/.claude"


def _locate(search: Search) -> Iterator[Root]:
    roots = list(_locate_own(search))
    yield from roots
    for path in expand(["<apps>/Claude*/claude-code-sessions"], search.env) if paths_of(roots, "config") else ():
        yield from root_at("desktop", path, owned=False, mounts=search.mounts)


def _locate_own(search: Search) -> Iterator[Root]:
    env = search.env
    if search.configured:
        roles = {f"claude-{env.uid}": TEMP_ROLE, _CACHE_NAME: "cache"}
        for path in search.configured:
            role = roles.get(os.path.basename(path))
            yield from root_at(role, path) if role else essential_root_at("config", path)
        yield from locate_versions(search)
        return
    yield from essential_root_at("config", _config_directory(env))
    temp = env.path_variable("CLAUDE_CODE_TMPDIR") or (env.tmp if env.is_macos else env.temp_dir)
    yield from temp_root_at(TEMP_ROLE, f"{temp}/claude-{env.uid}", env)
    yield from temp_root_at(TEMP_ROLE, f"{temp}/claude", env)
    if glob.glob(f"{glob.escape(temp)}/claude-????-cwd"):
        yield from root_at("shared temp", temp, owned=False)
    yield from root_at(
        "cache", f"{env.home}/Library/Caches/{_CACHE_NAME}" if env.is_macos else f"{env.cache_home}/{_CACHE_NAME}"
    )
    yield from locate_versions(search)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    configs = paths_of(roots, "config")
    listing = Listing(configs, paths_of(roots, TEMP_ROLE), set(read_desktop_sessions(roots, reader)), reader)
    sweeps = partial(sweep_times, configs, listing.transcripts.values(), reader, env)
    any_size = reader.cache is None  # Only a scan has a cache.
    search = MentionSearch(any_size=any_size)
    findings = Findings(
        sessions=listing.sessions,
        read=partial(read_transcript, any_size=any_size),
        list_folder=listing.in_folder,
        hidden=listing.hidden,
        review=lambda items, unread: with_possible_origins(
            with_plugin_transcripts(sweeps(items, unread), items), items, unread, listing.transcripts, search
        ),
        items=listing.lister.failures,
        liveness=partial(read_liveness, configs, listing.transcripts, search),
    )
    return with_versions(findings, "claude", find_versions(roots, reader, env, PROGRAMS))


def _remarks(deleted: Sequence[Item]) -> Iterator[str]:
    folders = {os.path.dirname(item.path) for item in deleted if item.kind is Kind.TRANSCRIPT}
    for folder in sorted(folders):
        if os.path.isdir(f"{folder}/memory") and os.listdir(folder) == ["memory"]:
            yield f"{folder} now contains only memory/, which stays."


SOURCE = Source(
    label="Claude Code",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.SCRATCHPAD, Kind.LOG, Kind.CACHE, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    leaks=(
        Leak("config", "shell-snapshots", r"snapshot-.*\.sh", Kind.CACHE, SHELL_SNAPSHOT),
        # With a time in the name, so that a marketplace called temp_something is not taken for one.
        Leak(
            "config",
            "plugins/cache",
            r"temp_[a-z]+_\d+_\w+(\.clone)?",
            Kind.CACHE,
            "abandoned plugin download",
            trees=True,
        ),
        Leak(
            TEMP_ROLE,
            "",
            r"fswatch-probe-[0-9a-f]+",
            Kind.CACHE,
            "file-watch probe",
            "leftover test folder",
            trees=True,
        ),
        Leak("shared temp", "", r"claude-[0-9a-f]{4}-cwd", Kind.CACHE, "working-directory note"),
        Leak("cache", "(.+)/(mcp-logs-.*)", r"\d{4}-.*\.(jsonl|txt)", Kind.LOG, "MCP log", by_project=True),
    ),
    agent=Agent(
        programs=PROGRAMS,
        variables=("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_TMPDIR"),
        session_variables=("CLAUDE_CODE_SESSION_ID",),
        markers=("CLAUDECODE",),
        sandbox_variables=("SANDBOX_RUNTIME",),
        skills_home=_config_directory,
    ),
    layout=Layout(
        watched=lambda roots: [
            *(f"{root}/{name}" for root in paths_of(roots, "config") for name in ("projects", "sessions")),
            *paths_of(roots, TEMP_ROLE),
        ],
        piles=(
            Pile(
                "plugins", "Claude Code's installed plugins and marketplaces. Remove those you do not use with /plugin."
            ),
            Pile(".claude/local", "A copy of Claude Code itself, from its older local installer."),
            Pile("worktrees", "Checkouts that were made for sessions. They may contain the only copy of your work."),
            Pile("skills", "Your skills, which reclaimd never touches."),
            Pile("history.jsonl", "Every prompt that you typed, for recall with the arrow keys."),
            Pile("paste-cache", "Text that you pasted into prompts, which the history of prompts refers to."),
            Pile("backups", "Copies of Claude Code's settings file."),
        ),
        runaways=(
            Pile("tasks/*.output", "The output of a command that a session ran."),
            Pile("file-history/*", "One session's copies of files from before its edits. Only /rewind needs them."),
            Pile("debug/*.txt", "One session's debug log."),
            Pile("mcp-logs-*/*", "The log of an MCP server."),
        ),
    ),
    conversations=Conversations(
        keeps=lambda roots, reader: (*read_job_sessions(roots, reader), *read_desktop_sessions(roots, reader)),
        turns=read_turns,
        resume=lambda item: [("claude", "--resume", f"{item.session}")],
        root_variable="CLAUDE_CONFIG_DIR",
        usage=USAGE,
        forks_need_source=True,
        sweep_remedy='Set "cleanupPeriodDays" to a large number in its settings.json, and in any project that sets it.',
        remarks=_remarks,
    ),
)
