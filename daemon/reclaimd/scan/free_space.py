"""`scan --free`: the plan that reaches a figure with the least loss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reclaimd.host.disks import Disk
from reclaimd.kinds import SHRINKS, Kind
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Judged, Verdict
from reclaimd.scan.by_disk import bytes_on, disks_of, fullest, helping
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
    disk: Disk | None  # The one that counts, if there are several.
    elsewhere_bytes: int  # What could be freed on the other disks.

    @property
    def reached(self) -> bool:
        return self.planned_bytes >= self.requested_bytes


def plan_to_free(
    context: Context, discovery: Discovery, request: Request, size_bytes: int, place: str | None = None
) -> FreeSpacePlan:
    """Choose what frees `size_bytes` with the least loss. Ages are lowered, but never below the request's age.

    Only one disk counts: that of the directory `place`, or else the fullest.
    """
    lowest = max(FLOOR_SECONDS, request.older_than_seconds or 0)
    widest = assess(context, discovery, replace(request, older_than_seconds=lowest))
    disk = _disk_to_free(context, [item for item, _verdict in widest.judged], place)
    useful = helping(disk, widest.candidates) if disk else widest.candidates
    enough = choose(useful, size_bytes)
    chosen = without_superseded(useful) if enough is None else enough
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
        scan = _offering_only(scan, chosen, f"not needed to free {format_size(size_bytes)}")
    elif disk:
        scan = _offering_only(scan, useful, f"it frees no space on {disk.mount}")
    planned = bytes_on(disk, scan.candidates) if disk else total_bytes(scan.candidates)
    held = [each for each in scan.lines if planned < size_bytes and _is_held(each, scan)]
    return FreeSpacePlan(
        # Its candidates say nothing of what is usually reclaimable, so it must not pass for a whole scan.
        scan=with_accounts(replace(scan, whole=False)),
        requested_bytes=size_bytes,
        planned_bytes=planned,
        configured_seconds=configured,
        youngest_seconds=youngest,
        held=[each for each in held if disk is None or bytes_on(disk, [each.item])],
        disk=disk,
        elsewhere_bytes=total_bytes(widest.candidates) - bytes_on(disk, widest.candidates) if disk else 0,
    )


def _disk_to_free(context: Context, items: Sequence[Item], place: str | None) -> Disk | None:
    """Return the disk that counts, or None if there is no other."""
    disks = disks_of(items, place or context.env.home)
    if len(disks) < 2:
        return None
    return fullest([disk for disk in disks if place in disk.directories] or disks, items, context.settings.alerts)


def _is_held(line: Line, scan: Scan) -> bool:
    """Say whether a line is kept and has bytes of its own. A shrink's bytes are counted with its session."""
    return not line.verdict.is_candidate and (line.item.kind not in SHRINKS or line.item.owner not in scan.sizes)


def _offering_only(scan: Scan, items: Sequence[Item], reason: str) -> Scan:
    chosen, spared = {item.id for item in items}, Verdict(Classification.PROTECTED, reason)
    judged = [
        Judged(item, spared if verdict.is_candidate and item.id not in chosen else verdict)
        for item, verdict in scan.judged
    ]
    return replace(scan, judged=with_true_sizes(judged))
