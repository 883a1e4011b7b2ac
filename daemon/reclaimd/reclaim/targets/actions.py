"""Verifies and removes one target, in the way that its shape calls for."""

from dataclasses import dataclass, field
from typing import assert_never

from reclaimd.model import Classification, Target, Verdict
from reclaimd.reclaim.locks import Locks
from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.results import Result
from reclaimd.reclaim.targets import compression, files
from reclaimd.reclaim.targets.compaction import Compaction, compact
from reclaimd.reclaim.targets.files import Kept, Tally
from reclaimd.reclaim.targets.rows import Databases
from reclaimd.shapes import Shape


@dataclass(frozen=True, slots=True)
class Tools:
    """What all removals of one apply share."""

    recheck: Recheck
    databases: Databases
    compactions: dict[str, Compaction]  # By database.
    strict: bool  # The plan stops at the first change or failure.
    locks: Locks = field(default_factory=Locks)


def verify(target: Target, tools: Tools) -> set[int]:
    """Compare a target with its fingerprint. For a tree, return the entries that `remove` may delete.

    Raises Changed, FileNotFoundError if the target is gone, another OSError, or sqlite3.Error.
    """
    mounts = tools.recheck.mounts
    match target.shape:
        case Shape.FILE | Shape.TREE | Shape.EMPTY_DIRECTORY:
            return tools.recheck.walks.verify(target, mounts)
        case Shape.UNCOMPRESSED:
            files.verify(target._replace(shape=Shape.FILE), mounts)
        case Shape.ROWS | Shape.ROW_COPIES:
            if target.rows is None:  # The recheck found no rows.
                raise FileNotFoundError
            tools.databases.verify(target, mounts)
        case Shape.FREE_PAGES:
            pass  # Compacting keeps whatever the database contains by then.
        case _:
            assert_never(target.shape)
    return set()


def remove(target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
    """Delete or shrink a target, and count it in `tally`. Return False for a directory that stays as it is not empty.

    Raises Kept, or whatever `verify` raises.
    """
    mounts = tools.recheck.mounts
    match target.shape:
        case Shape.FILE | Shape.TREE | Shape.EMPTY_DIRECTORY:
            return files.remove(target, verified, mounts, tally)
        case Shape.ROW_COPIES:
            for freed in tools.databases.remove_in_batches(target, mounts):
                result.free_inside[target.path] = result.free_inside.get(target.path, 0) + freed
                tally.entries += 1
            return True
        case Shape.ROWS:
            result.free_inside[target.path] = tools.databases.remove(target, mounts)
        case Shape.UNCOMPRESSED:
            tally.freed_bytes += compression.shrink(target, mounts, tools.recheck.fresh_processes)
        case Shape.FREE_PAGES:
            compaction = compact_database(target, tools, asked=True)
            if compaction.blocked:
                raise Kept(Verdict(Classification.PROTECTED, compaction.blocked))
            result.compacted_bytes = compaction.freed_bytes
        case _:
            assert_never(target.shape)
    tally.entries += 1
    return True


def compact_database(target: Target, tools: Tools, *, asked: bool) -> Compaction:
    tools.databases.close()  # Our own connection would keep the compaction out.
    table = tools.recheck.fresh_processes()
    tools.compactions[target.path] = compact(target, table, tools.recheck.mounts, asked=asked)
    return tools.compactions[target.path]
