"""What happened to each approved item and each of its targets."""

import errno
import os
import shlex
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.kinds import SHRINKS
from reclaimd.model import Classification, Item, Target, Verdict
from reclaimd.shapes import Shape
from reclaimd.state.reserve import is_lack_of_room

_ROWS_LEFT = "Its rows were left as they were. "
# By the shape of an item's last target: the reason that a receipt gives if the item was not simply deleted.
_DONE = {
    Shape.FREE_PAGES: "compacted; nothing was lost",
    Shape.UNCOMPRESSED: "compressed; nothing was lost",
    Shape.ROW_COPIES: "its copies were removed; the conversation is whole",
}


class Outcome(StrEnum):
    DELETED = "deleted"
    PARTIAL = "partial"
    FAILED = "failed"
    SKIPPED = "skipped"
    NOT_ATTEMPTED = "not_attempted"


class Fate(StrEnum):
    REMOVED = "removed"
    MISSING = "missing"
    FAILED = "failed"
    NOT_ATTEMPTED = "not_attempted"


class Archive(NamedTuple):
    path: str
    size_bytes: int
    targets: frozenset[str] = frozenset()  # Their paths. No other file or tree of its item may be deleted.


@dataclass(slots=True)
class Result:
    """What happened to one item. It is filled in target by target, so that it is true whenever the work stops."""

    item: Item
    verdict: Verdict = field(default=Verdict(Classification.CANDIDATE, "the work stopped before its turn"))
    outcome: Outcome = Outcome.NOT_ATTEMPTED
    fates: dict[str, Fate] = field(default_factory=dict)  # By path. A target without one was not attempted.
    errors: dict[str, str] = field(default_factory=dict)
    remedy: str | None = None
    freed_bytes: int = 0
    compacted_bytes: int = 0  # Apart from `freed_bytes`, since a receipt counts these under their database.
    free_inside: dict[str, int] = field(default_factory=dict)  # By database.
    archive: Archive | None = None  # The loose files of a group share one.
    usage_bytes: int = 0  # The room that the stubs of its token counts take.
    usage_not_kept: str | None = None  # Why counts were lost.
    lacked_room: bool = False  # It is still whole, and only more free space was needed.

    def reset(self) -> None:
        """Forget a turn in which nothing was removed, before the item gets another."""
        self.outcome, self.fates, self.errors, self.remedy = Outcome.NOT_ATTEMPTED, {}, {}, None
        self.lacked_room = False

    def supersede(self) -> None:
        """Record that a shrink had nothing to do, since the same plan deleted its session."""
        self.fates = {target.path: Fate.MISSING for target in self.item.targets}
        self.errors, self.remedy, self.freed_bytes, self.free_inside = {}, None, 0, {}
        self.outcome, self.verdict = Outcome.DELETED, Verdict(Classification.DELETED, "its session was deleted instead")

    def skip(self, verdict: Verdict) -> None:
        self.outcome, self.verdict = Outcome.SKIPPED, verdict

    def succeed(self, reason: str) -> None:
        reason = _DONE.get(self.item.targets[-1].shape, reason)
        self.outcome, self.verdict = Outcome.DELETED, Verdict(Classification.DELETED, reason)

    def fail(self, target: Target, error: Exception, *, damaged: bool) -> None:
        place = error.filename if isinstance(error, OSError) and str(error.filename).startswith("/") else target.path
        self.fates[target.path] = Fate.FAILED
        self.errors[target.path] = cause_of(error) if place == target.path else f"{place}: {cause_of(error)}"
        self.outcome = Outcome.PARTIAL if damaged else Outcome.FAILED
        self.lacked_room = not damaged and is_lack_of_room(error)
        self.verdict = Verdict(Classification.CANDIDATE, cause_of(error))
        is_in_tree = place.startswith(f"{target.path}/") or (target.shape is Shape.TREE and _is_read_only(place))
        self.remedy = _remedy(error, target.path if is_in_tree else os.path.dirname(place))
        if self.item.kind in SHRINKS:
            self.remedy = f"The conversation is whole. {self.remedy.removeprefix(_ROWS_LEFT)}"


def _is_read_only(directory: str) -> bool:
    return os.path.isdir(directory) and not os.access(directory, os.W_OK, effective_ids=True)


def is_superseded(item: Item, results: Mapping[str, Result]) -> bool:
    """Say whether the item is a shrink whose session has been deleted. `results` are by item id."""
    session = results.get(item.owner or "") if item.kind in SHRINKS else None
    return session is not None and session.outcome is Outcome.DELETED


def _remedy(error: Exception, directory: str) -> str:
    """Say what to do about an error. `directory` is the whole tree, since hundreds in it may be read-only."""
    again = "then run `reclaimd scan`, which offers what is left"
    if isinstance(error, sqlite3.IntegrityError):
        return f"{_ROWS_LEFT}Delete this session in the harness, or upgrade reclaimd."
    if isinstance(error, sqlite3.Error):
        return f"{_ROWS_LEFT}Close the harness and check the free space, {again}."
    number = error.errno if isinstance(error, OSError) else None
    if number == errno.EACCES:
        return f"Allow it with `chmod -R u+rwX {shlex.quote(directory)}` (chown if it is not yours), {again}."
    if number == errno.EPERM:
        return f"Check its owner, and whether it is immutable (lsattr, or ls -lO), {again}."
    if number in (errno.EROFS, errno.EIO, errno.ENOSPC):
        return f"Check that the disk is healthy, writable and not full, {again}."
    if number in (errno.EXDEV, errno.EBUSY):
        return f"Unmount it, {again}."
    return "Run `reclaimd scan`, which offers what is left once it is idle."
