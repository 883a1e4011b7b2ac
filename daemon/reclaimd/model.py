"""The values that all layers share. Paths are absolute strings; times are Unix seconds."""

import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from reclaimd.kinds import KINDS, LOSS_RANKS, SHRINKS, Kind, Loss
from reclaimd.shapes import SHAPES, Shape
from reclaimd.units import HOUR

# Nothing younger is ever deleted, whatever the settings say.
FLOOR_SECONDS = 48 * HOUR
_MTIME = attrgetter("mtime")


class Classification(StrEnum):
    """Why an item is kept or deleted. If several apply, the first one listed here is shown."""

    AMBIGUOUS = "skipped_ambiguous"
    CURRENT_REPO = "skipped_current_repo"
    ACTIVE_WORKTREE = "skipped_active_worktree"
    RUNNING = "skipped_running_session"
    DIRTY = "skipped_dirty"
    UNPUSHED = "skipped_unpushed"
    RECENT = "skipped_recent"
    PROTECTED = "skipped_protected"
    CANDIDATE = "candidate"
    DELETED = "deleted"


_CANDIDATE = Classification.CANDIDATE  # Looking a member up in its class is slow, and this is asked very often.


class Verdict(NamedTuple):
    classification: Classification
    reason: str
    failed_read: bool = False
    # The harness lists the session somewhere, or a list of such keeps cannot be read. See `sources/kit/keeps.py`.
    listed: bool = False
    spared: bool = False  # Nothing protects the item, but `scan --free` has no use for it.

    @property
    def is_candidate(self) -> bool:
        return self.classification is _CANDIDATE


class Root(NamedTuple):
    """A directory that a source looks under, with links resolved. Links below the directory are never followed."""

    role: str
    path: str
    owned: bool = True  # False where most of the content is someone else's, as in /tmp or a project.


class Statement(NamedTuple):
    sql: str
    parameters: tuple[str | int, ...] = ()


class SavedRows(NamedTuple):
    """The rows of one table that are copied into an archive."""

    table: str
    where: str  # Selects those of session ?1.
    shared: bool = False  # Other sessions may have them too, so they are restored only if absent.


class RowDeletion(NamedTuple):
    """The SQL that deletes one item from one database."""

    probes: tuple[Statement, ...]  # The digest of what these select is the target's fingerprint.
    deletes: tuple[Statement, ...]
    names: tuple[str, ...]  # No table outside `known_tables` may still contain one of these afterwards.
    known_tables: frozenset[str]
    saved: tuple[SavedRows, ...] = ()  # For an archive, in the order of insertion.
    schema: str | None = None  # The harness's own version number for the schema.


class Target(NamedTuple):
    """One thing to remove, as the scan saw it."""

    root: str
    path: str
    shape: Shape
    fingerprint: str = ""
    size_bytes: int = 0
    mtime: float = 0.0
    entries: int = 1  # Files in a tree, or rows.
    linked: tuple[int, ...] = ()  # Hard-linked inodes, by `pack_linked`. Their ctime is ignored, since twins change it.
    problem: str | None = None
    checkouts: tuple[str, ...] = ()  # Directories in a tree that contain a `.git`, or are a bare repository.
    changed_ns: int = 0  # The newest ctime in a tree, hard-linked files aside. What arrives later has a newer one.
    # The last two are never stored. An apply takes them from its own discovery.
    rows: RowDeletion | None = None
    may_unlock: bool = False  # A tool made this tree's directories read-only, and not the user.


class Share(NamedTuple):
    """The hard-linked files of one target that also have names in the same other places. See `shares.py`."""

    key: str  # The same for every target that has a name for these files.
    holders: int  # How many targets do, plus one if a name lies outside every item.
    size_bytes: int
    path: str  # The target's.
    counted_bytes: int  # How much of `size_bytes` the target's size includes.


class Lock(NamedTuple):
    """A harness's own lock file, which reclaimd locks with flock while it deletes the item."""

    root: str
    path: str
    # If set, a missing lock file is created. Like the harness, reclaimd locks this sibling file while it does so.
    guard: str | None = None


class Group(NamedTuple):
    """A set of loose files. Each is judged alone, and they are shown as one item per directory and verdict."""

    directory: str
    key: str  # Such as "debug log". It must never change: pins store the group's id, a hash of it.
    wording: str = ""  # What to call one of the files, where the key does not say it well.
    first_kind: str = ""  # The kind that an earlier release gave these files, which stays in the id.

    @property
    def noun(self) -> str:
        return self.wording or self.key


class Waiting(NamedTuple):
    """Bytes in a database that cannot be compacted now, so that deleting them gives the disk nothing back."""

    path: str
    size_bytes: int
    reason: str  # What stands in the way, and the remedy.
    harness: str


