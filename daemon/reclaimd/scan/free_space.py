"""`scan --free`: the plan that reaches a figure with the least loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reclaimd.kinds import LOSS_RANKS, RANKS, SHRINKS, Kind, Loss
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Judged, Verdict
from reclaimd.ordering import dependants_first
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.lines import Line
from reclaimd.scan.scanning import Request, Scan, assess, with_accounts
from reclaimd.scan.totals import less_their_shrinks, total_bytes, without_superseded
from reclaimd.state.context import Context
from reclaimd.units import HOUR, format_size


@dataclass(frozen=True, slots=True, kw_only=True)
class FreeSpacePlan:
    scan: Scan
    requested_bytes: int
    planned_bytes: int
    configured_seconds: Mapping[Kind, int]
    youngest_seconds: Mapping[Kind, float]  # Only of the kinds that went below their configured age.
    held: Sequence[Line]  # What is kept, if the figure was not reached.

    @property
    def reached(self) -> bool:
        return self.planned_bytes >= self.requested_bytes


def plan_to_free(context: Context, discovery: Discovery, request: Request, size_bytes: int) -> FreeSpacePlan:
    """Choose what frees `size_bytes` with the least loss. Ages are lowered, but never below the request's age."""
    lowest = max(FLOOR_SECONDS, request.older_than_seconds or 0)
    widest = assess(context, discovery, replace(request, older_than_seconds=lowest))
    # Every shrink is chosen before any conversation, whose deletion then adds only the rest of its bytes.
    candidates = less_their_shrinks(widest.candidates, widest.candidates)
    chosen = _without_needless(_least_loss(candidates, size_bytes), size_bytes)
    is_reached, chosen = sum(item.size_bytes for item in chosen) >= size_bytes, without_superseded(chosen)
    configured = context.settings.ages()
    youngest: dict[Kind, float] = {}
    for item in chosen:
        age = widest.at - item.last_activity
        for kind in configured.keys() & {each.kind for each in (item, *item.inner)}:
            if age < youngest.get(kind, configured[kind]):
                youngest[kind] = age
    scan = widest
    if is_reached:
        # Applying checks the plan's ages again, so each is lowered only as far as was needed.
        ages = {kind: max(lowest, int(youngest.get(kind, age) // HOUR * HOUR)) for kind, age in configured.items()}
        scan = assess(context, discovery, replace(request, older_than_seconds=None, ages=ages))
        scan = _offering_only(scan, {item.id for item in chosen}, size_bytes)
    planned = total_bytes(scan.candidates)
    return FreeSpacePlan(
        # Its candidates say nothing of what is usually reclaimable, so it must not pass for a whole scan.
        scan=with_accounts(replace(scan, whole=False)),
        requested_bytes=size_bytes,
        planned_bytes=planned,
        configured_seconds=configured,
        youngest_seconds=youngest,
        held=[each for each in scan.lines if planned < size_bytes and _is_held(each, scan)],
    )


def _is_held(line: Line, scan: Scan) -> bool:
    """Say whether a line is kept and has bytes of its own. A shrink's bytes are counted with its session."""
    return not line.verdict.is_candidate and (line.item.kind not in SHRINKS or line.item.owner not in scan.sizes)


def _least_loss(candidates: Sequence[Item], size_bytes: int) -> list[Item]:
    """Choose items by loss, then oldest first. An item is chosen only after everything that depends on it."""
    by_id = {
        item.id: item
        for item in sorted(
            candidates, key=lambda item: (LOSS_RANKS[item.loss], RANKS[item.kind], item.last_activity, item.id)
        )
    }
    chosen, total = [], 0
    for key in dependants_first({key: item.requirements for key, item in by_id.items()}):
        if total >= size_bytes:
            break
        chosen.append(by_id[key])
        total += by_id[key].size_bytes
    return chosen


def _without_needless(chosen: Sequence[Item], size_bytes: int) -> list[Item]:
    """Drop the conversations that are not needed to reach the size. Start with the smallest, to keep the most."""
    going = {item.id: item for item in chosen}
    spare = sum(item.size_bytes for item in chosen) - size_bytes
    conversations = (item for item in chosen if item.loss is Loss.HISTORY)
    for item in sorted(conversations, key=lambda item: (item.size_bytes, -item.last_activity)):
        # Keeping a conversation also keeps everything that it depends on.
        staying, pending, size = set(), [item.id], 0
        while pending and size <= spare:
            if (key := pending.pop()) in going and key not in staying:
                staying.add(key)
                size += going[key].size_bytes
                pending += going[key].requirements
        if size <= spare:
            spare -= size
            for key in staying:
                del going[key]
    return list(going.values())


def _offering_only(scan: Scan, chosen: set[str], size_bytes: int) -> Scan:
    spared = Verdict(Classification.PROTECTED, f"not needed to free {format_size(size_bytes)}")
    judged = [
        Judged(item, spared if verdict.is_candidate and item.id not in chosen else verdict)
        for item, verdict in scan.judged
    ]
    return replace(scan, judged=judged)
