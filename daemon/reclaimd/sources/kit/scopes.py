"""What `reclaimd subagents` asks of its harness's source."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from reclaimd.host.reader import Reader
from reclaimd.model import Item
from reclaimd.sources.base import Findings, Search, Source

REPAIR = "Repair it or move it away, then ask for a new preview."


class Reach(StrEnum):
    PROJECT = "project"
    GLOBAL = "global"
    ALL = "all"


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    reach: Reach
    root: str
    worktree: str | None  # Only for one project.
    projects: frozenset[str]  # Their ids. Empty for all.
    outside: frozenset[str]  # The ids of the projects that are no repository.
    places: tuple[str, ...]  # The directories and databases that contain its records.


class ScopedStore(Protocol):
    """One reading of a store whose sessions are divided by project."""

    @property
    def is_readable(self) -> bool:
        """Whether it could be read well enough to list the sessions."""

    def resolve_scope(self, reach: Reach, directory: str | None, reader: Reader) -> Scope:
        """Find the scope that a command in this directory means. Raises PlanRefused at any doubt."""

    def holds(self, scope: Scope, session: Item) -> bool:
        """Say whether a session is in the scope."""

    def scope_name(self, scope: Scope, session: Item) -> str:
        """Name a session's own scope: "global", or its project's directory."""

    def may_hide_files(self, path: str) -> bool:
        """Say whether a path that could not be read may contain files of the scope's sessions."""

    def audit(self, session: Item) -> Iterable[str]:
        """Read all of a session's files, and give a cause for each that is not as it should be."""

    def count_files(self, items: Iterable[Item]) -> Mapping[str, int]:
        """Count the items' paths by what they are, such as diffs."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ScopedFindings(Findings):
    stores: Sequence[ScopedStore]


@dataclass(frozen=True, slots=True, kw_only=True)
class ScopedSource(Source):
    """A source whose findings are `ScopedFindings`."""

    store_directories: Callable[[Search], Sequence[str]]  # Where its stores should be, whether or not they are.