class Details(NamedTuple):
    """What is known of only some items. Removal reads none of it."""

    note: str | None = None  # What the user should know before choosing.
    archived: bool = False  # The user archived it in the harness.
    swept_at: float | None = None  # When the harness itself will delete it.
    remote: str | None = None  # The address of its repository's remote, if the session recorded one.
    branch: str | None = None  # Likewise its branch.
    likely_project: str | None = None  # If it ran in a worktree that no scan saw: the project that its path names.
    waiting: tuple[Waiting, ...] | None = None  # What a scan left out of a candidate's size. Never stored.
    working_bytes: int = 0  # How much of a session is working files, such as builds and downloads, if that is much.
    came_from: str | None = None  # If its project is a worktree that the harness made: the directory it was made from.
    unlisted: bool = False  # Its harness lists it nowhere.
    sessions: tuple[str, ...] | None = None  # For a checkout that stays: the ids of the sessions in it. Never stored.


NO_DETAILS = Details()


class Item(NamedTuple):
    """What the user chooses: one session in however many files and databases, a scratchpad, a log."""

    id: str
    harness: str
    kind: Kind
    title: str
    targets: tuple[Target, ...]  # In removal order, the identifying record last. Never empty.
    last_activity: float
    session: str | None = None
    parent: str | None = None  # The harness's id of a subagent's parent.
    project: str | None = None
    prompt: str | None = None
    orphan: bool = False
    group: Group | None = None
    owner: str | None = None  # The item id of a subagent's parent, or of a scratchpad's session.
    needs: tuple[str, ...] = ()  # Item ids that must outlive this one. A subagent needs its owner without saying so.
    in_project: bool = False  # It lies in a checkout, rather than in a harness's store or under a worktree root.
    vetoes: tuple[Verdict, ...] = ()
    real_project: str | None = None  # Where `project` leads, if that is by way of a link.
    # The harness's folder name for the project, such as "-home-me-app". It counts if `project` is unknown or differs.
    project_hint: str | None = None
    named: bool = False  # The user named or pinned it in the harness.
    inner: tuple["Item", ...] = ()  # Checkouts and Cargo targets inside its trees, which are deleted with it.
    locks: tuple[Lock, ...] = ()
    main_project: str | None = None  # If `project` is in a linked worktree: the same place in the main checkout.
    # Other ids and paths whose pins hold for it: those of an archive's item and owner, or the id of the item that an
    # earlier release made of it.
    pinned_as: tuple[str, ...] = ()
    # Item ids of shared tool outputs. They outlive it as `needs` do, but a restore does not depend on them.
    outputs: tuple[str, ...] = ()
    # Other directories that the session recorded, such as a worktree that it entered or the checkout that it came from.
    directories: tuple[str, ...] = ()
    repository_unknown: bool = False  # It ran in a worktree that is gone, and nothing says of which repository.
    left_by: str | None = None  # For what an interrupted removal left: the harness whose tree it was.
    archived_from: str | None = None  # For an archive: the harness whose item it contains.
    details: Details = NO_DETAILS
    shares: tuple[Share, ...] = ()

    @property
    def size_bytes(self) -> int:
        total = 0
        for target in self.targets:  # Half the cost of sum(), and a scan asks often.
            total += target.size_bytes
        return total

    @property
    def waiting_bytes(self) -> int:
        return sum(each.size_bytes for each in self.details.waiting) if self.details.waiting else 0

    @property
    def loss(self) -> Loss:
        """What its removal costs, with whatever lies inside it."""
        own = loss_of(self.kind, self.targets[-1].shape)
        return max([own, *(each.loss for each in self.inner)], key=LOSS_RANKS.__getitem__) if self.inner else own

    @property
    def path(self) -> str:
        return self.targets[-1].path

    @property
    def pinned_places(self) -> list[str]:
        """The paths among `pinned_as`, such as the repositories that its worktree was traced to."""
        return [each for each in self.pinned_as if each.startswith("/")]

    @property
    def counted_project(self) -> str | None:
        """The project in whose totals it counts. A worktree, and what ran in one, count for their repository."""
        return self.main_project or self.details.likely_project or self.project

    @property
    def paths(self) -> list[str]:
        return [target.path for target in self.targets if SHAPES[target.shape].takes_path]

    @property
    def vanishing_paths(self) -> list[str]:
        """Its paths, and that of a file which it compresses, since that gets another name."""
        return [*self.paths, *(target.path for target in self.targets if target.shape is Shape.UNCOMPRESSED)]

    @property
    def requirements(self) -> tuple[str, ...]:
        return requirements_of(self.kind, self.owner, self.needs) + self.outputs


class Judged(NamedTuple):
    item: Item
    verdict: Verdict


