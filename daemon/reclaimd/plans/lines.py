"""Divides a plan's items into the lines of its file."""

from collections import defaultdict
from collections.abc import Sequence

from reclaimd.kinds import KINDS
from reclaimd.model import Item, in_plan_group, shown_id
from reclaimd.policy import lineage


def plan_lines(candidates: Sequence[Item]) -> dict[str, list[Item]]:
    """Map each line of a plan file to the items that it covers. The item that names the line comes first."""
    eldest = _eldest_ancestors(candidates)
    lines: defaultdict[str, list[Item]] = defaultdict(list)
    nested = []
    for item in candidates:
        if KINDS[item.kind].part_of_owner and eldest[item.id] != item.id:
            nested.append((eldest[item.id], item))
        else:
            lines[shown_id(in_plan_group(item))].append(item)
    for line, item in nested:
        lines[line].append(item)
    return dict(lines)


def _eldest_ancestors(items: Sequence[Item]) -> dict[str, str]:
    """Map each id to that of its eldest ancestor among `items`, or to itself if it has none."""
    by_id = {item.id: item for item in items}
    eldest: dict[str, str] = {}
    for item in items:
        if chain := lineage(item, by_id, known=eldest):
            top = eldest.get(chain[-1].owner or "", chain[-1].id)
            eldest.update((each.id, top) for each in chain)
    return eldest
