"""Restores archives: all that was asked for, or nothing. The archives themselves stay."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from reclaimd.archives.format import RESTORED_SUFFIX, Index, Unusable
from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.mounts import read_mounts
from reclaimd.host.presence import is_absent
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import KINDS
from reclaimd.model import placeless_id
from reclaimd.reclaim.restoring.row_restore import Refusal, RowRestorer
from reclaimd.reclaim.restoring.unpacking import Unpacker
from reclaimd.reclaim.targets.compression import SUFFIX
from reclaimd.scan.archive_catalog import Catalogued, Stores, choose_archives, mark_restored, read_catalog, whole_id
from reclaimd.scan.sweeps import sweep_warnings
from reclaimd.sources import NAMES, source_named
from reclaimd.sources.base import is_own
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile, add_pins, add_successors
from reclaimd.state.restores import record_restores
from reclaimd.text import plain

_PATIENCE_SECONDS = 5.0
_CAUSES_SHOWN = 10

Restorer = Unpacker | RowRestorer


class Restored(NamedTuple):
    archives: list[Catalogued]
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class _Checked:
    entry: Catalogued
    index: Index
    absent: dict[Restorer, set[str]]


class _NameReused(Refusal):
    """A harness has written a new log under an archived one's name. The other archives are still restored."""


def restore(context: Context, item: str | None, plan: str | None) -> Restored:
    with context.state.lock("apply", patience_seconds=_PATIENCE_SECONDS) as ours:
        if not ours:
            raise ReclaimdError("a plan is being applied. Nothing was changed.", remedy="Try again when it is done.")
        catalog, stores, mounts = read_catalog(context.env), Stores(context.env), read_mounts()
        item = item and whole_id(catalog, item)
        archives, lacking, damaged = choose_archives(catalog, item, plan, stores)
        # All files come before any rows, so that a database is not locked while they are written.
        restorers = Unpacker(context.env, mounts), RowRestorer(context.env, mounts)
        checked, left_out = _check_all(context, archives, stores, restorers)
        if not any(absent for each in checked for absent in each.absent.values()):
            named = [each for each in checked if item and item in each.entry.names]
            raise _in_place_already((named or checked)[-1].index, " ".join(_older_archives(archives, catalog)))
        archives = [each.entry for each in checked]
        doubts = _root_warnings(checked)
        _unpack_all(context, checked, restorers)
    warnings = [
        f"{index.quoted_title} depends on a session that is gone and has no archive, so it may not resume."
        for index in lacking
    ]
    warnings += [warning for restorer in restorers for warning in restorer.warnings]
    warnings += [f"Another archive was used in place of {each.path}, because {each.problem}." for each in damaged]
    others = [each for each in catalog if all(each.path != bad.path for bad in damaged)]
    warnings += [*left_out, *doubts, *_older_archives(archives, others)]
    # The archives are not listed again: an error there would say that nothing was changed.
    indexes, stores = [each.index for each in checked], Stores(context.env, restorers[1].renames)
    with_rows = {each.item: back for each in indexes if each.databases and (back := stores.find(each, each.item))}
    with suppress(OSError):  # Their own ids are recorded already. These count after a move of the store.
        record_restores(context.state, map(placeless_id, with_rows.values()), context.env.now())
    with suppress(OSError, ReclaimdError):  # A pin follows a session that got a new id.
        add_successors(context, {old: [new.id, placeless_id(new)] for old, new in with_rows.items() if new.id != old})
    warnings += [*_pin_again(context, indexes, stores), *_sweep_warnings(context, indexes, stores)]
    return Restored(archives, warnings)


def _pin_again(context: Context, restored: Sequence[Index], stores: Stores) -> Iterator[str]:
    """Pin each session that came back without the pin that it had in its harness, and say so."""
    for index in (each for each in restored if each.named):
        if (item := stores.find(index, index.item)) and item.named:
            continue
        lost = f"{index.quoted_title} has lost its pin in {source_named(index.harness).label}"
        title = plain(f"{index.harness} {index.kind}: {index.title}")
        try:
            add_pins(context, PinFile([index.item], titles={index.item: title}))
        except (OSError, ReclaimdError) as error:
            yield f"{lost}, and could not be pinned here: {cause_of(error)}"
        else:
            yield f"{lost}, so it is now pinned here. `reclaimd keep --remove {index.item}` undoes that."


def _root_warnings(checked: Sequence[_Checked]) -> list[str]:
    """Warn of empty roots. They are not refused, since that is also how a root looks that was made anew."""
    roots = dict.fromkeys(root for each in checked for root, _path in each.index.places)
    return [
        f"Before this restore: {plain(cause)}. If so, mount it and restore again."
        for cause in filter(None, map(why_unavailable, roots))
    ]


def _older_archives(restored: Sequence[Catalogued], catalog: Sequence[Catalogued]) -> Iterator[str]:
    """Warn of an item's other archives. After a removal that failed halfway, the newest contains only what was left."""
    by_item = {each.item: each for each in restored}
    for older in catalog:
        newer = by_item.get(older.item)
        if newer and newer is not older and older.index and not os.path.exists(older.path + RESTORED_SUFFIX):
            yield (
                f"{older.index.quoted_title} has another archive, which may contain more: "
                f"`reclaimd restore {older.item} --plan {older.plan}`."
            )


