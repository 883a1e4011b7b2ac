"""`scan --free`: the plan that reaches a figure with the least loss."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from reclaimd.host.disks import Disk
from reclaimd.kinds import SHRINKS, Kind
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Judged, Verdict
from reclaimd.policy.ages import AgeRules
from reclaimd.scan.by_disk import bytes_on, disks_of, fullest, helping
from reclaimd.scan.choosing import choose, worth_deleting
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.lines import Line
from reclaimd.scan.scanning import Request, Scan, assess, with_accounts
from reclaimd.scan.totals import total_bytes, without_superseded
from reclaimd.state.context import Context, rule_set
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
    useful = worth_deleting(helping(disk, widest.candidates) if disk else widest.candidates)
    enough = choose(useful, size_bytes)
    chosen = without_superseded(useful) if enough is None else enough
    scan, youngest = widest, youngest_by_kind(context, chosen, widest.at)
    if enough is not None:
        ages = ages_down_to(context, youngest, lowest)
        scan = assess(context, discovery, replace(request, older_than_seconds=None, ages=ages))
        scan = _offering_only(scan, chosen, f"not needed to free {format_size(size_bytes)}")
    elif disk or scan.waiting:
        scan = _offering_only(scan, useful, f"it frees no space on {disk.mount}" if disk else "it frees no space")
    planned = bytes_on(disk, scan.candidates) if disk else total_bytes(scan.candidates)
    held = held_lines(scan) if planned < size_bytes else []
    return FreeSpacePlan(
        # Its candidates say nothing of what is usually reclaimable, so it must not pass for a whole scan.
        scan=with_accounts(replace(scan, whole=False)),
        requested_bytes=size_bytes,
        planned_bytes=planned,
        configured_seconds=context.settings.ages(),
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


def held_lines(scan: Scan) -> list[Line]:
    """List the lines that are kept and have bytes of their own. A shrink's bytes are counted with its session."""
    kept = (line for line in scan.lines if not line.verdict.is_candidate)
    return [line for line in kept if line.item.kind not in SHRINKS or line.item.owner not in scan.sizes]


def ages_below_settings(context: Context, items: Iterable[Item], now: float) -> dict[Kind, list[float]]:
    """Return, by kind, the ages of the items that are younger than `[older_than]` or their rule asks."""
    configured, rules = context.settings.ages(), AgeRules(own=rule_set(context.settings.rules))
    ages = defaultdict(list)
    for item in items:
        age, parts = now - item.last_activity, (each for each in (item, *item.inner) if each.kind in configured)
        for kind in {
            each.kind for each in parts if age < configured[each.kind] and age < rules.age_of(each, configured).seconds
        }:
            ages[kind].append(age)
    return ages


def youngest_by_kind(context: Context, items: Iterable[Item], now: float) -> dict[Kind, float]:
    """Return the age of the youngest item of each kind that is below the settings."""
    return {kind: min(ages) for kind, ages in ages_below_settings(context, items, now).items()}


def ages_down_to(context: Context, youngest: Mapping[Kind, float], lowest_seconds: int) -> dict[Kind, int]:
    """Return a plan's ages. Applying checks them again, so each is lowered only as far as was needed."""
    configured = context.settings.ages().items()
    return {kind: max(lowest_seconds, int(youngest.get(kind, age) // HOUR * HOUR)) for kind, age in configured}


def _offering_only(scan: Scan, items: Sequence[Item], reason: str) -> Scan:
    chosen, spared = {item.id for item in items}, Verdict(Classification.PROTECTED, reason, spared=True)

    def sparing(item: Item) -> Verdict:
        if item.details.waiting and item.waiting_bytes > item.size_bytes:
            return spared._replace(reason=f"its database cannot give space back now: {item.details.waiting[0].reason}")
        return spared

    judged = [
        Judged(item, sparing(item) if verdict.is_candidate and item.id not in chosen else verdict)
        for item, verdict in scan.judged
    ]
    return scan.rejudged(judged)
