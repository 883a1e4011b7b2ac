"""Makes one item of each session, in however many formats it lies, and gives each tool output to its session."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent
from reclaimd.kinds import Kind
from reclaimd.model import Item, Shape, Target, Verdict, is_within, item_id, newest
from reclaimd.sources.agents.opencode.store import SAFE_ID, Project, Session, Store
from reclaimd.sources.base import as_scratch, doubt, listed, loose, other_directories, unreadable
from reclaimd.text import one_line

_UNTITLED = re.compile(r"(New|Child) session - \d{4}-")
_SCHEDULED = listed("it has a scheduled job")


def session_items(store: Store, pinned: Container[str]) -> Iterator[Item]:
    naming = defaultdict(list)
    for key, session in store.sessions.items():
        for name in session.outputs:
            naming[name].append(key)
    unknown_owner = _unknown_owner(store)
    owned = defaultdict(list)
    shared: defaultdict[str, list[str]] = defaultdict(list)
    for output in store.outputs:
        keys = naming.get(name := os.path.basename(output.path), [])
        backed_up = tuple(filter(None, [store.in_backups.get(name)]))
        if len(keys) == 1 and not backed_up and not store.unread_files and not store.unread_databases:
            owned[keys[0]].append(output)
        else:
            group = "shared tool output file" if keys else "unclaimed tool output file"
            item = loose(store.harness, Kind.CACHE, output, group)
            item = item if keys else as_scratch(item)  # A shared one goes only with its sessions.
            yield item._replace(orphan=not keys and not backed_up, vetoes=(*unknown_owner, *backed_up))
            for key in keys:
                shared[key].append(item.id)

    projects = {project.id: project for project in store.projects}
    for key, session in store.sessions.items():
        files = (*session.content, *session.sides, *owned[key], *session.records)
        if key in store.in_backups and session.rows:  # Its rows may go, but the backup's copy of it needs the files.
            files = tuple(owned[key])
        elif key in store.in_backups:
            session.vetoes.append(store.in_backups[key])
        session.vetoes += [_SCHEDULED] if key in store.scheduled else []
        if not (targets := (*files, *session.rows)):
            continue
        if session.is_orphan:
            item = _leftovers(store, key, session, targets, unknown_owner)
        else:
            project = _project(store, session, projects)
            item = _session_item(store, key, session, targets, project, named=key in pinned)
        yield item._replace(needs=(*item.needs, *shared[key])) if key in shared else item
    for item in store.items:
        yield item._replace(orphan=True, vetoes=unknown_owner) if item.group else item


def _unknown_owner(store: Store) -> tuple[Verdict, ...]:
    for unread in (*store.unread_databases, *store.unread_files):
        return (doubt(f"its owner may be among what cannot be read: {unread.reason}"),)
    if not store.has_sessions_in_a_known_place:
        return (doubt(f"{store.program.label}'s sessions were not found, and one of them may own it"),)
    return ()


def _leftovers(
    store: Store, key: str, session: Session, targets: tuple[Target, ...], unknown_owner: Sequence[Verdict]
) -> Item:
    return Item(
        id=item_id(store.harness, store.root, "leftovers", key),
        harness=store.harness,
        # Its messages are a conversation, whatever became of its record. Diffs and to-do lists are not.
        kind=Kind.TRANSCRIPT if session.has_messages else Kind.LOG,
        title=one_line(f"Leftovers of the deleted session {key}"),
        targets=targets,
        last_activity=newest(targets, *session.times),
        session=key,
        prompt=session.prompt,
        orphan=True,
        vetoes=(*session.vetoes, *unknown_owner),
    )


def _session_item(
    store: Store, key: str, session: Session, targets: tuple[Target, ...], project: str | None, *, named: bool
) -> Item:
    copy, parent = session.newest, session.parent
    title = copy.title if copy else None
    if title is None or _UNTITLED.match(title):
        title = session.prompt or title or f"Session {key}"
    sources = {each.fork_of for each in session.copies if each.fork_of and each.fork_of != key}
    # Databases share a session's files, but one never needs another's rows.
    has_files = any(target.shape is not Shape.ROWS for target in targets)
    unread = store.unread_databases if has_files else ()
    return Item(
        id=item_id(store.harness, store.root, key),
        harness=store.harness,
        kind=Kind.SUBAGENT if parent else Kind.TRANSCRIPT,
        title=one_line(title),
        targets=targets,
        last_activity=newest(targets, *session.times, *(each.updated for each in session.copies)),
        session=key,
        parent=parent,
        project=project,
        directories=other_directories(project, *(each.directory for each in session.copies)),
        prompt=session.prompt,
        owner=parent and item_id(store.harness, store.root, parent),
        needs=tuple(item_id(store.harness, store.root, source) for source in sorted(sources)),
        vetoes=(*session.vetoes, *map(doubt, _inconsistencies(key, session)), *unread),
        named=named,
    )


def _inconsistencies(key: str, session: Session) -> Iterator[str]:
    if not SAFE_ID.fullmatch(key):
        yield f"its id {key!r} is not one safe path segment"
    parents = [None if copy.parent == "" else copy.parent for copy in session.copies]
    if any(each is not None and (each == key or not SAFE_ID.fullmatch(str(each))) for each in parents):
        yield "its parent id is malformed"
    elif any(each != session.parent for each in parents):
        yield "its parent id is malformed, or differs between its copies"
    if session.copies and all(copy.updated is None for copy in session.copies) and not session.records:
        yield "it records no time of last activity"


def _project(store: Store, session: Session, projects: Mapping[str, Project]) -> str | None:
    if (copy := session.newest) is None:
        return None
    project, directory = projects.get(copy.project), copy.directory
    if not (project and project.is_repository and project.worktree):
        return directory
    # Clones of one repository share a project, which names only one of them.
    if directory and not is_within(directory, project.worktree):
        try:
            resolve(directory)  # It raises where the next line would hang.
            if not is_absent(f"{directory}/.git") and os.path.isdir(f"{directory}/.git"):
                return directory
        except OSError as error:
            session.vetoes.append(unreadable(f"cannot tell whether its project is {directory}", error))
    return project.worktree
