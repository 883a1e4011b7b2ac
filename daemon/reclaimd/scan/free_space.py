"""`scan --free`: the plan that reaches a figure with the least loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reclaimd.kinds import SHRINKS, Kind
from reclaimd.model import FLOOR_SECONDS, Classification, Judged, Verdict
from reclaimd.scan.choosing import choose
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.lines import Line
from reclaimd.scan.scanning import Request, Scan, assess, with_accounts
from reclaimd.scan.totals import total_bytes, with_true_sizes, without_superseded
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
    enough = choose(widest.candidates, size_bytes)
    chosen = without_superseded(widest.candidates) if enough is None else enough
    configured = context.settings.ages()
    youngest: dict[Kind, float] = {}
    for item in chosen:
        age = widest.at - item.last_activity
        for kind in configured.keys() & {each.kind for each in (item, *item.inner)}:
            if age < youngest.get(kind, configured[kind]):
                youngest[kind] = age
    scan = widest
    if enough is not None:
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


def _offering_only(scan: Scan, chosen: set[str], size_bytes: int) -> Scan:
    spared = Verdict(Classification.PROTECTED, f"not needed to free {format_size(size_bytes)}")
    judged = [
        Judged(item, spared if verdict.is_candidate and item.id not in chosen else verdict)
        for item, verdict in scan.judged
    ]
    return replace(scan, judged=with_true_sizes(judged))
