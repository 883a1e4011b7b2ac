"""`scan --free`: the plan that reaches a figure with the least loss."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reclaimd.model import FLOOR_SECONDS, Classification, Item, Judged, Kind, Verdict
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.scanning import Request, Scan, assess
from reclaimd.settings import OlderThan
from reclaimd.state.context import Context
from reclaimd.units import HOUR, format_size

# What is lost with each kind, least first.
_LOSS = {
    Kind.DATABASE: 0,
    Kind.CACHE: 1,
    Kind.CARGO_TARGET: 1,
    Kind.LOG: 2,
    Kind.SCRATCHPAD: 3,
    Kind.WORKTREE: 3,
    Kind.SUBAGENT: 4,
    Kind.TRANSCRIPT: 5,
    Kind.ARCHIVE: 6,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class FreeSpacePlan:
    scan: Scan
    requested_bytes: int
    planned_bytes: int
    configured_seconds: Mapping[Kind, int]
    youngest_seconds: Mapping[Kind, float]  # Only of the kinds that went below their configured age.
    held: Sequence[Judged]  # What stays for a reason, if the figure was not reached.

    @property
    def reached(self) -> bool:
        return self.planned_bytes >= self.requested_bytes


def plan_to_free(context: Context, discovery: Discovery, request: Request, size_bytes: int) -> FreeSpacePlan:
    """An age in the request is the lowest that it may go to."""
    lowest = max(FLOOR_SECONDS, request.older_than_seconds or 0)
    widest = assess(context, discovery, replace(request, older_than_seconds=lowest))
    chosen = _least_loss(widest.candidates, size_bytes)
    configured = context.settings.older_than.by_kind()
    youngest: dict[Kind, float] = {}
    for item in chosen:
        age = widest.at - item.last_activity
        for kind in configured.keys() & {each.kind for each in (item, *item.inner)}:
            if age < youngest.get(kind, configured[kind]):
                youngest[kind] = age
    scan = widest
    if sum(item.size_bytes for item in chosen) >= size_bytes:
        # Applying checks the plan's ages again, so each is lowered only as far as was needed.
        ages = {kind: max(lowest, int(youngest.get(kind, age) // HOUR * HOUR)) for kind, age in configured.items()}
        older_than = OlderThan.model_construct(None, **{kind.replace("-", "_"): age for kind, age in ages.items()})
        lowered = replace(context, settings=context.settings.model_copy(update={"older_than": older_than}))
        scan = assess(lowered, discovery, replace(request, older_than_seconds=None))
        scan = _offering_only(scan, {item.id for item in chosen}, size_bytes)
    planned = sum(item.size_bytes for item in scan.candidates)
    return FreeSpacePlan(
        # Its candidates say nothing of what is usually reclaimable, so it must not pass for a whole scan.
        scan=replace(scan, whole=False),
        requested_bytes=size_bytes,
        planned_bytes=planned,
        configured_seconds=configured,
        youngest_seconds=youngest,
        held=[each for each in scan.shown if planned < size_bytes and not each.verdict.is_candidate],
    )


def _least_loss(candidates: Sequence[Item], size_bytes: int) -> list[Item]:
    """By loss, then oldest first. An item's turn comes only once all that needs it has been taken."""
    by_id = {item.id: item for item in candidates}
    needed = Counter(key for item in candidates for key in set(item.requirements))

    def rank(item: Item) -> tuple[int, float, str]:
        return _LOSS[item.kind], item.last_activity, item.id

    ready = sorted(rank(item) for item in candidates if not needed[item.id])
    chosen, total = [], 0
    while ready and total < size_bytes:
        item = by_id[heapq.heappop(ready)[-1]]
        chosen.append(item)
        total += item.size_bytes
        for key in filter(by_id.__contains__, set(item.requirements)):
            needed[key] -= 1
            if not needed[key]:
                heapq.heappush(ready, rank(by_id[key]))
    return chosen


def _offering_only(scan: Scan, chosen: set[str], size_bytes: int) -> Scan:
    spared = Verdict(Classification.PROTECTED, f"not needed to free {format_size(size_bytes)}")
    judged = [
        Judged(item, spared if verdict.is_candidate and item.id not in chosen else verdict)
        for item, verdict in scan.judged
    ]
    return replace(scan, judged=judged)
