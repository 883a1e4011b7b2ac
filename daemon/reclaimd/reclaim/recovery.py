"""After a crash nothing resumes: the receipt is written from what is on disk."""

import json
from collections.abc import Mapping
from contextlib import suppress

from reclaimd.history import plans
from reclaimd.history.plans import PlanState
from reclaimd.host.mounts import read_mounts
from reclaimd.host.reader import Reader
from reclaimd.model import Item, Shape, Target
from reclaimd.planning.ballot import chosen_items, parse_ballot
from reclaimd.planning.context import Context
from reclaimd.planning.documents import Document
from reclaimd.planning.manifest import Manifest, decode
from reclaimd.reclaim.archiving import adopt_archives
from reclaimd.reclaim.receipt import build_receipt, write_postponed_files, write_receipt
from reclaimd.reclaim.recheck import look_again
from reclaimd.reclaim.results import Fate, Result

_INTERRUPTED = (
    "reclaimd was interrupted, so this receipt was written afterwards from what is on disk. "
    "Run `reclaimd scan`, which offers what is left."
)
_UNKNOWN = "it could not be read after the interruption, so its state is unknown"


def recover(context: Context) -> list[Document]:
    """Return the receipts that it wrote. One that finds no room waits for the next call, and holds up nothing.

    The caller holds the apply lock, so nothing is being applied.
    """
    with context.state.history() as history:
        entries = plans.plans_in(history, PlanState.APPLYING)
        interrupted = [(decode(plans.stored_manifest(history, entry.id)), entry.intent or "") for entry in entries]
    receipts = []
    for manifest, intent in interrupted:
        receipt = _written_receipt(context, manifest) or _receipt_from_disk(context, manifest, intent)
        if write_receipt(context, manifest, receipt):
            receipts.append(receipt)
    write_postponed_files(context)
    return receipts


def recover_if_idle(context: Context) -> None:
    with context.state.lock("apply") as idle:
        if idle:
            recover(context)


def _written_receipt(context: Context, manifest: Manifest) -> Document | None:
    with suppress(FileNotFoundError, ValueError), open(context.state.receipt_file(manifest.id), "rb") as file:
        return dict(json.load(file))
    return None


def _receipt_from_disk(context: Context, manifest: Manifest, intent: str) -> Document:
    ballot = parse_ballot(intent.encode())
    items = chosen_items(manifest, ballot)
    row_fates = _row_fates(context, manifest, items)
    mounts = read_mounts()
    results = [_result(item, row_fates, mounts) for item in items]
    if ballot.archive:
        adopt_archives(context, manifest.id, results)
    return build_receipt(context, manifest, results, {}, _INTERRUPTED)


def _row_fates(context: Context, manifest: Manifest, items: list[Item]) -> dict[tuple[str, str], Fate]:
    """By item id and database, for rows that a fresh look no longer finds. They are gone only if it could read."""
    planned = [(item, each.path) for item in items for each in item.targets if each.shape is Shape.ROWS]
    found = {item.id: item for item in (look_again(context, manifest).items if planned else [])}
    unread = {key for key, item in found.items() if any(veto.failed_read for veto in item.vetoes)}
    troubled = {found[key].harness for key in unread}
    fates = {}
    for item, path in planned:
        fresh = found.get(item.id)
        if fresh is None or all(target.path != path for target in fresh.targets):
            unsure = item.id in unread if fresh else item.harness in troubled
            fates[item.id, path] = Fate.FAILED if unsure else Fate.REMOVED
    return fates


def _result(item: Item, row_fates: Mapping[tuple[str, str], Fate], mounts: frozenset[str]) -> Result:
    result = Result(item)
    left: dict[Target, Target] = {}  # As planned, and as it is now.
    unknown = []
    # The record goes last, so when it is gone, so are the rows.
    ended = item.targets[-1].shape is not Shape.ROWS and _remains(item.targets[-1], mounts) is None
    for target in item.targets:
        rows = row_fates.get((item.id, target.path))
        if rows is Fate.REMOVED or (rows and ended):
            result.fates[target.path] = Fate.REMOVED
            result.free_inside[target.path] = target.size_bytes
        elif (now := _remains(target, mounts)) is None:
            result.fates[target.path] = Fate.REMOVED
            result.freed_bytes += target.size_bytes
        else:
            left[target] = now
            unknown += [target] if rows or now.problem else []
    # Targets go in order, so only the first that is left can be half removed. A bare directory may stay for good.
    solid = [each for each in left if each.shape is not Shape.EMPTY_DIRECTORY]
    stalled = next(iter(solid if solid or ended else left), None)
    if unknown:
        for target in unknown:
            result.fail(target, InterruptedError(_UNKNOWN), damaged=True)
    elif stalled is None and result.fates:
        result.succeed("it was gone after the interruption")
    elif stalled and (result.fates or _has_shrunk(stalled, left[stalled])):
        result.freed_bytes += max(0, stalled.size_bytes - left[stalled].size_bytes)
        result.fail(stalled, InterruptedError("reclaimd was interrupted here"), damaged=True)
    return result


def _remains(target: Target, mounts: frozenset[str]) -> Target | None:
    """None if it is gone. A receipt is for good, so a read that fails is tried once more."""
    if target.shape in (Shape.ROWS, Shape.FREE_PAGES):
        return target
    measure = Reader.empty_directory if target.shape is Shape.EMPTY_DIRECTORY else Reader.entry
    now = measure(Reader(mounts=mounts), target.root, target.path)
    return measure(Reader(mounts=mounts), target.root, target.path) if now and now.problem else now


def _has_shrunk(planned: Target, now: Target) -> bool:
    return planned.shape is Shape.TREE and (now.entries < planned.entries or now.size_bytes < planned.size_bytes)
