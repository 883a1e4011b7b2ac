"""Finds each Claude Code session's scattered files by their names: its transcript, subagents, scratchpad and log."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular, overlapping_blocks, read_document
from reclaimd.kinds import Kind
from reclaimd.model import Group, Root, Target, Verdict, is_within
from reclaimd.sources.agents.claude.transcript import USED_IN_DESKTOP, read_opening
from reclaimd.sources.base import (
    UUID,
    Lister,
    doubt,
    listed,
    may_precede,
    paths_of,
    unreadable,
)
from reclaimd.sources.kit.locations import find
from reclaimd.sources.session import Form, Part, Session, file, log_at, tree

FOLDER_NAME_LIMIT = 200  # A longer project name is cut here, and a hash is added.
_AGENT = re.compile(r"agent-([\w-]+)\.jsonl")
_SESSION = re.compile(UUID)
_IN_PROJECT = re.compile(rf"({UUID})(\.jsonl)?")
_TODO = re.compile(rf"({UUID})-agent-[\w-]+\.json")
_DEBUG_LOG = re.compile(rf"({UUID})\.txt")
_DESKTOP_IDS = re.compile(rb'"(?:cliSessionId|priorCliSessionIds)"\s*:\s*("[^"]*|\[[^]]*)')
_SIDE_FOLDERS = ("file-history", "tasks", "session-env", "image-cache", "uploads")


class Listing:
    """The sessions under some roots. Of a reader's `only_sessions`, all others are left out."""

    def __init__(
        self, configs: Sequence[str], temps: Sequence[str], in_desktop: set[str | Verdict], reader: Reader
    ) -> None:
        self._reader, self.lister = reader, Lister("claude", reader)
        self._sessions: list[Session] = []
        self.transcripts: dict[str, str] = {}  # The path of each, by session.
        self._recorded: list[tuple[str, str]] = []  # Each session's id after its root. Two roots may have one id.
        for root in configs:
            for name in self.lister.names(root, f"{root}/projects"):
                self._sessions += self._in_project(root, f"{root}/projects/{name}")
                self._sessions += _linked_from(f"{root}/projects", name)
        self.hidden = self.lister.hidden(configs)
        for root in configs:
            self._sessions += self._side_files(root)
        self._sessions += self._in_temp(temps)
        for root in configs:
            self._sessions += list(self._jobs(root))
        doubts = tuple(sorted(each for each in in_desktop if isinstance(each, Verdict)))
        for key in self.transcripts if in_desktop else ():
            vetoes = (*doubts, USED_IN_DESKTOP) if key in in_desktop else doubts
            self._sessions.append(Session(("session", key), vetoes=vetoes))

    @property
    def sessions(self) -> list[Session]:
        wanted = self._reader.only_sessions
        return (
            self._sessions
            if wanted is None
            else [each for each in self._sessions if (each.family or each.key)[1] in wanted]
        )

    def _in_project(self, root: str, folder: str) -> Iterator[Session]:
        wanted, names = self._reader.only_sessions, self.lister.names(root, folder)
        for name in names:
            path = f"{folder}/{name}"
            if (match := _IN_PROJECT.fullmatch(name)) and match[2]:
                self.transcripts[match[1]] = path
                self._recorded.append((root, match[1]))
                yield Session(("session", match[1]), match[1], records=file(path))
            elif match and (wanted is None or name in wanted):
                yield Session(("session", name), name, folders=(path,))
            elif match := _AGENT.fullmatch(name):
                yield from self._flat_subagent(root, path, match[1], names)

    def in_folder(self, folder: str) -> Iterator[Session]:
        """Yield what lies in the folder beside a transcript. Its subagents are items of their own."""
        root, _projects, _project, session = folder.rsplit("/", 3)
        own, nest = Session(("session", session), session), f"{folder}/subagents"
        try:
            names = self._reader.names(root, folder)
            nested = self._reader.names(root, nest) if "subagents" in names else None
        except OSError as error:
            yield own._replace(paths=((Form.FOLDER, folder),), vetoes=(unreadable(error.filename or folder, error),))
            return
        named = session in self.transcripts and "custom-title.json" in names
        if nested is None:
            yield Session(own.key, session, paths=tree(folder), named=named)
            return
        others = [f"{folder}/{name}" for name in names if name != "subagents"]
        for agent in (match[1] for match in map(_AGENT.fullmatch, nested) if match):
            meta = ((Form.ANY, f"{nest}/agent-{agent}.meta.json"),)
            yield _subagent(session, agent, f"{nest}/agent-{agent}.jsonl", meta)
        is_agents = {
            f"{name[:-6]}{end}" for name in nested if _AGENT.fullmatch(name) for end in (".jsonl", ".meta.json")
        }
        paths = [
            (Form.ANY, path) for path in (*(f"{nest}/{name}" for name in nested if name not in is_agents), *others)
        ]
        yield Session(own.key, session, paths=(*paths, (Form.FOLDER, nest), (Form.FOLDER, folder)), named=named)

    def _flat_subagent(self, root: str, path: str, agent: str, neighbours: Sequence[str]) -> Iterator[Session]:
        """Yield a subagent of the oldest layout, where only the file's first line names its parent."""
        if (record := self._reader.file(root, path)) is None:
            return
        if parent := self._opening(record)[0]:
            yield _subagent(parent, agent, path)
            return
        yield Session(
            ("subagent", "", agent),
            agent,
            Kind.SUBAGENT,
            records=file(path),
            orphan=True,
            vetoes=(doubt("it names no session"),),
        )
        matches = map(_IN_PROJECT.fullmatch, neighbours if record.size_bytes or record.problem else ())
        for match in (match for match in matches if match and match[2]):
            transcript = self._reader.file(root, f"{os.path.dirname(path)}/{match[0]}")
            if transcript and may_precede(self._opening(transcript)[1], record.mtime):
                yield Session(
                    ("session", match[1]), vetoes=(doubt(f"it may be the parent of {path}, which cannot be read"),)
                )

    def _opening(self, record: Target) -> tuple[str | None, float | None]:
        with suppress(OSError, ValueError):
            if not record.problem:
                return self._reader.remember(
                    record._replace(path=f"{record.path}/opening"), lambda _key: read_opening(record.path)
                )
        return None, None

    def _side_files(self, root: str) -> Iterator[Session]:
        names, paths = self.lister.names, defaultdict[str, list[Part]](list)
        for folder in (f"{root}/{name}" for name in _SIDE_FOLDERS):
            for name in filter(_SESSION.fullmatch, names(root, folder)):
                paths[name] += tree(f"{folder}/{name}")
        for match in filter(None, map(_TODO.fullmatch, names(root, f"{root}/todos"))):
            paths[match[1]] += file(f"{root}/todos/{match[0]}")
        yield from (Session(("session", name), name, paths=tuple(parts)) for name, parts in paths.items())
        for match in filter(None, map(_DEBUG_LOG.fullmatch, names(root, f"{root}/debug", Kind.LOG))):
            yield log_at(f"{root}/debug/{match[0]}", "debug log", match[1], ("session", match[1]))

    def _in_temp(self, roots: Sequence[str]) -> list[Session]:
        scratchpads, outputs = defaultdict(list), []
        for root in roots:
            for project in self.lister.names(root, root, Kind.SCRATCHPAD):
                for name in self.lister.names(root, f"{root}/{project}", Kind.SCRATCHPAD):
                    path = f"{root}/{project}/{name}"
                    if _SESSION.fullmatch(name):
                        scratchpads[name].append((Form.TREE, path))
                    elif name == "tasks":
                        outputs += self.lister.matching(
                            root, path, lambda each: each.endswith(".output"), Kind.SCRATCHPAD
                        )
        return [*(_scratchpad(*each) for each in scratchpads.items()), *self._task_outputs(outputs)]

    def _task_outputs(self, paths: Sequence[str]) -> Iterator[Session]:
        """Yield the outputs that older releases keep together by project. A subagent's is a link to its transcript."""
        subagents = defaultdict(set)
        sessions = self._sessions if paths else []
        nested = [inner for each in sessions for folder in each.folders for inner in self.in_folder(folder)]
        for each in (each for each in (*sessions, *nested) if each.key[0] == "subagent"):
            subagents[f"{each.id}.output"].add((each.key, each.family))
        for path in paths:
            if len(owners := subagents[os.path.basename(path)]) == 1:
                ((key, family),) = owners
                yield Session(key, paths=((Form.FILE_OR_LINK, path),), family=family)
            else:
                group = Group(os.path.dirname(path), "task output")
                yield Session(("loose", path), kind=Kind.SCRATCHPAD, paths=((Form.FILE_OR_LINK, path),), group=group)

    def _jobs(self, root: str) -> Iterator[Session]:
        """Keep the sessions that are background jobs, or Claude Code would list a job whose session is gone."""
        try:
            jobs = dict(_read_jobs(root, self._reader))
        except NotADirectoryError:
            return
        except (OSError, ValueError) as error:
            veto = unreadable(f"{root}/jobs, which lists background sessions", error)
            may_share = any(is_within(each.path, f"{root}/projects") for each in self.lister.failures)  # As by a link.
            sessions = (session for its_root, session in self._recorded if may_share or its_root == root)
            yield from (Session(("session", session), vetoes=(veto,)) for session in sessions)
            return
        for session in {(each.family or each.key)[1] for each in (self._sessions if jobs else ())}:
            if job := jobs.get(session) or jobs.get(session[:8]):
                veto = listed(f"it is a background job; `claude rm {job}` removes it")
                yield Session(("session", session), session, vetoes=(veto,))


