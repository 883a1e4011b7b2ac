"""Verifies and removes one target, in the way that its shape calls for."""

from dataclasses import dataclass, field
from typing import assert_never

from reclaimd.model import Classification, Target, Verdict
from reclaimd.reclaim.locks import Locks
from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.results import Result
from reclaimd.reclaim.targets import compression, files
from reclaimd.reclaim.targets.compaction import Compactor
from reclaimd.reclaim.targets.files import Kept, Tally
from reclaimd.reclaim.targets.rows import Databases
from reclaimd.shapes import Shape


@dataclass(frozen=True, slots=True)
class Tools:
    """What all removals of one apply share."""

    recheck: Recheck
    databases: Databases
    compactor: Compactor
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
                tools.compactor.note_deletion(target, freed)
                tools.compactor.make_room()
            return True
        case Shape.ROWS:
            result.free_inside[target.path] = tools.databases.remove(target, mounts)
            tools.compactor.note_deletion(target, result.free_inside[target.path])
        case Shape.UNCOMPRESSED:
            try:
                tally.freed_bytes += compression.shrink(target, mounts, tools.recheck.fresh_processes)
            except compression.NoRoom:
                result.lacked_room = True
                raise
        case Shape.FREE_PAGES:
            if obstacle := tools.compactor.compact(target, asked=True):
                result.lacked_room = obstacle.lacks_room
                raise Kept(Verdict(Classification.PROTECTED, obstacle.reason))
            result.compacted_bytes = tools.compactor.done[target.path].freed_bytes
        case _:
            assert_never(target.shape)
    tally.entries += 1
    return True