def _check_all(
    context: Context, archives: Sequence[Catalogued], stores: Stores, restorers: Sequence[Restorer]
) -> tuple[list[_Checked], list[str]]:
    """Return what can be restored, and a warning for each archive of logs that is left out. Raise for all else."""
    checked, causes = [], {}
    left_out: list[str] = []
    for entry in archives:
        try:
            checked.append(_check(context, entry, stores, restorers))
        except Refusal as refusal:
            if isinstance(refusal, _NameReused) and len(left_out) + 1 < len(archives):
                left_out.append(f"{entry.item} was left out, because {refusal}.")
                continue
            causes[plain(str(refusal))] = refusal.remedy
    if causes:
        more = [f"And {len(causes) - _CAUSES_SHOWN:,} more."] if len(causes) > _CAUSES_SHOWN else []
        lines = [*(f"{cause}." for cause in list(causes)[:_CAUSES_SHOWN]), *more, "Nothing was changed."]
        raise ReclaimdError("\n".join(lines), remedy=" ".join(dict.fromkeys(causes.values())))
    return checked, left_out


def _in_place_already(index: Index, others: str) -> ReclaimdError:
    if index.databases:  # Rows are not compared, so the archive may contain what the database does not.
        return ReclaimdError(
            plain(f"{index.quoted_title} is in {index.record} already. Nothing was changed."),
            remedy="To go back to the archived version, archive the present one first, and then restore with --plan.",
        )
    return ReclaimdError(
        f"{index.record} is in place already, with all that belongs to it. Nothing was changed.",
        remedy=others or "`reclaimd scan --kind archive` offers the archives for deletion.",
    )


def _check(context: Context, entry: Catalogued, stores: Stores, restorers: Sequence[Restorer]) -> _Checked:
    try:
        if (index := entry.index) is None:
            raise Unusable(entry.problem)
        for root in dict.fromkeys(root for root, _path in index.places):
            _check_root(root, context)
        if not index.databases and _is_elsewhere(index, stores):
            cause = f"{index.quoted_title} is in its store already, at another path"
            raise Refusal(cause, f"`reclaimd show {index.item}` says where.")
        return _Checked(entry, index, {restorer: restorer.absent(entry.path, index) for restorer in restorers})
    except Unusable as error:
        remedy = "Use a copy of the archive, or salvage it with `tar --zstd -xf` and move it away."
        raise Refusal(f"{entry.path}: {error}", remedy) from None
    except FileExistsError as error:
        refusal = _NameReused if entry.index and KINDS[entry.index.kind].names_recur else Refusal
        raise refusal(f"{error.filename} is occupied: {cause_of(error)}", "Move aside what is in the way.") from None
    except OSError as error:
        remedy = "Repair or move aside what is in the way."
        raise Refusal(f"{error.filename or entry.path}: {cause_of(error)}", remedy) from None


def _is_elsewhere(index: Index, stores: Stores) -> bool:
    """Say whether the store has the item under other names, so that a restore would put an older copy beside it."""
    paths = {path for _root, path in index.paths}
    twins = {path.removesuffix(SUFFIX) if path.endswith(SUFFIX) else path + SUFFIX: path for path in paths}
    # One file of several may have been compressed or unpacked since, and may contain later turns.
    has_twin = any(os.path.lexists(twin) and not os.path.lexists(twins[twin]) for twin in twins.keys() - paths)
    if (index.record_is_back and not has_twin) or not stores.holds(index, index.item):
        return False
    # What a restore left when it was killed can pass for the item, but lies at the archive's own paths.
    found = stores.find(index, index.item)
    return has_twin or found is None or found.path not in paths


def _check_root(root: str, context: Context) -> None:
    remedy = "Mount its disk, move the root back, or create it again with `mkdir -m 700`."
    if (now := os.path.realpath(root)) != root:
        raise Refusal(f"the root {root} has moved to {now}", remedy)
    if is_absent(root) or not os.path.isdir(root):
        raise Refusal(f"the root {root} has moved or is gone", remedy)
    # Anyone can take a name in /tmp that has come free.
    if not is_own(root, context.env.uid) and os.stat(os.path.dirname(root)).st_mode & stat.S_ISVTX:
        raise Refusal(f"the root {root} belongs to another user", remedy)


def _unpack_all(context: Context, checked: Sequence[_Checked], restorers: Sequence[Restorer]) -> None:
    try:
        for restorer in restorers:
            for each in checked:
                if each.absent[restorer]:
                    restorer.unpack(each.entry.path, each.index, each.absent[restorer])
        # Before the rows are committed, or a crash could leave them looking as old as they were.
        items = [*(each.entry.item for each in checked), *(key for restorer in restorers for key in restorer.new_ids)]
        record_restores(context.state, items, context.env.now())
        for restorer in restorers:
            restorer.finish()
    except BaseException as error:
        # Rows that stay need their files, so the first that leaves something ends the undoing.
        left = next(filter(None, (restorer.undo() for restorer in reversed(restorers))), None)
        state = f"{plain(left[0])} was restored, and could not be removed again." if left else "Nothing was changed."
        if isinstance(error, Refusal):
            raise ReclaimdError(f"{plain(str(error))}. {state}", remedy=error.remedy) from None
        if not isinstance(error, OSError | Unusable):
            raise
        place = getattr(error, "filename", None) or each.entry.path
        raise ReclaimdError(
            f"{plain(place)}: {cause_of(error)}. {state}",
            remedy="The archives are as they were. Check the free space and permissions there, and try again.",
        ) from None
    for each in checked:
        # Without the mark, a later restore of the same plan only has more to compare.
        with suppress(OSError):
            mark_restored(each.entry.path)


def _sweep_warnings(context: Context, restored: Sequence[Index], stores: Stores) -> Iterator[str]:
    """Warn of restored sessions that their harness will delete again, since it reads their age from inside them."""
    swept = (
        index for index in restored if index.harness in NAMES and source_named(index.harness).conversations.sweep_remedy
    )
    items = [item for index in swept if (item := stores.find(index, index.item))]
    return (note.text for note in sweep_warnings(items, context.env.now()))
