"""The kinds of item, and the one table of what each means."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from reclaimd.units import DAY


class Kind(StrEnum):
    TRANSCRIPT = "transcript"
    SUBAGENT = "subagent"
    SCRATCHPAD = "scratchpad"
    LOG = "log"
    CACHE = "cache"
    DATABASE = "database"
    WORKTREE = "worktree"
    CARGO_TARGET = "cargo-target"
    ARCHIVE = "archive"
    BUILD_OUTPUT = "build-output"
    VERSION = "version"
    SHRINK = "shrink"


class Category(StrEnum):
    """How `reclaimd cleanup` divides the kinds."""

    SESSIONS = "sessions"
    WORKTREES = "worktrees"
    CARGO_TARGETS = "cargo-targets"


class Loss(StrEnum):
    """What removing an item costs, least first."""

    NOTHING = "nothing"
    REBUILDABLE = "rebuildable"
    SCRATCH = "scratch"
    HISTORY = "history"


LOSS_RANKS: Mapping[Loss, int] = {loss: rank for rank, loss in enumerate(Loss)}
# This approval loses no work, so every report that gives a next step names it.
APPROVE_REBUILDABLE = f"reclaimd approve --max-loss {Loss.REBUILDABLE}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    loss: Loss  # The least that one costs. See `Item.loss`.
    default_age_seconds: int | None  # None if age does not apply.
    label: str  # What the full-screen view calls a batch of them.
    noun: tuple[str, str]  # What a report calls one of them, and several.
    category: Category = Category.SESSIONS
    done: str = "deleted"  # What a receipt says was done with it.
    archived: bool = False  # With `archive = true` it is packed first. Otherwise nothing of it needs to be.
    is_archive: bool = False
    names_recur: bool = False  # A harness reuses the names, so an archived one may find its name taken.
    in_cleanup: bool = True  # `reclaimd cleanup` takes it.
    is_conversation: bool = False
    is_main_session: bool = False
    part_of_owner: bool = False  # It cannot be used without its owner, and shares its line in a plan.
    as_young_as_owner: bool = False
    # It makes its owner smaller, so its bytes are part of the owner's. A plan has one line for all those of a store.
    shrinks_owner: bool = False
    always_has_project: bool = False  # So if its project is unknown, it may be a kept one.
    used_by_project: bool = False  # It stays while the caller is anywhere in its project.
    nests: bool = False  # It lies wherever its project does, perhaps inside another item. So it is pinned by path.
    # Its age is that of the checkout that is its targets' root. So it may go while the checkout waits for its turn.
    as_old_as_root: bool = False
    may_be_mapped: bool = True  # A program may use its files without holding them open.


# In the order in which they are given up: the least loss first.
KINDS: Mapping[Kind, Traits] = {
    Kind.DATABASE: Traits(
        loss=Loss.NOTHING,
        noun=("database to compact", "databases to compact"),
        default_age_seconds=None,
        label="Databases to compact, which loses nothing",
        done="compacted",
    ),
    Kind.SHRINK: Traits(
        loss=Loss.NOTHING,
        noun=("session to shrink", "sessions to shrink"),
        default_age_seconds=7 * DAY,
        label="Sessions to shrink, which stay whole",
        done="shrunk",
        in_cleanup=False,
        shrinks_owner=True,
        always_has_project=True,
        may_be_mapped=False,
    ),
    Kind.CACHE: Traits(loss=Loss.REBUILDABLE, noun=("cache", "caches"), default_age_seconds=7 * DAY, label="Caches"),
    Kind.VERSION: Traits(
        loss=Loss.REBUILDABLE,
        noun=("old version", "old versions"),
        default_age_seconds=7 * DAY,
        label="Old versions of programs",
        in_cleanup=False,
    ),
    Kind.BUILD_OUTPUT: Traits(
        loss=Loss.REBUILDABLE,
        noun=("build folder", "build folders"),
        default_age_seconds=7 * DAY,
        label="Build output in idle checkouts",
        category=Category.WORKTREES,
        in_cleanup=False,
        used_by_project=True,
        nests=True,
        as_old_as_root=True,
    ),
    Kind.CARGO_TARGET: Traits(
        loss=Loss.REBUILDABLE,
        noun=("Cargo target", "Cargo targets"),
        default_age_seconds=30 * DAY,
        label="Cargo targets, which can be rebuilt",
        category=Category.CARGO_TARGETS,
        used_by_project=True,
        nests=True,
    ),
    Kind.WORKTREE: Traits(
        loss=Loss.REBUILDABLE,
        noun=("worktree", "worktrees"),
        default_age_seconds=30 * DAY,
        label="Unregistered worktrees",
        category=Category.WORKTREES,
        archived=True,
        nests=True,
    ),
    Kind.LOG: Traits(
        loss=Loss.SCRATCH,
        noun=("log", "logs"),
        default_age_seconds=7 * DAY,
        label="Logs",
        archived=True,
        names_recur=True,
        may_be_mapped=False,
    ),
    Kind.SCRATCHPAD: Traits(
        loss=Loss.SCRATCH,
        noun=("scratchpad", "scratchpads"),
        default_age_seconds=30 * DAY,
        label="Scratchpads of ended sessions",
        archived=True,
        as_young_as_owner=True,
        always_has_project=True,
    ),
    Kind.SUBAGENT: Traits(
        loss=Loss.HISTORY,
        noun=("subagent", "subagents"),
        default_age_seconds=30 * DAY,
        label="subagents",
        archived=True,
        is_conversation=True,
        part_of_owner=True,
        always_has_project=True,
        may_be_mapped=False,
    ),
    Kind.TRANSCRIPT: Traits(
        loss=Loss.HISTORY,
        noun=("conversation", "conversations"),
        default_age_seconds=30 * DAY,
        label="transcripts",
        archived=True,
        is_conversation=True,
        is_main_session=True,
        always_has_project=True,
        may_be_mapped=False,
    ),
    Kind.ARCHIVE: Traits(
        loss=Loss.HISTORY,
        noun=("archive", "archives"),
        default_age_seconds=30 * DAY,
        label="Archives, which may be the only copy",
        is_archive=True,
        in_cleanup=False,  # They are how the user undoes a deletion.
    ),
}
RANKS: Mapping[Kind, int] = {kind: rank for rank, kind in enumerate(KINDS)}
DEFAULT_AGES: Mapping[Kind, int] = {
    kind: traits.default_age_seconds for kind, traits in KINDS.items() if traits.default_age_seconds
}
CONVERSATIONS = frozenset(kind for kind, traits in KINDS.items() if traits.is_conversation)
SHRINKS = frozenset(kind for kind, traits in KINDS.items() if traits.shrinks_owner)
