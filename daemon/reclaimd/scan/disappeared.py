"""What the last whole scan saw, so that the next can tell what disappeared without reclaimd."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import KINDS
from reclaimd.model import Classification, Shape, is_within
from reclaimd.scan.projects import may_visit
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
    before = read_mark(history, _MARK)
    if before and (gone := _gone(_missed((_Seen(*each) for each in before["items"]), scan), scan, env)):
        ours = _removed_since(history, before["at"] - _OVERLAP_SECONDS)
        _add_losses(history, scan.at, (each for each in gone if each.id not in ours and each.path not in ours))
    items = [
        _Seen(
            item.id,
            item.harness,
            item.path,
            item.size_bytes,
            is_conversation=KINDS[item.kind].is_main_session and not item.orphan,
            in_rows=item.targets[-1].shape is Shape.ROWS,
            root=item.targets[-1].root,
        )
        for item, verdict in scan.judged
        if verdict.classification is not Classification.AMBIGUOUS
    ]
    write_mark(history, _MARK, {"at": scan.at, "items": items})


def _missed(earlier: Iterable[_Seen], scan: Scan) -> Iterator[_Seen]:
    present = {item.id: item for item, _verdict in scan.judged}
    for seen in earlier:
        if (item := present.get(seen.id)) is None:
            yield seen
        elif item.orphan and item.path != seen.path:  # Its record went, and side files are left under its id.
            yield seen._replace(size_bytes=max(0, seen.size_bytes - item.size_bytes))


def _gone(missed: Iterable[_Seen], scan: Scan, env: Environment) -> list[_Seen]:
    """A scan also misses what it could not read, and what other settings or variables led the last one to."""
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
    """Ids and paths: a receipt names a loose file by its path alone, and a session in a database by its id.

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
