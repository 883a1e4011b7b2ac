"""Makes one session of everything that bears one id, in however many formats it lies."""

import math
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.kinds import SHRINKS, Kind
from reclaimd.model import Item, Verdict, is_within
from reclaimd.shapes import Shape
from reclaimd.sources.agents.opencode.files import read_messages, read_record
from reclaimd.sources.agents.opencode.store import SAFE_ID, Copy, Format, Store, newest_copy
from reclaimd.sources.base import doubt, listed, may_precede, unreadable
from reclaimd.sources.session import Session, merged

_UNTITLED = re.compile(r"(New|Child) session - \d{4}-")
_SCHEDULED = listed("it has a scheduled job")


def list_sessions(store: Store, doubts: Sequence[Verdict]) -> Iterator[Session]:
    """Yield what is known of each session before its files are read. `doubts` keep all of them."""
    reads = "tool outputs" if store.has_outputs else ""
    for key, facts in store.facts.items():
        if key in store.copies:
            identity = Session((store.root, key), key, named=key in store.pinned, reads=reads)
        else:
            # Its messages are a conversation, whatever became of its record. Diffs and to-do lists are not.
            kind = Kind.TRANSCRIPT if key in store.with_messages else Kind.LOG
            title = f"Leftovers of the deleted session {key}"
            identity = Session((store.root, "leftovers", key), key, kind, title=title, reads=reads, orphan=True)
        session, vetoes = merged([identity, *facts]), [*doubts]
        if key in store.in_backups and session.rows:  # Its rows may be deleted, but the backup's copy needs the files.
            session = session._replace(paths=(), records=())
        elif key in store.in_backups:
            vetoes.append(store.in_backups[key])
        vetoes += [_SCHEDULED] if key in store.scheduled else []
        yield session._replace(vetoes=(*session.vetoes, *vetoes)) if vetoes else session


def describe(store: Store, key: str, outputs: Sequence[str], reader: Reader) -> Session:
    """Read a session's JSON files. Its newest copy gives its title, directory and parent.

    `outputs` are what its rows name.
    """
    copies, vetoes = _read_copies(store, key)
    folders, searching = store.folders.get(key), store.is_searched(key, copies)
    content = read_messages(store, folders, reader, searching=searching) if folders else Session()
    if not copies:
        return content._replace(untitled=f"Session {key}", vetoes=(*vetoes, *content.vetoes))
    newest = newest_copy(copies)
    parent = newest.parent if isinstance(newest.parent, str) and newest.parent.strip() else None
    named = store.copies.keys() & {*outputs, *content.outputs} - {key}
    borrowed = {name for name in named for copy in _read_copies(store, name)[0] if copy.parent not in (None, "", key)}
    return Session(
        mentions=tuple((store.root, name) for name in sorted(borrowed)),
        title=None if _UNTITLED.match(newest.title or "") else newest.title,
        prompt=content.prompt,
        untitled=newest.title or f"Session {key}",
        last_activity=max(copy.updated or 0.0 for copy in copies),
        project=newest.directory,  # `Review` finds its repository.
        directories=tuple(copy.directory for copy in copies),
        parent=parent,
        owner=(store.root, parent) if parent else None,
        needs=tuple((store.root, copy.fork_of) for copy in copies if copy.fork_of),
        outputs=content.outputs,
        vetoes=(*vetoes, *content.vetoes, *map(doubt, _inconsistencies(key, copies, parent))),
    )


def _read_copies(store: Store, key: str) -> tuple[list[Copy], list[Verdict]]:
    """Return those of a session's copies that can be read, and the reasons that its JSON records give to keep it."""
    copies, vetoes = list[Copy](), []
    for each in store.copies.get(key, ()):
        try:
            copy, veto = read_record(store, key, each) if each.format is Format.JSON else (each, None)
        except (OSError, ValueError) as error:
            vetoes.append(unreadable(each.path, error))
            store.unread_records += [] if copies else [each]  # Another copy would say whose subagent it is.
        else:
            copies.append(copy)
            vetoes += filter(None, [veto])
    return copies, vetoes


