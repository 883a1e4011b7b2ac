"""Counts a restore as activity. Rows keep their old times, so the next plan would otherwise delete them again."""

from collections.abc import Mapping
from dataclasses import replace

from reclaimd.kinds import CONVERSATIONS, KINDS, SHRINKS
from reclaimd.model import Item, placeless_id
from reclaimd.sources.base import Findings
from reclaimd.state.directory import State
from reclaimd.state.restores import restore_times


def with_restore_times(findings: Mapping[str, Findings], state: State) -> dict[str, Findings]:
    """Make each restored item as young as its restore, together with its scratchpad and its shrinks."""
    if not (times := restore_times(state)):
        return dict(findings)
    for item in (item for found in findings.values() for item in found.items if item.kind in CONVERSATIONS):
        if restored := times.get(placeless_id(item)):  # Its own id changes if its store is moved.
            times[item.id] = max(restored, times.get(item.id, 0.0))

    def dated(item: Item) -> Item:
        follows_owner = item.kind in SHRINKS or KINDS[item.kind].as_young_as_owner
        restored = times.get(item.id, 0.0), times.get(item.owner or "", 0.0) if follows_owner else 0.0
        return item._replace(last_activity=max(restored)) if max(restored) > item.last_activity else item

    return {name: replace(found, items=list(map(dated, found.items))) for name, found in findings.items()}
