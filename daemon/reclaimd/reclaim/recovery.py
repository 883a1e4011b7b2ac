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
from reclaimd.reclaim import files
from reclaimd.reclaim.archiving import adopt_archives
from reclaimd.reclaim.receipt import build_receipt, write_receipt
from reclaimd.reclaim.recheck import look_again
from reclaimd.reclaim.results import Fate, Result

_INTERRUPTED = (
    "reclaimd was interrupted, so this receipt was written afterwards from what is on disk. "
    "Run `reclaimd scan`, which offers what is left."
)
_UNKNOWN = "it could not be read after the interruption, so its state is unknown"


def recover(context: Context) -> list[Document]:
    """Returns the receipts that it wrote. The caller holds the apply lock, so nothing is being applied."""
    with context.state.history() as history:
        entries = plans.plans_in(history, PlanState.APPLYING)
        interrupted = [(decode(plans.stored_manifest(history, entry.id)), entry.intent or "") for entry in entries]
    receipts = []
    for manifest, intent in interrupted:
        receipts.append(_written_receipt(context, manifest) or _receipt_from_disk(context, manifest, intent))
        write_receipt(context, manifest, receipts[-1])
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
    planned = {(item.id, each.path) for item in items for each in item.targets if each.shape is Shape.ROWS}
    found = look_again(context, manifest).items if planned else []
    unread = {item.id: item.path for item in found if any(veto.failed_read for veto in item.vetoes)}
    unread_places = {
        path for path in {path for _key, path in planned} if any(path.startswith(each) for each in unread.values())
    }
    left = {(item.id, each.path) for item in found for each in item.targets}
    return {
        (key, path): Fate.FAILED if key in unread or path in unread_places else Fate.REMOVED
        for key, path in planned - left
    }


def _result(item: Item, row_fates: Mapping[tuple[str, str], Fate], mounts: frozenset[str]) -> Result:
    result = Result(item)
    left = []
    for target in item.targets:
        if row_fates.get((item.id, target.path)) is Fate.REMOVED:
            result.fates[target.path] = Fate.REMOVED
            result.free_inside[target.path] = target.size_bytes
        elif target.shape in (Shape.ROWS, Shape.FREE_PAGES) or files.is_present(target, mounts):
            left.append(target)
        else:
            result.fates[target.path] = Fate.REMOVED
            result.freed_bytes += target.size_bytes
    # Targets go in order, so only the first that is left can be half removed.
    stalled = next((target for target in left if target.shape is not Shape.EMPTY_DIRECTORY), None)
    if stalled is None and item.targets[-1] in left:
        stalled = left[0]  # It consists of bare directories.
    if unknown := [target for target in left if (item.id, target.path) in row_fates]:
        for target in unknown:
            result.fail(target, InterruptedError(_UNKNOWN), damaged=True)
    elif stalled is None and result.fates:
        result.succeed("it was gone after the interruption")
    elif stalled and ((lost := _lost_bytes(stalled, mounts)) is not None or result.fates):
        result.freed_bytes += lost or 0
        result.fail(stalled, InterruptedError("reclaimd was interrupted here"), damaged=True)
    return result


def _lost_bytes(target: Target, mounts: frozenset[str]) -> int | None:
    """None unless it is a tree that has shrunk."""
    now = Reader(mounts=mounts).tree(target.root, target.path) if target.shape is Shape.TREE else None
    if now is None or now.problem or (now.entries >= target.entries and now.size_bytes >= target.size_bytes):
        return None
    return max(0, target.size_bytes - now.size_bytes)
