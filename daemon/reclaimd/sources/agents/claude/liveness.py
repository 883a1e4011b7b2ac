"""Which Claude Code sessions are live. An idle one holds no file, so the registry of processes decides."""

import glob
import re
from collections.abc import Mapping, Sequence

from reclaimd.host.processes import Process, ProcessTable
from reclaimd.host.records import path_at, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Item, Verdict, is_within
from reclaimd.sources.agents.claude.sessions import FOLDER_NAME_LIMIT
from reclaimd.sources.agents.claude.transcript import MentionSearch
from reclaimd.sources.base import Liveness, doubt, running, uninspectable, unreadable
from reclaimd.sources.kit.locations import folder_name
from reclaimd.sources.kit.registry import read_registry

PROGRAMS = ("claude", "claude.exe", "claude-code/cli.js")
SHELL_SNAPSHOT = "shell snapshot"
_RECORD = re.compile(r"([0-9]+)\.json")


def read_liveness(
    configs: Sequence[str], transcripts: Mapping[str, str], mentioned_in: MentionSearch, table: ProcessTable
) -> Liveness:
    try:
        records = [each for root in configs for each in read_registry(f"{root}/sessions", _RECORD, table)]
    except (OSError, ValueError) as error:
        veto = unreadable("the registry of running sessions", error)
        return lambda _item: veto

    by_session: dict[str | None, Verdict] = {}
    registered: dict[int, Process] = {}
    folders: dict[str, Process] = {}
    unread: dict[str, Verdict] = {}  # By project folder: a live session that may use any scratchpad in it.
    for _path, pid, record in records:
        process, session = table.find(pid), text_at(record, "sessionId") or ""
        if record.get("pidDomain", table.domain) != table.domain:
            verdict = doubt(f"it was opened on another machine or in a container (sessions/{pid}.json)")
        elif process and str(record.get("procStart", process.started)).split() == process.started.split():
            verdict = running(f"it is open in {process}")
            registered[pid] = process
            folders[_folder_name(path_at(record, "cwd") or process.directory or "")] = process
        elif process and _may_be_claude(process):
            # A change of the clock moves a start time on macOS. If the pid was used again, it is still unregistered.
            verdict = running(f"it may be open in {process}")
        else:
            continue
        by_session[session] = verdict
        mentioned = verdict._replace(reason=f"session {session} names its files, and {verdict.reason}")
        for path in [transcripts[session]] if session in transcripts else _transcripts_of(session, configs):
            try:
                # A fork changes nothing in its origin, so one made while a plan is applied shows only here.
                by_session.update(dict.fromkeys(mentioned_in(path) - by_session.keys(), mentioned))
            except (ValueError, FileNotFoundError):
                pass
            except OSError:
                reason = f"the open session {path} cannot be read, and may be using it"
                unread[path.split("/")[-2][:FOLDER_NAME_LIMIT]] = doubt(reason)

    # Older releases keep no registry, and a process may use another config directory's.
    others = [process for process in table.programs(*PROGRAMS) if process.pid not in registered]
    unknown = uninspectable(others)
    places = [(process, process.directory, _folder_name(process.directory)) for process in others if process.directory]
    folders.update({folder: process for process, _directory, folder in places})
    anyone = next(iter([*registered.values(), *others]), None)

    def liveness(item: Item) -> Verdict | None:
        if verdict := unknown or by_session.get(item.session) or by_session.get(item.parent):
            return verdict
        if unread and item.kind is Kind.SCRATCHPAD and (names := _folders_of(item) & unread.keys()):
            return unread[min(names)]
        if item.group and item.session is None:
            if anyone and item.group.key == SHELL_SNAPSHOT:
                return running(f"{anyone} may be using it")
            user = next((folders[name] for name in _folders_of(item) if name in folders), None)
            return running(f"{user} runs in its project") if user else None
        for process, directory, folder in places:
            unplaced = item.project is None and item.kind is not Kind.SCRATCHPAD and not item.group
            in_project = (item.project and is_within(directory, item.project)) or folder in _folders_of(item)
            if in_project or unplaced or item.session in process.arguments:
                return running(f"{process} may be using it, and does not name its session")
        return None

    return liveness


def _transcripts_of(session: str, configs: Sequence[str]) -> list[str]:
    patterns = (f"{glob.escape(root)}/projects/*/{glob.escape(session)}.jsonl" for root in configs)
    return [path for pattern in patterns for path in glob.glob(pattern)]


def _may_be_claude(process: Process) -> bool:
    """Say whether a process may be Claude Code, also as started by an editor, the SDK or its version's own path."""
    words = (process.name, process.executable or "", *process.arguments[:2])
    return any("claude" in word.lower() for word in words) or (process.ours and not process.readable)


def _folder_name(directory: str) -> str:
    return folder_name(directory)[:FOLDER_NAME_LIMIT]


def _folders_of(item: Item) -> set[str]:
    return {
        segment[:FOLDER_NAME_LIMIT]
        for target in item.targets
        for segment in target.path[len(target.root) :].split("/")[1:3]
    }
