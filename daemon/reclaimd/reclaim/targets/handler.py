"""What a handler does for its shape of target, and what it is given to do it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

from reclaimd.archives.format import Index
from reclaimd.host.environment import Environment
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.model import Target, Verdict
from reclaimd.reclaim.results import Fate, Result
from reclaimd.reclaim.targets import files
from reclaimd.reclaim.targets.compaction import Compaction
from reclaimd.reclaim.targets.files import Tally
from reclaimd.reclaim.targets.rows import Databases


class Kept(Exception):
    """A handler found a reason to leave its target as it is."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.reason)
        self.verdict = verdict


class Refusal(Exception):
    """Why a restore cannot be done."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


class Watched(Enum):
    """When an item's last target is verified again before each of its other targets goes."""

    NEVER = auto()
    ALWAYS = auto()
    IN_STRICT_PLANS = auto()


class Snapshot(Protocol):
    """An apply's latest view of the machine."""

    mounts: frozenset[str]

    def fresh_processes(self) -> ProcessTable: ...


@dataclass(frozen=True, slots=True)
class Tools:
    """What the handlers share for the length of one apply."""

    snapshot: Snapshot
    databases: Databases
    compactions: dict[str, Compaction]  # By database.

    @property
    def mounts(self) -> Container[str]:
        return self.snapshot.mounts


class Packer(Protocol):
    """An archive that is being written."""

    def add_entry(self, target: Target, mounts: Container[str]) -> None: ...

    def add_tree(self, target: Target, verified: set[int], mounts: Container[str]) -> None: ...

    def add_rows(self, table: str, content: bytes) -> None: ...


class Restorer(Protocol):
    """Puts back one sort of content for the length of one restore, and can take all of it back until all are done."""

    @property
    def warnings(self) -> Sequence[str]: ...

    @property
    def new_ids(self) -> Sequence[str]:
        """The item ids of the sessions that `unpack` could not put back under their old ones."""

    def absent(self, archive: str, index: Index) -> set[str]:
        """Return what is to be put back. Change nothing, and raise Refusal, Unusable or OSError if it cannot be."""

    def unpack(self, archive: str, index: Index, absent: Container[str]) -> None: ...

    def finish(self) -> None: ...

    def undo(self) -> list[str]:
        """Return what could not be taken back."""


class Evidence(NamedTuple):
    """What is known of a target's item after a crash."""

    unseen: str | None  # Why one of its paths cannot be seen.
    ended: bool  # Its record, which goes last, is gone.
    # By a fresh discovery: None if the item still has the target, REMOVED if not, FAILED if its store was not read.
    discovered: Callable[[Target], Fate | None]
    found: Callable[[Target], Target | None]  # The target as that discovery has it.


class Remains(NamedTuple):
    """What a crash left of a target. By default, all of it."""

    gone: bool = False
    begun: bool = False  # Part of it is gone.
    unknown: str | None = None  # Why that cannot be told.
    freed_bytes: int = 0
    free_inside_bytes: int | None = None


class Handler(ABC):
    watched = Watched.NEVER
    goes_last = False  # Its items wait for all others, which may make room for them.
    may_stay = False  # `remove` may leave it, and its item still counts as deleted.
    done: str | None = None  # The reason in a receipt, in place of the policy's.
    # Called with the mounts. Handlers that name the same restorer share one. They work in the order of HANDLERS.
    restorer: Callable[[Environment, Container[str]], Restorer] | None = None

    @abstractmethod
    def verify(self, target: Target, tools: Tools) -> set[int]:
        """Compare the target with its fingerprint, and return the entries that `remove` may take.

        Raises Changed, FileNotFoundError if it is gone, another OSError, or sqlite3.Error.
        """

    @abstractmethod
    def remove(self, target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
        """Reclaim the target, and count it in `tally`. Return False if it stays. Raises Kept, or as `verify` does."""

    @abstractmethod
    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        """Say what a crash left of a target whose path is still there. `now` is what `measure` found."""

    def is_present(self, target: Target, mounts: Container[str]) -> bool:
        """Return False only if the target is proven gone."""
        return files.is_present(target, mounts)

    def was_written(self, record: Target, mounts: Container[str]) -> bool:
        """Say whether a session's record has changed. Only shapes for which that is cheap to tell answer yes."""
        return False

    def measure(self, target: Target, reader: Reader) -> Target | None:
        """Return what is at the target's path now, or None if nothing is."""
        return reader.entry(target.root, target.path)

    def pack(self, target: Target, packer: Packer, mounts: Container[str]) -> None:
        """Verify the target and add it to an archive. Only a shape that is `archived` is asked to."""
        raise NotImplementedError(f"{target.shape} is not archived")

    def tidy(self, target: Target, mounts: Container[str]) -> None:  # noqa: B027
        """After a crash, remove the unfinished files that `remove` had made. Most shapes make none."""

    def finish(self, target: Target, tools: Tools, result: Result) -> None:  # noqa: B027
        """Do what has to wait until every item has had its turn. Most shapes have nothing to do."""


def freed_bytes(planned: Target, *, left_bytes: int) -> int:
    """Work out what a crashed apply freed. Hard links count for nothing: their twins may still hold the bytes."""
    return 0 if planned.linked else max(0, planned.size_bytes - left_bytes)