def _linked_from(projects: str, name: str) -> Iterator[Session]:
    """If a project's folder is a link to another's, as after a rename, say that its sessions are filed under both."""
    with suppress(OSError):
        folder = os.path.normpath(os.path.join(projects, os.readlink(f"{projects}/{name}")))
        matches = map(_IN_PROJECT.fullmatch, os.listdir(f"{projects}/{os.path.basename(folder)}"))
        yield from (Session(("session", match[1]), project_hint=name) for match in matches if match and match[2])


def _subagent(session: str, agent: str, record: str, paths: tuple[Part, ...] = ()) -> Session:
    owner = ("session", session)
    return Session(
        ("subagent", session, agent), agent, None, paths, file(record), parent=session, owner=owner, family=owner
    )


def _scratchpad(session: str, paths: Sequence[Part]) -> Session:
    owner, hint = ("session", session), paths[0][1].split("/")[-2][:FOLDER_NAME_LIMIT] if len(paths) == 1 else None
    return Session(
        ("scratchpad", session), session, Kind.SCRATCHPAD, tuple(paths), project_hint=hint, owner=owner, family=owner
    )


def _read_jobs(root: str, reader: Reader) -> Iterator[tuple[str, str]]:
    """Yield each session that a job names, and the job. After /clear, those are its first and its current one.

    If it names no first one, its own name stands in, which is the start of that id. Raises OSError or ValueError.
    """
    for job in reader.names(root, f"{root}/jobs"):
        state = {}
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                state = read_document(f"{root}/jobs/{job}/state.json")
        except ValueError as error:
            raise ValueError(f"{job}/state.json: {error}; `claude rm {job}` removes that job") from None
        named = " ".join(str(state.get(key)) for key in ("resumeSessionId", "linkScanPath"))
        first = _SESSION.findall(str(state.get("sessionId"))) or [job]
        yield from ((session, job) for session in (*first, *_SESSION.findall(named)))


def read_job_sessions(roots: Sequence[Root], reader: Reader) -> Iterator[tuple[str, str | None]]:
    """Yield each background job's sessions after their root. None stands for those that cannot be read."""
    for root in paths_of(roots, "config"):
        try:
            yield from ((root, session) for session, _job in _read_jobs(root, reader))
        except (OSError, ValueError):
            yield root, None


def read_desktop_sessions(roots: Sequence[Root], reader: Reader) -> Iterator[str | Verdict]:
    """Yield the sessions that Claude Desktop lists, and a veto if its list cannot be read."""
    for path in paths_of(roots, "desktop"):
        try:
            for entry in find(path, ["*/*/local_*.json"], reader.mounts):
                with suppress(FileNotFoundError), open_regular(resolve(entry, reader.mounts)) as stream:
                    for block in overlapping_blocks(stream):
                        yield from _SESSION.findall(str(_DESKTOP_IDS.findall(block)))
        except OSError as error:
            yield unreadable(f"{error.filename or path}, which lists Claude Desktop's conversations", error)
