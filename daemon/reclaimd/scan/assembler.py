"""Makes items of what a source says about its sessions.

It makes the ids, measures the paths, reads the records and keeps a session whose record cannot be read. It links each
session to its subagents, scratchpad and logs, and reuses all of that from the index while nothing has changed.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from reclaimd.host.cache import Found
from reclaimd.host.fingerprints import digest
from reclaimd.host.reader import Reader
from reclaimd.kinds import CONVERSATIONS, KINDS, Kind
from reclaimd.model import Classification, Details, Item, Root, Target, Verdict, is_within, item_id, newest
from reclaimd.scan.leaks import Mentions, find_leaks
from reclaimd.shapes import Shape
from reclaimd.sources.base import Findings, Review, Source, clipped, doubt, other_directories, unreadable
from reclaimd.sources.session import Form, Key, Part, Session, Shrink, merged
from reclaimd.text import one_line

# What a larger record says is remembered by itself, so that it is not read again whenever a side file changes.
_REMEMBERED_BYTES = 10**6
_ENCODE = json.JSONEncoder(check_circular=False, default=sorted, separators=(",", ":")).encode


def assemble(
    harness: str, source: Source, findings: Findings, roots: Sequence[Root], reader: Reader, uid: int
) -> Findings:
    """Return a source's findings with an item for each of its sessions, logs and leftovers."""
    families: defaultdict[Key, list[Session]] = defaultdict(list)
    aliases: dict[str, str] = {}  # As item ids.
    for session in findings.sessions:
        families[session.family or session.key].append(session)
        for alias in session.aliases:
            aliases[item_id(harness, *alias)] = item_id(harness, *session.key)
    builder = _Builder(harness, source, findings, roots, reader)
    sessions: list[Item] = []
    mentions = Mentions(defaultdict(list), dict.fromkeys(findings.hidden))
    for key, family in families.items():
        if reader.cache and any(session.records or session.paths or session.folders for session in family):
            inputs = digest([_ENCODE(family), *findings.hidden[:1]])
            found = reader.reuse("\0".join(("session", *key)), inputs, partial(builder.build, family))
        else:  # An apply has no index, and rows come measured, so the index would save nothing.
            found = builder.build(family)
        sessions += found.items
        if found.facts:
            outputs, unread = found.facts
            mentions.unread.update(unread)
            for item, name in outputs:
                mentions.users[name].append(item)
    sessions = [_with_real_needs(item, aliases) for item in sessions]
    review = findings.review(sessions, mentions.unread) if findings.review else Review()
    sessions = [_amended(item, review.facts(item)) for item in sessions if item.id not in review.withdrawn]
    # The smallest shrinks come first, so that on a full disk each makes room for the next.
    sessions.sort(key=lambda item: item.size_bytes if item.kind is Kind.SHRINK else -1)
    items = find_leaks(harness, source.leaks, roots, reader, uid, sessions, mentions._replace(review=review))
    failed = {item.id for item in findings.items}
    items = [*(item for item in items if item.id not in failed), *findings.items]
    notes, advice = [*findings.notes, *review.notes], [findings.advice, review.advice]
    # What reads the sessions is dropped, with all that it refers to.
    return replace(
        findings,
        sessions=(),
        list_folder=Findings().list_folder,
        review=None,
        items=items,
        notes=notes,
        advice=lambda: [each for advise in advice for each in advise()],
    )


def _with_real_needs(item: Item, aliases: Mapping[str, str]) -> Item:
    if not item.needs:
        return item
    needs = dict.fromkeys(aliases.get(each, each) for each in item.needs)
    return item._replace(needs=tuple(each for each in needs if each != item.id))


def _amended(item: Item, facts: Session | None) -> Item:
    if facts is None:
        return item
    project = facts.project or item.project
    return item._replace(
        project=project,
        directories=other_directories(project, item.project, *item.directories) if facts.project else item.directories,
        vetoes=(*item.vetoes, *(veto for veto in facts.vetoes if veto not in item.vetoes)),
        named=item.named or facts.named,
        pinned_as=(*item.pinned_as, *facts.pinned_as),
        details=item.details._replace(
            swept_at=facts.swept_at or item.details.swept_at, working_bytes=facts.working_bytes
        ),
    )


class _Read(NamedTuple):
    """A session whose paths have been measured, and whose records have been read."""

    facts: Session
    targets: tuple[Target, ...]
    records: Sequence[Target]
    unread: dict[str, float | None]  # The records that cannot be read, each with its last write if that is known.
    has_record: bool


