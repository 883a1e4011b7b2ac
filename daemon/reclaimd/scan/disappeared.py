"""Records what each whole scan saw, so that the next can tell what disappeared without reclaimd."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.presence import is_absent
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import KINDS, SHRINKS, Kind
from reclaimd.model import Classification, Item, Shape, is_within
from reclaimd.scan.scanning import Scan
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.history.store import History, read_mark, write_mark
from reclaimd.state.history.trends import Loss, add_loss
from reclaimd.units import HOUR

_MARK = "inventory"
# A scan bears the time at which it ended, and may list what a plan removed while it ran.
_OVERLAP_SECONDS = HOUR


class _Seen(NamedTuple):
    id: str
    harness: str
    path: str
    size_bytes: int
    is_conversation: bool
    in_rows: bool
    root: str | None = None  # An inventory of the first release has none.


def record_disappeared(history: History, scan: Scan, env: Environment) -> None:
    if plans.plans_in(history, PlanState.APPLYING):
        return  # Until there is a receipt, our own removals would look like someone else's.
    _add_losses(history, scan.at, _taken_by_others(history, scan, env))
    ambiguous = Classification.AMBIGUOUS
    items = [item for item, verdict in scan.judged if verdict.classification is not ambiguous]
    items = [item for item in items if item.kind not in SHRINKS]
    write_mark(history, _MARK, {"at": scan.at, **_encode(items)})


def _taken_by_others(history: History, scan: Scan, env: Environment) -> list[_Seen]:
    """Return what the last inventory had, is gone now, and is in no receipt."""
    before = read_mark(history, _MARK)
    if not before or not (gone := _gone(_missed(before, scan), scan, env)):
        return []
    ours = _removed_since(history, before["at"] - _OVERLAP_SECONDS)
    return [each for each in gone if each.id not in ours and each.path not in ours]


def _encode(items: Sequence[Item]) -> dict[str, Any]:
    """Encode an inventory by column, with shared values only once. Every scan rewrites it, and few rows are read."""
    records = [item.targets[-1] for item in items]
    sorts: dict[tuple[str, Kind, bool, Shape, str], int] = {}
    numbers = [
        sorts.setdefault((item.harness, item.kind, item.orphan, record.shape, record.root), len(sorts))
        for item, record in zip(items, records, strict=True)
    ]
    return {
        "ids": [item.id for item in items],
        "paths": [record.path for record in records],
        "sizes": [item.size_bytes for item in items],
        "sort_numbers": numbers,
        "sorts": [
            (harness, KINDS[kind].is_main_session and not orphan, shape is Shape.ROWS, root)
            for harness, kind, orphan, shape, root in sorts
        ],
    }


def _decode(stored: dict[str, Any], position: int) -> _Seen:
    if "items" in stored:  # As the first release stored it.
        return _Seen(*stored["items"][position])
    harness, *rest = stored["sorts"][stored["sort_numbers"][position]]
    return _Seen(stored["ids"][position], harness, stored["paths"][position], stored["sizes"][position], *rest)


def _missed(stored: dict[str, Any], scan: Scan) -> Iterator[_Seen]:
    present = {item.id: item for item, _verdict in scan.judged}
    for position, key in enumerate([row[0] for row in stored["items"]] if "items" in stored else stored["ids"]):
        if (item := present.get(key)) is None:
            yield _decode(stored, position)
        elif item.orphan and item.path != (seen := _decode(stored, position)).path:
            # Its record went, and side files are left under its id.
            yield seen._replace(size_bytes=max(0, seen.size_bytes - item.size_bytes))


def _gone(missed: Iterable[_Seen], scan: Scan, env: Environment) -> list[_Seen]:
    """Return the missed items that are really gone, not just unreadable or outside this scan's roots."""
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

    What a removal failed on counts too, since an interrupted one may have taken it.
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
