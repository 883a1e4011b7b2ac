"""The fields of a row in the table of report-only harnesses."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item, Root
from reclaimd.sources.base import Pile, Search
from reclaimd.sources.piles.reported.look import Look
from reclaimd.sources.piles.versions import Version

# Given a root and a path under it, returns a project's path or, where that cannot be told, what the harness calls it.
Workspace = Callable[[Look, str, str], str | None]


class Part(NamedTuple):
    """One sort of thing that a harness stores. All of it that belongs to one workspace becomes one item."""

    patterns: tuple[str, ...]  # Globs, as `Look.matching` reads them.
    # Give one of these two. With the workspace it makes the item's id, so it never changes once it is released.
    noun: str = ""  # What one session is called, for a title that counts them. `a.json` and `a.jsonl` are one.
    title: str = ""
    folders: str = ""  # A glob for the workspaces' own folders, if there are any. `patterns` then start in each.
    workspace: Workspace = lambda _look, _root, _path: None  # Asked about each of `folders`, or else each match.
    kind: Kind = Kind.TRANSCRIPT
    remedy: str = ""  # In place of the row's.
    advise: Callable[[Item, Look], Advice | None] = lambda _item, _look: None  # Better advice than the remedy.


class Place(NamedTuple):
    """Roots that share a layout."""

    role: str
    locations: tuple[str, ...]  # As `sources/kit/locations.py` reads them.
    parts: tuple[Part, ...] = ()
    macos: tuple[str, ...] = ()  # Its locations there, if they differ.
    owned: bool = True  # False if the rest of such a root is not the agent's.
    needs: str = ""  # A glob. A directory with no match is no root, since other programs make it too.
    in_project: bool = False  # Its roots lie in the user's checkouts.


class Row(NamedTuple):
    name: str
    label: str
    places: tuple[Place, ...]
    remedy: str  # How the user can clear its sessions, as a clause.
    subject: str = "these"  # What its note calls its items, where a full source has others beside them.
    command: str | None = None  # The command that does so, if it needs nothing filled in.
    programs: tuple[str, ...] = ()  # As in `Source`.
    piles: tuple[Pile, ...] = ()  # As in `Source`.
    extensions: tuple[str, ...] = ()  # Its editor extensions, as `publisher.name`. Their obsolete versions are offered.
    # Finds roots that no location can name, given those that were found.
    more_roots: Callable[[Sequence[Root], Search], Iterable[Root]] = lambda _roots, _search: ()
    versions: Callable[[Look], Iterable[Version]] | None = None  # Old versions of its program, which are offered.