class _Builder:
    def __init__(self, harness: str, source: Source, findings: Findings, roots: Sequence[Root], reader: Reader) -> None:
        self._harness, self._findings, self._reader = harness, findings, reader
        self._rows_first = source.conversations.rows_only_index
        self._roots = paths = sorted({root.path for root in roots}, key=len, reverse=True)
        # It must not refer to `self`: a scan collects no cycles, so every session's facts would stay in memory.
        self._root_above = cache(lambda folder: next(root for root in paths if is_within(folder, root)))
        self._measures: dict[Form, Callable[[str, str], Target | None]] = {
            Form.FILE: reader.file,
            Form.FILE_OR_LINK: partial(reader.file, link_ok=True),
            Form.TREE: reader.tree,
            Form.ANY: reader.entry,
            Form.FOLDER: reader.empty_directory,
        }

    def build(self, family: Sequence[Session]) -> Found:
        """Make the items of one session and of all that is filed under it."""
        by_key: defaultdict[Key, list[Session]] = defaultdict(list)
        for session in family:
            by_key[session.key].append(session)
            for inner in chain.from_iterable(map(self._findings.list_folder, session.folders)):
                by_key[inner.key].append(inner)
        members = {key: self._read(merged(sessions)) for key, sessions in by_key.items()}
        head = members.get(family[0].family or family[0].key)
        items, outputs, unread = [], [], dict[str, float | None]()
        for member in members.values():
            if member.targets:
                facts = _as_member(member, head, members) if member.facts.family else member.facts
                items.append(self._item(facts, member))
                outputs += [(items[-1].id, name) for name in set(facts.outputs)]
                unread |= member.unread
                items += _shrink_item(items[-1], facts.shrinks) if facts.shrinks else ()
        return Found(items, facts=(outputs, unread) if outputs or unread else None)

    def _read(self, listed: Session) -> _Read:
        records, read, unread = list(self._measure(listed.records)), [], dict[str, float | None]()
        list(self._measure(listed.read_inside))  # The reader notes their stamps.
        for record in reversed(records):
            if record.problem:
                unread[record.path] = None
            elif self._findings.read:
                try:
                    read.append(self._read_record(self._findings.read, record, listed.reads))
                except (OSError, ValueError) as error:
                    unread[record.path] = record.mtime
                    read.append(Session(vetoes=(unreadable(record.path, error),)))
        facts = merged([*read, listed])
        if facts.orphan and not listed.orphan and not all(each.orphan for each in read):  # One real record is enough.
            facts = facts._replace(orphan=False)
        files = [*self._measure(facts.paths), *records]
        if self._findings.describe:
            facts = merged([facts, self._findings.describe(facts)])
        # A folder can be deleted only after the record that lies in it.
        if records and Form.FOLDER in {form for form, _path in (*facts.paths, *facts.records)}:
            files.sort(key=lambda each: each.shape is Shape.EMPTY_DIRECTORY and is_within(records[-1].path, each.path))
        rows = facts.rows if files or not self._rows_first else ()  # The files may have just been moved.
        targets = (*rows, *files) if self._rows_first else (*files, *rows)
        return _Read(facts, targets, records, unread, bool(records or (facts.rows and not self._rows_first)))

    def _read_record(self, read: Callable[[str], Session], record: Target, reads: str) -> Session:
        if record.size_bytes <= _REMEMBERED_BYTES:
            return read(record.path)
        return self._reader.remember(record._replace(fingerprint=record.fingerprint + reads), read)

    def _measure(self, parts: Sequence[Part]) -> Iterator[Target]:
        for form, path in parts:
            root = path if path in self._roots else self._root_above(path.rpartition("/")[0] or "/")
            if target := self._measures[form](root, path):
                yield target

    def _item(self, facts: Session, read: _Read) -> Item:
        harness, last = self._harness, read.targets[-1]
        kind = facts.kind or (Kind.SUBAGENT if facts.parent else Kind.TRANSCRIPT)
        orphan = facts.orphan or (kind in CONVERSATIONS and not facts.family and not read.has_record)
        hidden = self._findings.hidden[:1] if orphan else ()
        # A folder's own time is not measured, since deleting a subagent moves it. It counts if there is no other.
        last_activity = newest(read.targets, facts.last_activity)
        if not last_activity and last.shape is Shape.EMPTY_DIRECTORY:
            last_activity = os.lstat(last.path).st_mtime
        return Item(
            id=item_id(harness, *facts.key),
            harness=harness,
            kind=kind,
            title=os.path.basename(last.path) if facts.group else _title(facts, has_record=read.has_record),
            targets=read.targets,
            last_activity=last_activity,
            session=facts.id,
            parent=facts.parent,
            project=facts.project,
            project_hint=facts.project_hint,
            directories=other_directories(facts.project, *facts.directories),
            prompt=clipped(facts.prompt) or None,
            orphan=orphan and not (facts.group and facts.family),  # A log may outlive its session.
            group=facts.group,
            owner=item_id(harness, *facts.owner) if facts.owner else None,
            needs=tuple(item_id(harness, *key) for key in sorted({*facts.needs} - {facts.key})),
            outputs=tuple([item_id(harness, *key) for key in facts.mentions]),
            in_project=facts.in_project,
            vetoes=(*facts.vetoes, *(doubt(f"its session may be in {each}, which cannot be read") for each in hidden)),
            named=facts.named,
            pinned_as=facts.pinned_as,
            locks=facts.locks,
            details=Details(
                *(facts.note, facts.archived, facts.swept_at, facts.remote, facts.branch),
                came_from=facts.came_from,
                unlisted=facts.unlisted,
            ),
        )


