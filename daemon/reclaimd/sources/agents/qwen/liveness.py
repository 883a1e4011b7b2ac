"""Which Qwen Code sessions are in use. An interactive process registers its session, but `qwen -p` gives no sign."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.presence import names_in
from reclaimd.host.processes import Process, ProcessTable
from reclaimd.host.records import Record, read_document, text_at
from reclaimd.model import Item, Verdict, is_within
from reclaimd.sources.base import UUID, Liveness, doubt, running, uninspectable, unreadable
from reclaimd.sources.kit.locations import folder_name
from reclaimd.sources.kit.registry import read_registry

PROGRAMS = ("qwen", "qwen-code/cli.js", "qwen-code/cli-entry.js", "qwen-code/dist/index.js")
_SERVERS = {"serve", "--acp", "--experimental-acp"}
_REGISTERED = re.compile(r"([0-9]+)(?:-[0-9a-f]{8})?\.json")
_WRITER_LOCK = re.compile(rf"({UUID})\.lock")


class _Claim(NamedTuple):
    """A file that says which process has a session open. It survives a crash."""

    path: str
    pid: int
    start: str | None  # On Linux it ends in the clock ticks since boot.
    namespace: object  # The inode of its pid namespace, on Linux.
    host: str | None


def read_liveness(roots: Sequence[str], runtime_files: Mapping[str, str], host: str, table: ProcessTable) -> Liveness:
    """Make the check of whether a session is in use.

    `runtime_files` gives the path of each session's `.runtime.json`.
    """
    claims = [each for root in roots for each in (*_registered(root, runtime_files, table), *_locked(root))]
    verdicts = ((session, _judge(claim, host, table)) for session, claim in claims)
    claimed = {session: verdict for session, verdict in verdicts if verdict}
    processes = table.programs(*PROGRAMS)
    unknown = uninspectable(processes)

    def liveness(item: Item) -> Verdict | None:
        if verdict := unknown or claimed.get(item.parent or item.session or ""):
            return verdict
        uses = ((process, _use(process, item)) for process in processes)
        return next((running(f"{_name(process)} {use}") for process, use in uses if use), None)

    return liveness


def _use(process: Process, item: Item) -> str | None:
    if any(argument.rpartition("=")[2] == (item.parent or item.session) for argument in process.arguments):
        return "was started on it"
    if not _SERVERS.isdisjoint(process.arguments):
        return "serves every project, and may be using any session"
    if item.project is None and item.project_hint is None:
        return "may be using it"
    here = process.directory or ""
    if item.project_hint == folder_name(here) or any(
        is_within(here, project) or is_within(project, f"{here}/.qwen/worktrees")
        for project in filter(None, (item.project, item.real_project))
    ):
        return "is running in its project"
    return None


def _registered(root: str, runtime_files: Mapping[str, str], table: ProcessTable) -> Iterator[tuple[str, _Claim]]:
    """Read the registry of interactive processes. Raises OSError or ValueError if it could hide a session."""
    for path, pid, record in read_registry(f"{root}/sessions", _REGISTERED, table):
        session = record["sessionId"]
        runtime: Record = {}
        with suppress(KeyError, OSError, ValueError):
            runtime = read_document(runtime_files[session])
        start, namespace = text_at(record, "procStart"), record.get("pidNs")
        yield session, _Claim(path, pid, start, namespace, text_at(runtime, "hostname"))


def _locked(root: str) -> Iterator[tuple[str, _Claim | Verdict]]:
    """Read the writer locks. One that cannot be read gives a veto."""
    folder = f"{root}/tmp/session-writer-locks"
    for match in filter(None, map(_WRITER_LOCK.fullmatch, sorted(names_in(folder)))):
        path, session = f"{folder}/{match[0]}", match[1]
        try:
            lock = read_document(path)
            if not isinstance(pid := lock.get("pid"), int):
                raise ValueError("it names no process")
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            yield session, unreadable(path, error)
            continue
        start, namespace = text_at(lock, "process_start_identity"), lock.get("pid_namespace_id")
        yield session, _Claim(path, pid, start, namespace, text_at(lock, "hostname"))


def _judge(claim: _Claim | Verdict, host: str, table: ProcessTable) -> Verdict | None:
    if isinstance(claim, Verdict):
        return claim
    in_other_namespace = claim.namespace is not None and not table.domain.endswith(f"pid:[{claim.namespace}]")
    if in_other_namespace or claim.host not in (None, host):
        return doubt(f"it was opened on another machine or in a container; if that has ended, remove {claim.path}")
    if (process := table.find(claim.pid)) is None:
        return None
    # Another start time and program mean that the pid was used again. Only Linux's clock ticks are comparable.
    ticks = (claim.start or "").rpartition(":")[2]
    is_another = ticks.isdigit() and process.started.isdigit() and ticks != process.started
    is_another = is_another and not process.is_program(*PROGRAMS)
    return None if is_another else running(f"it is open in {_name(process)}")


def _name(process: Process) -> str:
    """Name a process for the user. Its own name is only Node's, or `MainThread`."""
    return f"Qwen Code (pid {process.pid})"
