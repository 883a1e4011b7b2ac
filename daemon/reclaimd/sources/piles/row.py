"""The fields of a row: a harness or tool whose layout is data."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from reclaimd.host.processes import ProcessTable
from reclaimd.host.walk import Entries
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item, Lock, Root, Target, Verdict
from reclaimd.sources.base import Pile, Search
from reclaimd.sources.piles.look import Look

# Given a root and a path under it, returns a project's path or, where that cannot be told, what the harness calls it.
Workspace = Callable[[Look, str, str], str | None]
# Called with each directory of a tree and its entries, parents first. It yields a reason for each file that
# would not come back.
Strangers = Callable[[str, Entries], Iterable[str]]

# Parts of several rows' remedies.
UNTRIED = "That has not been tested with the program, so keep a copy"
PROFILE_REMEDY = "close that browser and delete the folder. Its sign-ins are lost"


def database_files(path: str) -> tuple[str, ...]:
    """Return the patterns of a SQLite database: its side files, then itself."""
    return tuple(path + suffix for suffix in ("-wal", "-shm", ".backup", ""))


class Part(NamedTuple):
    """One sort of thing that is only reported. All of it that belongs to one workspace becomes one item."""

    patterns: tuple[str, ...]  # Globs, as `Look.matching` reads them.
    # Give one of these two. With the workspace it makes the item's id, so it never changes once it is released.
    noun: str = ""  # What one session is called, for a title that counts them. `a.json` and `a.jsonl` are one.
    title: str = ""
    folders: str = ""  # A glob for the workspaces' own folders, if there are any. `patterns` then start in each.
    workspace: Workspace = lambda _look, _root, _path: None  # Asked about each of `folders`, or else each match.
    kind: Kind = Kind.TRANSCRIPT
    remedy: str = ""  # In place of the row's.
    advise: Callable[[Item, Look], Advice | None] = lambda _item, _look: None  # Better advice than the remedy.


class About(NamedTuple):
    """What is known of one thing that may be deleted: a match of an `Offer`, or an old version."""

    title: str
    # Reads the disk in a scan, and again just before the item is deleted. It may raise OSError or ValueError.
    why_kept: Callable[[], Verdict | None] = lambda: None
    # The tool's own sign of use. Command lines, and open or mapped files, are checked for every item.
    in_use: Callable[[ProcessTable], Verdict | None] = lambda _table: None
    programs: tuple[str, ...] = ()  # While one of these cannot be inspected, it may be using the item.
    locks: tuple[Lock, ...] = ()
    project: str | None = None
    main_project: str | None = None  # As in `Item`.
    in_project: bool = False
    may_unlock: bool = False  # As in `Target`.
    last_activity: float = 0.0  # The times of its files count too.
    note: str | None = None
    remedy: str = ""  # Advice on one that is kept, in sentences.
    command: str | None = None


Version = tuple[Target, About]  # An old version that its source has found and measured.


class Offer(NamedTuple):
    """One sort of thing that may be deleted. Each match is an item."""

    folders: str  # A glob below the root, as `Look.matching` reads it.
    name: str  # A regular expression for the matches in those.
    describe: Callable[[Look, str], About]  # If it raises OSError or ValueError, the match stays.
    kind: Kind = Kind.CACHE
    strangers: Callable[[str], Strangers] | None = None  # It is given the match's path.


class ToolCache(NamedTuple):
    """A package manager's cache. Only the tool's own command may delete from it."""

    title: str
    command: str
    effect: str  # What the command does, in sentences that lead up to it.
    entries: str = ""  # A glob for its directories, if it is not the whole root.
    lock: str = ""  # A file that keeps the command waiting while a process has it open.
    # Given its root, yields the directories that projects depend on otherwise than by hard links.
    needed: Callable[[str], Iterable[str]] = lambda _root: ()
    users: Callable[[str], Iterable[str]] = lambda _root: ()  # Given its root, yields the paths that it says use it.
    cloned_into: tuple[str, ...] = ()  # The names of the folders into which the tool clones its files on macOS.


class Place(NamedTuple):
    """Roots that share a layout."""

    role: str
    locations: tuple[str, ...]  # As `sources/kit/locations.py` reads them.
    parts: tuple[Part, ...] = ()
    offers: tuple[Offer, ...] = ()
    cache: ToolCache | None = None
    owned: bool = True  # False if the rest of such a root is not the agent's.
    needs: str = ""  # A glob. A directory with no match is no root, since other programs make it too.
    in_project: bool = False  # Its roots lie in the user's checkouts.


class Row(NamedTuple):
    name: str
    label: str
    places: tuple[Place, ...]
    remedy: str = ""  # How the user can clear its parts, as a clause.
    shared: bool = False  # As in `Source`.
    subject: str = "these"  # What its note calls its items, where a full source has others beside them.
    command: str | None = None  # The command that does so, if it needs nothing filled in.
    programs: tuple[str, ...] = ()  # As in `Source`.
    piles: tuple[Pile, ...] = ()  # As in `Source`.
    extensions: tuple[str, ...] = ()  # Its editor extensions, as `publisher.name`. Their obsolete versions are offered.
    # Finds roots that no location can name, given those that were found.
    more_roots: Callable[[Sequence[Root], Search], Iterable[Root]] = lambda _roots, _search: ()
