"""Removes one item: its locks, every fingerprint, then its targets in order."""

import errno
import sqlite3
from contextlib import ExitStack

from reclaimd.errors import cause_of
from reclaimd.host.roots import why_unavailable
from reclaimd.model import Classification, Item, Target, Verdict
from reclaimd.plans.archivable import goes_in_archive
from reclaimd.reclaim.locks import Busy
from reclaimd.reclaim.recheck import changed
from reclaimd.reclaim.results import Fate, Result
from reclaimd.reclaim.targets import actions
from reclaimd.reclaim.targets.actions import Tools
from reclaimd.reclaim.targets.files import Changed, Kept, Tally, is_present
from reclaimd.shapes import Shape

_TROUBLE = (Changed, Kept, OSError, sqlite3.Error)


def remove_item(result: Result, tools: Tools) -> None:
    """Remove the item if all of it is as planned. Its locks, and how to remove it, come from the new discovery."""
    fresh = tools.recheck.items[result.item.id]
    if fresh.locks or result.archive:
        tools.recheck.walks.forget_recent()  # They were made before the locks were held, or the archive written.
    with ExitStack() as held:
        try:
            for lock in fresh.locks:
                held.enter_context(tools.locks.holding(lock, tools.recheck.mounts))
        except Busy as busy:
            return result.skip(Verdict(Classification.RUNNING, str(busy)))
        except OSError as error:
            return result.skip(Verdict(Classification.AMBIGUOUS, f"cannot take its lock: {cause_of(error)}", True))
        verified = _verify_all(result, targets_to_remove(result.item, fresh), tools)
        if verified is not None:
            _remove_all(result, verified, tools)
    return None


def targets_to_remove(planned: Item, fresh: Item) -> list[Target]:
    """Return the planned targets, with the fields that no plan stores taken from the new discovery."""
    found = {(each.path, each.shape): each for each in fresh.targets if each.rows or each.may_unlock}
    pairs = ((target, found.get((target.path, target.shape))) for target in planned.targets)
    return [old._replace(rows=new.rows, may_unlock=new.may_unlock) if new else old for old, new in pairs]


def _verify_all(result: Result, targets: list[Target], tools: Tools) -> list[tuple[Target, set[int]]] | None:
    """Return each target that is still there, with its entries. If the item stays, say why and return None."""
    verified = []
    for target in targets:
        try:
            verified.append((target, actions.verify(target, tools)))
            if result.archive and goes_in_archive(result.item, target) and target.path not in result.archive.targets:
                raise Changed(target.path)
        except FileNotFoundError:
            if cause := why_unavailable(target.root):
                result.skip(Verdict(Classification.AMBIGUOUS, cause))
                return None
            result.fates[target.path] = Fate.MISSING
            if tools.strict:
                result.skip(changed(f"{target.path} is missing"))
                return None
        except _TROUBLE as error:
            _stop(result, target, error, damaged=False)
            return None
    return verified


def _remove_all(result: Result, verified: list[tuple[Target, set[int]]], tools: Tools) -> None:
    tally, records = Tally(), _records([target for target, _seen in verified], strict=tools.strict)
    for target, seen in verified:
        records = [record for record in records if record is not target]
        try:
            # A session that is resumed halfway through a long removal keeps whatever is left.
            for record in records:
                _verify_record(record, tools)
            if actions.remove(target, seen, tools, tally, result):
                result.fates[target.path] = Fate.REMOVED
        except _TROUBLE as error:
            if (
                isinstance(error, FileNotFoundError)
                and not tools.strict
                and not is_present(target, tools.recheck.mounts)
            ):
                result.fates[target.path] = Fate.MISSING
                continue
            return _stop(result, target, error, damaged=tally.entries > 0)
        finally:
            result.freed_bytes = tally.freed_bytes
    if tally.entries:
        return result.succeed(result.verdict.reason)
    return result.skip(Verdict(Classification.AMBIGUOUS, "nothing of it was left to remove"))


def _records(targets: list[Target], *, strict: bool) -> list[Target]:
    """Return the targets to verify again before each removal: the last file, and in a strict plan the rows after it."""
    end = len(targets)
    while strict and end and targets[end - 1].shape in (Shape.ROWS, Shape.ROW_COPIES):
        end -= 1
    return [each for each in targets[:end][-1:] if each.shape is Shape.FILE] + targets[end:]


def _verify_record(record: Target, tools: Tools) -> None:
    try:
        actions.verify(record, tools)
    except FileNotFoundError:
        raise Changed(record.path) from None


def _stop(result: Result, target: Target, error: Exception, *, damaged: bool) -> None:
    if not damaged and isinstance(error, Kept):
        result.skip(error.verdict)
    elif not damaged and isinstance(error, Changed):
        result.skip(changed(str(error)))
    elif not damaged and isinstance(error, OSError) and error.errno in (errno.ELOOP, errno.EXDEV):
        result.skip(Verdict(Classification.AMBIGUOUS, f"{error.filename}: {cause_of(error)}"))
    else:
        result.fail(target, error, damaged=damaged)
