"""Which Claude Code sessions are live. An idle one holds no file, so the registry of processes decides."""

import os
import re
from collections.abc import Mapping, Sequence

from reclaimd.host.presence import is_absent
from reclaimd.host.processes import Process, ProcessTable
from reclaimd.host.records import Record, path_at, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Item, Verdict, is_within
from reclaimd.sources.base import Liveness, doubt, running, uninspectable, unreadable
from reclaimd.sources.claude.leaks import SHELL_SNAPSHOT
from reclaimd.sources.claude.sessions import FOLDER_NAME_LIMIT
from reclaimd.sources.claude.transcript import earlier_ids

PROGRAMS = ("claude", "claude.exe", "claude-code/cli.js")
_RECORD = re.compile(r"([0-9]+)\.json")


def read_liveness(configs: Sequence[str], transcripts: Mapping[str, str], table: ProcessTable) -> Liveness:
    try:
        records = [each for root in configs for each in _read_registry(f"{root}/sessions", table)]
    except (OSError, ValueError) as error:
        veto = unreadable("the registry of running sessions", error)
        return lambda _item: veto

    by_session: dict[str | None, Verdict] = {}
    registered: dict[int, Process] = {}
    folders: dict[str, Process] = {}
    unread: dict[str, Verdict] = {}  # By project folder: a live session that may use any scratchpad in it.
    for pid, record in records:
        process, session = table.find(pid), text_at(record, "sessionId") or ""
        if record.get("pidDomain", table.domain) != table.domain:
            verdict = doubt(f"it was opened on another machine or in a container (sessions/{pid}.json)")
        elif process and str(record.get("procStart", process.started)).split() == process.started.split():
            verdict = running(f"it is open in {process}")
            registered[pid] = process
            folders[_folder_name(path_at(record, "cwd") or process.directory or "")] = process
        else:
            continue
        by_session[session] = verdict
        try:
            by_session.update(dict.fromkeys(earlier_ids(transcripts[session]) - by_session.keys(), verdict))
        except (KeyError, FileNotFoundError):
            pass
        except OSError:
            reason = f"the open session {transcripts[session]} cannot be read, and may be using it"
            unread[transcripts[session].split("/")[-2][:FOLDER_NAME_LIMIT]] = doubt(reason)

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


def _read_registry(directory: str, table: ProcessTable) -> list[tuple[int, Record]]:
    records = []
    names = [] if is_absent(directory) else os.listdir(directory)
    for match in filter(None, map(_RECORD.fullmatch, names)):
        pid = int(match[1])
        try:
            record = read_document(f"{directory}/{match[0]}")
            if text_at(record, "sessionId") is None:
                raise ValueError("it names no session")
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            # A crash leaves a broken record. One that cannot be opened may be a container's, with a pid unseen here.
            if isinstance(error, OSError) or table.find(pid):
                raise ValueError(unreadable(f"{directory}/{match[0]}", error).reason) from None
            continue
        records.append((pid, record))
    return records


def _folder_name(directory: str) -> str:
    """Claude Code replaces each UTF-16 unit, so a character beyond the first plane makes two dashes."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if match[0] > "\uffff" else "-", directory)[:FOLDER_NAME_LIMIT]


def _folders_of(item: Item) -> set[str]:
    return {
        segment[:FOLDER_NAME_LIMIT]
        for target in item.targets
        for segment in target.path[len(target.root) :].split("/")[1:3]
    }
