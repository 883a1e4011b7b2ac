"""Works out what a scan with lower ages, or with main sessions, would offer besides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from reclaimd import policy
from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import FLOOR_SECONDS, Classification, Item
from reclaimd.scan.scanning import Scan
from reclaimd.scan.totals import less_their_shrinks
from reclaimd.units import WEEK


class Widening(Enum):
    MAIN_SESSIONS = auto()  # At the scan's own ages.
    TO_A_WEEK = auto()
    TO_THE_FLOOR = auto()


class Wider(NamedTuple):
    """The items that one more step would add. No item is in two steps."""

    step: Widening
    items: Sequence[Item]


_LOWER_AGES = {Widening.TO_A_WEEK: WEEK, Widening.TO_THE_FLOOR: FLOOR_SECONDS}


def wider_offers(scan: Scan) -> Iterator[Wider]:
    """Judge what stays again under each wider rule, by the same policy."""
    rules, taken = scan.rules, {item.id: item for item in scan.candidates}
    # A candidate stays one under a wider rule, and holds nothing back, so only the rest is judged.
    kept = [item for item, verdict in scan.judged if not verdict.is_candidate]
    selected = {item.id for item, _verdict in scan.judged}
    filtered = [item for item in scan.discovery.items if item.id not in selected]

    def offered_under(wider: policy.Rules, items: Sequence[Item]) -> list[Item]:
        staying = {item.id for item in filtered}
        verdicts = policy.judge([*items, *filtered], wider, now=scan.at, live=scan.discovery.live, staying=staying)
        return [item for item in items if verdicts[item.id].is_candidate]

    def step_of(step: Widening, offered: Sequence[Item]) -> Wider:
        new = [item for item in offered if item.id not in taken]
        taken.update((item.id, item) for item in new)
        counted = [each for each in new if each.kind not in SHRINKS or each.owner not in taken]
        return Wider(step, less_their_shrinks(counted, taken.values()))

    ruled = [item for item in kept if item.harness in rules.keep.main_sessions]
    if any(KINDS[item.kind].is_main_session for item in ruled):
        lifted = replace(rules, keep=replace(rules.keep, main_sessions=()))
        yield step_of(Widening.MAIN_SESSIONS, offered_under(lifted, ruled))
    recent = [item for item, verdict in scan.judged if verdict.classification is Classification.RECENT]
    for step, age in _LOWER_AGES.items():
        if any(scan.at - item.last_activity >= age and item.id not in taken for item in recent):
            offered = offered_under(
                replace(rules, older_than_seconds=dict.fromkeys(rules.older_than_seconds, age)), kept
            )
            yield step_of(step, offered)
            ids = {item.id for item in offered}
            kept = [item for item in kept if item.id not in ids]