class Note(NamedTuple):
    """A warning or a remark about a harness's store as a whole."""

    harness: str
    code: str  # What the note is about, for programs. The text is for people.
    text: str
    size_bytes: int | None = None  # Set on a remark that describes some bytes. None on a warning.


class Advice(NamedTuple):
    """A pile that reclaimd will not remove, and what the user can do about it. reclaimd never runs the command."""

    harness: str
    path: str | None
    size_bytes: int
    text: str  # Plain sentences.
    command: str | None = None  # Quoted for a shell.
    item: str | None = None  # The id of the item whose bytes these are. The advice is shown only if the item is kept.
    removes: Kind | None = None  # If its command removes a whole item. A short report sums these up by kind.
    deletes: bool = False  # Its command deletes some of `item`, so it is left out if the user keeps that.
    loses_files: bool = False  # Its command also deletes files that exist nowhere else, which `text` names.
    even_if_offered: bool = False  # It is about a part of `item` that the user may want to delete instead.


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Where a command was run from. For the service, every field is empty."""

    directory: str | None = None
    repositories: tuple[str, ...] = ()  # `--repo` first, then the working directory's.
    sessions: tuple[str, ...] = ()

    @cached_property
    def places(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.directory, *self.repositories)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Pins:
    items: frozenset[str] = frozenset()
    paths: tuple[str, ...] = ()


def loss_of(kind: Kind, shape: Shape | None) -> Loss:
    """Return what removing an item of a kind costs, given the shape of its last target."""
    return Loss.SCRATCH if kind in SHRINKS and shape and SHAPES[shape].loses_scratch else KINDS[kind].loss


def requirements_of(kind: Kind, owner: str | None, needs: tuple[str, ...]) -> tuple[str, ...]:
    """Return the ids of the items that must outlive an item."""
    return (owner, *needs) if owner and KINDS[kind].part_of_owner else needs


def item_id(harness: str, *key: str) -> str:
    """Make an id that stays the same between scans. It has 12 digits, since 8 would collide at some 50,000 items."""
    return hashlib.blake2b("\0".join((harness, *key)).encode(errors="surrogatepass"), digest_size=6).hexdigest()


def ids_under(roots: Iterable[str], harness: str, session: str | None) -> list[str]:
    """Return the ids that a session had under other roots, if its ids are made of both. Its store may have moved."""
    return [item_id(harness, root, session) for root in roots if session]


def shown_id(item: Item, classification: Classification = Classification.CANDIDATE) -> str:
    """Return the id under which the user sees an item. A loose file has its group's."""
    return _group_id(item.harness, item.kind, item.group, classification) if item.group else item.id


def placeless_id(item: Item) -> str:
    """Return an id that stays the same when the item's store is moved, as to a larger disk. A pin stores it too."""
    record = item.targets[-1]
    if item.session and not item.group:
        return item_id(item.harness, "placeless", item.kind, item.parent or "", item.session)
    path, key = item.group[:2] if item.group else (record.path, "")
    place = path if item.in_project else path.removeprefix(record.root)
    return item_id(item.harness, "placeless", item.kind, place, key)


def lasting_ids(item: Item) -> list[str]:
    """Return the ids that a pin stores. A history in its project, as Aider's, is also known by its first prompt."""
    moves_with_project = item.in_project and item.prompt
    return [placeless_id(item), *([item_id(item.harness, "prompt", item.prompt or "")] if moves_with_project else ())]


def line_group(item: Item) -> Group | None:
    """Return the group whose line an item shares in a plan file: its loose files, or the shrinks of its store."""
    return Group(item.targets[-1].root, "session") if item.kind in SHRINKS else item.group


def line_id(item: Item, classification: Classification = Classification.CANDIDATE) -> str:
    """Like `shown_id`, but a shrink too has its group's id, as in a plan file."""
    group = line_group(item)
    return _group_id(item.harness, item.kind, group, classification) if group else item.id


@lru_cache(maxsize=1024)
def _group_id(harness: str, kind: Kind, group: Group, classification: Classification) -> str:
    return item_id(harness, group.first_kind or kind, group.directory, group.key, classification)


def newest(targets: Iterable[Target], *times: float | None) -> float:
    """Return the time of last activity: the latest of the targets' mtimes and the given times."""
    return max([0.0, *map(_MTIME, targets), *filter(None, times)])


class CaselessPath(str):
    """A path on a filesystem that ignores letter case and Unicode form. Compare it and others `folded`."""


def folded(path: str) -> str:
    """Return the same text for all spellings of a path that differ only in letter case or Unicode form."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())


def is_within(path: str, directory: str) -> bool:
    """Say whether `path` is `directory` or below it, by whole segments."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")