def _shrink_item(session: Item, shrinks: Sequence[Shrink]) -> Iterator[Item]:
    """Yield a session's `shrink` item. A hard-linked file is left out, since its twin would keep the bytes."""
    files = {each.path: each for each in session.targets if each.shape is Shape.FILE and not each.linked}
    order = {path: position for position, path in enumerate(files)}
    targets = [
        target if target.fingerprint else files[target.path]._replace(shape=target.shape, size_bytes=target.size_bytes)
        for _effect, target, _vetoes in sorted(shrinks, key=lambda shrink: order.get(shrink.target.path, 0))
        if target.fingerprint or target.path in files
    ]
    if targets:
        yield Item(
            id=item_id(session.harness, Kind.SHRINK, session.id),
            harness=session.harness,
            kind=Kind.SHRINK,
            title=session.title,
            targets=tuple(targets),
            last_activity=session.last_activity,
            session=session.session,
            parent=session.parent,
            project=session.project,
            directories=session.directories,
            details=session.details._replace(note=f"{shrinks[0].effect}; the size is an estimate"),
            owner=session.id,
            vetoes=tuple(dict.fromkeys(veto for shrink in shrinks for veto in shrink.vetoes)),
            locks=session.locks,
        )


def _title(facts: Session, *, has_record: bool) -> str:
    noun = "Subagent" if facts.parent or facts.kind is Kind.SUBAGENT else "Session" if has_record else "Lost session"
    return one_line(facts.title or facts.prompt or facts.untitled or f"{noun} {facts.id}")


def _as_member(member: _Read, head: _Read | None, family: dict[Key, _Read]) -> Session:
    """Give a subagent, scratchpad or log what it has from its session: the project, and some reasons to stay."""
    own = member.facts
    kind = own.kind or Kind.SUBAGENT
    title, last_activity = own.title, own.last_activity
    if KINDS[kind].as_young_as_owner:
        records = [record for each in family.values() for record in each.records]
        last_activity = newest(records, head and newest(head.targets, head.facts.last_activity))
        title = _title(head.facts, has_record=head.has_record) if head else title
    if head is None:
        return own._replace(last_activity=last_activity, orphan=True)
    session = head.facts
    return own._replace(
        title=title,
        last_activity=last_activity,
        project=session.project or own.project,
        project_hint=session.project_hint or own.project_hint,
        directories=(*session.directories, own.project, *own.directories),
        remote=session.remote or own.remote,
        branch=session.branch or own.branch,
        came_from=session.came_from if session.project else own.came_from,
        orphan=not head.has_record,
        vetoes=(*own.vetoes, *_inherited_vetoes(kind, head)),
    )


def _inherited_vetoes(kind: Kind, head: _Read) -> Sequence[Verdict]:
    """Return the vetoes that policy would not pass down by itself."""
    vetoes = head.facts.vetoes
    if kind is Kind.LOG:  # A log has no owner, and its session's project may be one that the user keeps.
        return [doubt("its session cannot be read")] if head.unread or any(each.failed_read for each in vetoes) else []
    if not head.targets:
        return vetoes
    is_protected = (each for each in vetoes if each.classification is Classification.PROTECTED and not each.listed)
    return list(is_protected) if KINDS[kind].part_of_owner else []
