"""What a report says beyond a scan's plan: the free space, what wider scans would offer, and advice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from reclaimd import policy
from reclaimd.host.disks import Disk
from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import FLOOR_SECONDS, Advice, Classification, Item
from reclaimd.scan.advice import gather_advice
from reclaimd.scan.by_disk import OnDisk, bytes_on, disks_of, fullest, helping, is_on
from reclaimd.scan.scanning import Scan
from reclaimd.scan.selection import selects
from reclaimd.scan.totals import less_their_shrinks
from reclaimd.shares import recounted
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.state.context import Context
from reclaimd.units import WEEK


class Widening(Enum):
    MAIN_SESSIONS = auto()  # At the scan's own ages.
    TO_A_WEEK = auto()
    TO_THE_FLOOR = auto()
    IDLE_PROJECTS = auto()


class Wider(NamedTuple):
    """The items that a wider scan would add. No item is in two steps."""

    step: Widening
    items: Sequence[Item]


class Outlook(NamedTuple):
    disk: Disk | None  # The disk that most needs room.
    by_disk: Sequence[OnDisk]  # What the plan frees on each disk. Empty if there is only one.
    wider: Sequence[Wider]
    advice: Sequence[Advice]  # Largest first.


def outlook_of(context: Context, scan: Scan, only_on: Disk | None = None) -> Outlook:
    """Look beyond a scan's plan. With `only_on`, leave out what would not help that disk."""
    items = [item for item, _verdict in scan.judged]
    disks = disks_of(items, context.env.home)
    by_disk = [OnDisk(disk, bytes_on(disk, scan.candidates)) for disk in disks] if len(disks) > 1 else []
    advice = gather_advice(context, scan)
    # A runaway file has advice of its own, which loses less than deleting its whole session.
    advised = {each.item for each in advice}
    offers = [Wider(step, [item for item in more if item.id not in advised]) for step, more in _wider_offers(scan)]
    if only_on:
        offers = [Wider(step, helping(only_on, more)) for step, more in offers]
        advice = [each for each in advice if each.path is None or is_on(only_on, each.path)]
    least = max(1, min(TRIVIAL_BYTES, sum(scan.sizes.values()) // 4))
    wider = [each for each in offers if sum(item.size_bytes for item in each.items) >= least]
    return Outlook(only_on or fullest(disks, items, context.settings.alerts), by_disk, wider, advice)


def _wider_offers(scan: Scan) -> Iterator[Wider]:
    """Judge the kept items again under each wider rule. A candidate stays one, and keeps nothing, so it is skipped."""
    rules, taken = scan.rules, {item.id for item in scan.candidates}
    shrinks = [item for item in scan.candidates if item.kind in SHRINKS]
    kept = [each for each in scan.judged if not each.verdict.is_candidate]
    filtered = []
    if len(scan.judged) < len(scan.discovery.items):
        selected = {each.item.id for each in scan.judged}
        filtered = [item for item in scan.discovery.items if item.id not in selected]

    def offered_under(wider: policy.Rules, items: Sequence[Item]) -> list[Item]:
        staying = {item.id for item in filtered}
        verdicts = policy.judge([*items, *filtered], wider, now=scan.at, live=scan.discovery.live, staying=staying)
        return [item for item in items if verdicts[item.id].is_candidate]

    def step_of(step: Widening, offered: Sequence[Item]) -> Wider:
        new = [item for item in offered if item.id not in taken]
        taken.update(item.id for item in new)
        shrinks.extend(item for item in new if item.kind in SHRINKS)
        counted = [item for item in new if item.kind not in SHRINKS or item.owner not in taken]
        return Wider(step, less_their_shrinks(recounted(counted), shrinks))

    found = (item for name in scan.harnesses for item in scan.discovery.findings[name].in_idle_projects)
    if in_projects := [item for item in found if selects(scan.request.selection, item)]:
        yield step_of(Widening.IDLE_PROJECTS, offered_under(rules, in_projects))
    rest = [each.item for each in kept]
    ruled = [item for item in rest if item.harness in rules.keep.main_sessions]
    if any(KINDS[item.kind].is_main_session for item in ruled):
        lifted = replace(rules, keep=replace(rules.keep, main_sessions=()))
        yield step_of(Widening.MAIN_SESSIONS, offered_under(lifted, ruled))
    recent = [item for item, verdict in kept if verdict.classification is Classification.RECENT]
    for step, age in ((Widening.TO_A_WEEK, WEEK), (Widening.TO_THE_FLOOR, FLOOR_SECONDS)):
        if any(scan.at - item.last_activity >= age and item.id not in taken for item in recent):
            ages, age_rules = (
                dict.fromkeys(rules.older_than_seconds, age),
                replace(rules.age_rules, requested_seconds=age),
            )
            lowered = replace(rules, older_than_seconds=ages, age_rules=age_rules)
            yield step_of(step, offered := offered_under(lowered, rest))
            ids = {item.id for item in offered}
            rest = [item for item in rest if item.id not in ids]
