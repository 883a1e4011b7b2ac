"""What a source says about a session: facts only. `scan/assembler.py` makes the items."""

from collections.abc import Iterable
from enum import StrEnum
from itertools import compress
from typing import Any, NamedTuple

from reclaimd.kinds import Kind
from reclaimd.model import Group, Lock, Target, Verdict

Key = tuple[str, ...]


class Form(StrEnum):
    """What is expected at a path. Anything else there keeps the session."""

    FILE = "file"
    FILE_OR_LINK = "file or link"
    TREE = "tree"
    ANY = "any"  # For the contents of a folder that only this session uses. A link counts as a file.
    FOLDER = "folder"  # A directory whose contents are listed apart. It is deleted if they leave it empty.


Part = tuple[Form, str]


class Shrink(NamedTuple):
    """A way to make a session smaller that leaves its conversation whole. All of one session's become one item."""

    effect: str  # What is done, as a clause for the user.
    # Its size is what it should free. For one of the session's own files, give no fingerprint: the assembler adds it.
    target: Target
    vetoes: tuple[Verdict, ...] = ()


class Session(NamedTuple):
    """Some facts about a session, or about a subagent, scratchpad or log of one.

    A source may give several for one `key`, such as one for each file that it comes across, and its reader gives one
    for each record. They are merged.
    """

    key: Key = ()  # The item's id is made of this, so it never changes once it is released.
    id: str | None = None  # The harness's own.
    kind: Kind | None = None  # By default a transcript or, with a parent, a subagent.

    # What is deleted, in this order. A path that does not exist is left out.
    paths: tuple[Part, ...] = ()
    records: tuple[Part, ...] = ()  # These identify the session, and are read. Without one, it is an orphan.
    rows: tuple[Target, ...] = ()  # They are deleted first if they only index the files, and otherwise last.
    # Files inside a record that is a tree. The index would otherwise miss a write to one, which changes no directory.
    read_inside: tuple[Part, ...] = ()
    shrinks: tuple[Shrink, ...] = ()
    folders: tuple[str, ...] = ()  # `Findings.list_folder` says what these contain.

    title: str | None = None
    prompt: str | None = None  # The first, which stands in for a missing title.
    untitled: str | None = None  # What stands in for both, if "Session ID" will not do.
    note: str | None = None
    last_activity: float | None = None  # As the harness recorded it. The times of the files count too.

    project: str | None = None
    project_hint: str | None = None
    directories: tuple[str | None, ...] = ()
    remote: str | None = None
    branch: str | None = None
    came_from: str | None = None

    parent: str | None = None  # The harness's id of a subagent's parent.
    owner: Key | None = None  # The session of a subagent or a scratchpad.
    # The session in whose name the layout files this. It gives its project, and decides whether this is an orphan.
    family: Key | None = None
    needs: tuple[Key, ...] = ()  # The sessions that it builds on.
    # The sessions whose files it names. They outlive it, but it resumes without them. Another session's scratchpad
    # or subagent may be among them, and stays only if the user keeps this session.
    mentions: tuple[Key, ...] = ()
    aliases: tuple[Key, ...] = ()  # Other keys for it in `needs`. Only the layout can give them, not a record.
    outputs: tuple[str, ...] = ()  # The tool outputs that it mentions, by the `Leak.name` that they match.
    locks: tuple[Lock, ...] = ()
    group: Group | None = None  # For a log, which is shown with others.
    reads: str = ""  # It must change whenever `Findings.read` or `describe` would look for something else.

    named: bool = False  # The user named or pinned it in the harness.
    pinned_as: tuple[str, ...] = ()  # Other paths to it, or other ids of it, whose pins hold for it too.
    swept_at: float | None = None  # When the harness itself will delete it.
    working_bytes: int = 0  # See `Details`. Only a review can give it.
    archived: bool = False
    unlisted: bool = False  # Its harness lists it nowhere.
    orphan: bool = False
    in_project: bool = False
    vetoes: tuple[Verdict, ...] = ()


_JOINED = frozenset(index for index, name in enumerate(Session._fields) if Session._field_defaults[name] == ()) - {0}
_LAST_ACTIVITY, _PROJECT, _DIRECTORIES = map(Session._fields.index, ("last_activity", "project", "directories"))


def merged(sessions: Iterable[Session]) -> Session:
    """Merge facts about one session. Lists are joined, the latest activity counts, and otherwise the first fact."""
    first, *others = sessions
    if not others:
        return first
    facts: list[Any] = list(first)
    for other in others:
        for index, value in compress(enumerate(other), other):
            if index in _JOINED:
                facts[index] += value
            elif not facts[index] or (index == _LAST_ACTIVITY and value > facts[index]):
                facts[index] = value
            elif index == _PROJECT:  # A pin on any of its projects covers a session.
                facts[_DIRECTORIES] += (value,)
    return Session._make(facts)


def file(path: str) -> tuple[Part]:
    return ((Form.FILE, path),)


def tree(path: str) -> tuple[Part]:
    return ((Form.TREE, path),)


def log_at(path: str, group: str, session: str, family: Key | None = None, project: str | None = None) -> Session:
    """Describe one session's log file. It is shown with the others of its directory and `group`."""
    shown_with = Group(path.rpartition("/")[0], group)
    return Session(("loose", path), session, Kind.LOG, file(path), family=family, project=project, group=shown_with)
