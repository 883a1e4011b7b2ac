"""Sorts the names in Claude Code's directories by the session that they belong to. Next to nothing is measured."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from reclaimd.host.reader import Reader
from reclaimd.host.records import read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Root, Target, Verdict
from reclaimd.sources.agents.claude.transcript import read_transcript
from reclaimd.sources.base import TEMP_ROLE, UUID, Lister, listed, paths_of, unreadable, vanished

HARNESS = "claude"
AGENT = re.compile(r"agent-([\w-]+)\.jsonl")
_SESSION = re.compile(UUID)
_TRANSCRIPT = re.compile(rf"({UUID})\.jsonl")
_TODO = re.compile(rf"({UUID})-agent-[\w-]+\.json")
_DEBUG_LOG = re.compile(rf"({UUID})\.txt")
_SIDE_FOLDERS = ("file-history", "tasks", "session-env", "image-cache", "uploads")


class Part(StrEnum):
    """What a path is to its session."""

    TRANSCRIPT = "transcript"
    FOLDER = "folder"  # Beside the transcript, with its subagents and tool results.
    FLAT_SUBAGENT = "flat subagent"  # The oldest layout keeps these beside the transcripts.
    SIDE_TREE = "side tree"
    SIDE_FILE = "side file"
    SCRATCHPAD = "scratchpad"
    DEBUG_LOG = "debug log"


Listed = tuple[Part, str, str]  # With its root and its path.


@dataclass(slots=True, kw_only=True)
class Listing:
    lister: Lister
    # By session. None is for the subagents that name no session.
    paths: defaultdict[str | None, list[Listed]] = field(default_factory=lambda: defaultdict(list))
    transcripts: dict[str, str] = field(default_factory=dict)
    jobs: dict[str | None, Verdict] = field(default_factory=dict)
    unattributed: list[Target] = field(default_factory=list)  # Subagents that may be of a session beside them.
    task_outputs: list[tuple[str, str]] = field(default_factory=list)  # Of older releases: each root and path.
    hidden: str | None = None  # A directory of transcripts that cannot be read.


def list_sessions(roots: Sequence[Root], reader: Reader) -> Listing:
    listing, configs = Listing(lister=Lister(HARNESS, reader)), paths_of(roots, "config")
    for root in configs:
        for name in listing.lister.names(root, f"{root}/projects"):
            _list_project(listing, root, f"{root}/projects/{name}", reader)
    listing.hidden = next((item.path for item in listing.lister.failures), vanished(configs))
    for root in configs:
        _list_side_files(listing, root)
        _list_jobs(listing, root, reader)
    for root in paths_of(roots, TEMP_ROLE):
        _list_temp(listing, root)
    return listing


def _list_project(listing: Listing, root: str, folder: str, reader: Reader) -> None:
    paths, transcript, session_folder = listing.paths, Part.TRANSCRIPT, Part.FOLDER
    for name in listing.lister.names(root, folder):
        path = f"{folder}/{name}"
        if match := _TRANSCRIPT.fullmatch(name):
            paths[match[1]].append((transcript, root, path))
            listing.transcripts[match[1]] = path
        elif _SESSION.fullmatch(name):
            paths[name].append((session_folder, root, path))
        elif AGENT.fullmatch(name) and (record := reader.file(root, path)):
            parent = _parent_of(record, reader)
            paths[parent].append((Part.FLAT_SUBAGENT, root, path))
            if parent is None and (record.size_bytes or record.problem):
                listing.unattributed.append(record)


def _parent_of(subagent: Target, reader: Reader) -> str | None:
    """Read the parent of a subagent in the oldest layout, where only the file's first line names it."""
    try:
        return None if subagent.problem else reader.remember(subagent, read_transcript)["session"]
    except (OSError, ValueError):
        return None


def _list_side_files(listing: Listing, root: str) -> None:
    names, paths, side_tree, debug_log = listing.lister.names, listing.paths, Part.SIDE_TREE, Part.DEBUG_LOG
    for folder in (f"{root}/{name}" for name in _SIDE_FOLDERS):
        for name in filter(_SESSION.fullmatch, names(root, folder)):
            paths[name].append((side_tree, root, f"{folder}/{name}"))
    for match in filter(None, map(_TODO.fullmatch, names(root, f"{root}/todos"))):
        paths[match[1]].append((Part.SIDE_FILE, root, f"{root}/todos/{match[0]}"))
    for match in filter(None, map(_DEBUG_LOG.fullmatch, names(root, f"{root}/debug", Kind.LOG))):
        paths[match[1]].append((debug_log, root, f"{root}/debug/{match[0]}"))


def _list_jobs(listing: Listing, root: str, reader: Reader) -> None:
    """Keep the sessions that are background jobs, or Claude Code would list a job whose session is gone.

    A job is named by the start of its session's id.
    """
    try:
        jobs = set(reader.names(root, f"{root}/jobs"))
    except NotADirectoryError:
        return
    except OSError as error:
        for session, parts in listing.paths.items():
            if any(part is Part.TRANSCRIPT and its_root == root for part, its_root, _path in parts):
                listing.jobs[session] = unreadable(f"{root}/jobs, which lists background sessions", error)
        return
    for session in (session for session in (listing.paths if jobs else ()) if session and session[:8] in jobs):
        try:
            named = text_at(read_document(f"{root}/jobs/{session[:8]}/state.json"), "sessionId")
        except (OSError, ValueError):
            named = None
        if named in (session, None):
            reason = f"it is a background job; `claude rm {session[:8]}` removes it"
            listing.jobs.setdefault(session, listed(reason))


def read_job_names(roots: Sequence[Root], reader: Reader) -> Iterator[tuple[str, str | None]]:
    """Yield each background job after its root. None stands for those that cannot be listed."""
    for root in paths_of(roots, "config"):
        try:
            yield from ((root, name) for name in reader.names(root, f"{root}/jobs"))
        except OSError:
            yield root, None


def _list_temp(listing: Listing, root: str) -> None:
    lister, scratchpad = listing.lister, Part.SCRATCHPAD
    for project in lister.names(root, root, Kind.SCRATCHPAD):
        for name in lister.names(root, f"{root}/{project}", Kind.SCRATCHPAD):
            path = f"{root}/{project}/{name}"
            if _SESSION.fullmatch(name):
                listing.paths[name].append((scratchpad, root, path))
            elif name == "tasks":
                outputs = lister.matching(root, path, lambda each: each.endswith(".output"), Kind.SCRATCHPAD)
                listing.task_outputs += [(root, output) for output in outputs]
