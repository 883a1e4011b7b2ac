"""Removes one item: its locks, every fingerprint, then its targets in order."""

import errno
import sqlite3
from collections.abc import Container
from contextlib import ExitStack

from reclaimd.errors import cause_of
from reclaimd.host.roots import why_unavailable
from reclaimd.model import Classification, Item, Shape, Target, Verdict
from reclaimd.reclaim.locks import Busy, Locks
from reclaimd.reclaim.recheck import changed
from reclaimd.reclaim.results import Fate, Result
from reclaimd.reclaim.targets import files
from reclaimd.reclaim.targets.files import Changed, Tally
from reclaimd.reclaim.targets.rows import Databases

_TROUBLE = (Changed, OSError, sqlite3.Error)


def remove_item(
    result: Result, fresh: Item, databases: Databases, locks: Locks, mounts: Container[str], *, strict: bool
) -> None:
    """The fingerprints are the manifest's. Only locks and statements come from the `fresh` look."""
    rows = {target.path: target.rows for target in fresh.targets if target.rows}
    targets = [target._replace(rows=rows.get(target.path)) for target in result.item.targets]
    with ExitStack() as held:
        try:
            for lock in fresh.locks:
                held.enter_context(locks.holding(lock, mounts))
        except Busy as busy:
            return result.skip(Verdict(Classification.RUNNING, str(busy)))
        except OSError as error:
            return result.skip(Verdict(Classification.AMBIGUOUS, f"cannot take its lock: {cause_of(error)}", True))
        verified = _verify_all(result, targets, databases, mounts, strict=strict)
        if verified is not None:
            _remove_all(result, verified, databases, mounts, strict=strict)
    return None


def _verify_all(
    result: Result, targets: list[Target], databases: Databases, mounts: Container[str], *, strict: bool
) -> list[tuple[Target, set[int]]] | None:
    verified = []
    for target in targets:
        try:
            if target.shape is Shape.ROWS and target.rows is None:
                raise FileNotFoundError
            verified.append((target, _verify(target, databases, mounts)))
            if result.archive and target.shape is not Shape.ROWS and target.path not in result.archive.holds:
                raise Changed(target.path)
        except FileNotFoundError:
            if cause := why_unavailable(target.root):
                result.skip(Verdict(Classification.AMBIGUOUS, cause))
                return None
            result.fates[target.path] = Fate.MISSING
            if strict:
                result.skip(changed(f"{target.path} is missing"))
                return None
        except _TROUBLE as error:
            _stop(result, target, error, damaged=False)
            return None
    return verified


def _verify(target: Target, databases: Databases, mounts: Container[str]) -> set[int]:
    if target.shape is Shape.ROWS:
        databases.verify(target, mounts)
        return set()
    return files.verify(target, mounts)


def _remove_all(
    result: Result,
    verified: list[tuple[Target, set[int]]],
    databases: Databases,
    mounts: Container[str],
    *,
    strict: bool,
) -> None:
    tally, records = Tally(), _records([target for target, _seen in verified], strict=strict)
    for target, seen in verified:
        records = [record for record in records if record is not target]
        try:
            # A session that is resumed halfway through a long removal keeps whatever is left.
            for record in records:
                _verify_record(record, databases, mounts)
            if target.shape is Shape.ROWS:
                result.free_inside[target.path] = databases.remove(target, mounts)
                tally.entries += 1
            elif not files.remove(target, seen, mounts, tally):
                continue
            result.fates[target.path] = Fate.REMOVED
        except _TROUBLE as error:
            if isinstance(error, FileNotFoundError) and not strict and not files.is_present(target, mounts):
                result.fates[target.path] = Fate.MISSING
                continue
            return _stop(result, target, error, damaged=tally.entries > 0)
        finally:
            result.freed_bytes = tally.freed_bytes
    if tally.entries:
        return result.succeed(result.verdict.reason)
    return result.skip(Verdict(Classification.AMBIGUOUS, "nothing of it was left to remove"))


def _records(targets: list[Target], *, strict: bool) -> list[Target]:
    """What is checked before each removal: a last target that is a file and, if strict, the rows that follow it."""
    files_end = len(targets)
    while strict and files_end and targets[files_end - 1].shape is Shape.ROWS:
        files_end -= 1
    return [target for target in targets[:files_end][-1:] if target.shape is Shape.FILE] + targets[files_end:]


def _verify_record(record: Target, databases: Databases, mounts: Container[str]) -> None:
    try:
        _verify(record, databases, mounts)
    except FileNotFoundError:
        raise Changed(record.path) from None


def _stop(result: Result, target: Target, error: Exception, *, damaged: bool) -> None:
    if not damaged and isinstance(error, Changed):
        result.skip(changed(str(error)))
    elif not damaged and isinstance(error, OSError) and error.errno in (errno.ELOOP, errno.EXDEV):
        result.skip(Verdict(Classification.AMBIGUOUS, f"{error.filename}: {cause_of(error)}"))
    else:
        result.fail(target, error, damaged=damaged)