def _inconsistencies(key: str, copies: Sequence[Copy], parent: str | None) -> Iterator[str]:
    if not SAFE_ID.fullmatch(key):
        yield f"its id {key!r} is not one safe path segment"
    parents = [None if copy.parent == "" else copy.parent for copy in copies]
    if any(each is not None and (each == key or not SAFE_ID.fullmatch(str(each))) for each in parents):
        yield "its parent id is malformed"
    elif any(each != parent for each in parents):
        yield "its parent id is malformed, or differs between its copies"
    if all(copy.updated is None and copy.format is not Format.JSON for copy in copies):
        yield "it records no time of last activity"


class StoreReview:
    """Finds each session's project, and keeps whatever may be needed by something that could not be read."""

    def __init__(self, store: Store, items: Sequence[Item]) -> None:
        self._store, self._projects = store, {project.id: project for project in store.projects}
        self._unknown_owner = _unknown_owner(store, items)
        self._latest_unread: dict[str, tuple[float, str]] = {}  # By project: a record's last write, and its path.
        for record in store.unread_records:
            if written := _last_write(record.path):
                earlier = self._latest_unread.get(record.project, (-math.inf, ""))
                self._latest_unread[record.project] = max(earlier, (written, record.path))

    def __call__(self, item: Item) -> Session:
        store = self._store
        if item.orphan:
            return Session(vetoes=self._unknown_owner)
        if item.group:
            return Session(vetoes=(*self._unknown_owner, *self._output_vetoes(item)))
        if item.session is None or not (copies := store.copies.get(item.session)):
            return Session()
        facts = self._project(newest_copy(copies).project, item.project)
        if item.kind in SHRINKS or not (store.unread_databases or self._latest_unread):
            return facts
        # Databases share a session's files, but one never needs another's rows.
        unread = store.unread_databases if item.paths else ()
        return facts._replace(vetoes=(*self._possible_subagents(item.session), *facts.vetoes, *unread))

    def _output_vetoes(self, output: Item) -> Iterator[Verdict]:
        if not self._store.has_outputs:  # So no session was searched for it.
            yield doubt("it appeared while the sessions were being read")
        if veto := self._store.in_backups.get(os.path.basename(output.path)):
            yield veto

    def _project(self, key: str, directory: str | None) -> Session:
        project = self._projects.get(key)
        if not (project and project.is_repository and project.worktree):
            return Session()
        # Clones of one repository share a project, which names only one of them.
        if directory and not is_within(directory, project.worktree):
            try:
                resolve(directory)  # It raises where the next line would hang.
                if not is_absent(f"{directory}/.git") and os.path.isdir(f"{directory}/.git"):
                    return Session()
            except OSError as error:
                veto = unreadable(f"cannot tell whether its project is {directory}", error)
                return Session(project=project.worktree, vetoes=(veto,))
        return Session(project=project.worktree)

    def _possible_subagents(self, key: str) -> Iterator[Verdict]:
        for record in self._store.copies[key]:
            if record.format is Format.JSON and record.project in self._latest_unread:
                written, path = self._latest_unread[record.project]
                if any(may_precede(copy.created, written) for copy in _read_copies(self._store, key)[0]):
                    yield doubt(f"{path} cannot be read, and may be its subagent; repair or move that")


def _unknown_owner(store: Store, items: Sequence[Item]) -> tuple[Verdict, ...]:
    """Return a veto for what seems to belong to no session, if its session may only have been missed."""
    trees = (each for item in items if item.session for each in item.targets if each.shape is Shape.TREE)
    problems = (each.problem for each in trees if each.problem and each.root == store.root)
    for cause in (*(veto.reason for veto in (*store.unread_databases, *store.unread_files)), *problems):
        return (doubt(f"its owner may be among what cannot be read: {cause}"),)
    if not store.has_sessions_in_a_known_place:
        return (doubt(f"{store.program.label}'s sessions were not found, and one of them may own it"),)
    return ()


def _last_write(path: str) -> float | None:
    """Return when an unreadable record was last written, or None if it is an empty file and so names no parent."""
    with suppress(OSError):
        status = os.lstat(path)
        return None if stat.S_ISREG(status.st_mode) and not status.st_size else status.st_mtime or math.inf
    return math.inf
