"""Records what each whole scan saw, so that the next can tell what disappeared without reclaimd."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.presence import is_absent
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import KINDS, SHRINKS, Kind
from reclaimd.model import Classification, Item, is_within
from reclaimd.scan.scanning import Scan
from reclaimd.shapes import Shape
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.history.store import History, read_mark, write_mark
from reclaimd.state.history.trends import Loss, add_loss
from reclaimd.units import HOUR

# Two marks, since many scans find the same items as the last one, and only their sizes have changed.
_ITEMS_MARK, _SIZES_MARK = "seen items", "seen sizes"
# A scan is dated by its end, and may list what a plan removed while it ran.
_OVERLAP_SECONDS = HOUR


class _Seen(NamedTuple):
    id: str
    harness: str
    path: str
    size_bytes: int
    is_conversation: bool
    in_rows: bool
    root: str | None  # None if it is unknown.


def record_disappeared(history: History, scan: Scan, env: Environment) -> None:
    """Record what the last whole scan saw, is gone now, and is in no receipt. Then store what this scan saw."""
    if plans.plans_in(history, PlanState.APPLYING):
        return  # Until there is a receipt, our own removals would look like someone else's.
    ambiguous = Classification.AMBIGUOUS
    items = [
        item for item, verdict in scan.judged if verdict.classification is not ambiguous and item.kind not in SHRINKS
    ]
    before, now = read_mark(history, _ITEMS_MARK), _encode(items)
    if now != before:
        last = read_mark(history, _SIZES_MARK)
        if before and (gone := _gone(_missed(before, last["sizes"], scan), scan, env)):
            ours = _removed_since(history, last["at"] - _OVERLAP_SECONDS)
            _add_losses(history, scan.at, (each for each in gone if each.id not in ours and each.path not in ours))
        write_mark(history, _ITEMS_MARK, now)
    write_mark(history, _SIZES_MARK, {"at": scan.at, "sizes": [item.size_bytes for item in items]})


def _encode(items: Sequence[Item]) -> dict[str, Any]:
    """Encode the items by column, with shared values only once. Few of them are ever decoded."""
    records = [item.targets[-1] for item in items]
    sorts: dict[tuple[str, Kind, bool, Shape, str], int] = {}
    numbers = [
        sorts.setdefault((item.harness, item.kind, item.orphan, record.shape, record.root), len(sorts))
        for item, record in zip(items, records, strict=True)
    ]
    return {
        "ids": [item.id for item in items],
        "paths": [record.path for record in records],
        "sort_numbers": numbers,
        "sorts": [
            [harness, KINDS[kind].is_main_session and not orphan, shape is Shape.ROWS, root]
            for harness, kind, orphan, shape, root in sorts
        ],
    }


def _missed(stored: dict[str, Any], sizes: Sequence[int], scan: Scan) -> Iterator[_Seen]:
    """Yield the stored items that this scan did not find, or of which it found only side files."""
    present = {item.id: item for item, _verdict in scan.judged}
    for key, path, size, number in zip(stored["ids"], stored["paths"], sizes, stored["sort_numbers"], strict=True):
        if (item := present.get(key)) is None or (item.orphan and item.path != path):
            harness, *rest = stored["sorts"][number]
            yield _Seen(key, harness, path, max(0, size - item.size_bytes) if item else size, *rest)


def _gone(missed: Iterable[_Seen], scan: Scan, env: Environment) -> list[_Seen]:
    """Return the missed items that no longer exist, not just unreadable or outside this scan's roots."""
    unread = {item.harness for item, verdict in scan.judged if verdict.failed_read}
    doubted = {item.path for item, verdict in scan.judged if verdict.classification is Classification.AMBIGUOUS}

    def is_gone(seen: _Seen) -> bool:
        try:
            if may_visit(seen.path, env) and is_absent(seen.path):
                return why_unavailable(seen.root or os.path.dirname(seen.path)) is None
        except OSError:
            return False
        if not seen.in_rows or seen.harness in unread or seen.path in doubted:
            return False
        return any(is_within(seen.path, root.path) for root in scan.discovery.roots.get(seen.harness, ()))

    return list(filter(is_gone, missed))


def _removed_since(history: History, at: float) -> set[str]:
    """Return the ids and paths that reclaimd removed. A receipt names a loose file by path, and rows by item id.

    A path on which a removal failed counts too, since an interrupted removal may have deleted it.
    """
    removed: set[str] = set()
    for receipt in plans.receipts_since(history, at):
        for item in receipt["items"]:
            removed.update(item["removed"])
            removed.update({each["path"] for each in item["failed"]}.intersection(item["paths"]))
            if item["classification"] == Classification.DELETED or item["failed"]:
                removed.add(item["id"])
    return removed


def _add_losses(history: History, at: float, gone: Iterable[_Seen]) -> None:
    losses: defaultdict[str, Loss] = defaultdict(Loss)
    for seen in gone:
        conversations, size_bytes = losses[seen.harness]
        losses[seen.harness] = Loss(conversations + seen.is_conversation, size_bytes + seen.size_bytes)
    for harness, loss in losses.items():
        add_loss(history, at, harness, loss)
