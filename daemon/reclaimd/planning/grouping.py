"""How judged items are presented: loose files as one item, and a session with its subagents as one line."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from reclaimd.model import Classification, Item, Judged, Kind, shown_id
from reclaimd.policy import lineage
from reclaimd.text import count


def merge(members: Sequence[Item], classification: Classification = Classification.CANDIDATE) -> Item:
    """One item for the loose files of a group. Any other item stands for itself."""
    first = members[0]
    if first.group is None:
        return first
    projects = {member.project for member in members}
    return replace(
        first,
        id=shown_id(first, classification),
        title=count(len(members), first.group.noun),
        targets=tuple(target for member in members for target in member.targets),
        last_activity=max(member.last_activity for member in members),
        session=None,
        project=first.project if len(projects) == 1 else None,
        orphan=all(member.orphan for member in members),
    )


def grouped(judged: Iterable[Judged]) -> list[Judged]:
    groups: defaultdict[object, list[Judged]] = defaultdict(list)
    for index, each in enumerate(judged):
        item = each.item
        groups[(item.harness, item.kind, item.group, each.verdict.classification) if item.group else index].append(each)
    shown = []
    for members in groups.values():
        # A failed read must stay counted; otherwise the youngest speaks for all, as it gives the age.
        verdict = max(members, key=lambda each: (each.verdict.failed_read, each.item.last_activity)).verdict
        shown.append(Judged(merge([each.item for each in members], verdict.classification), verdict))
    return shown


def plan_lines(candidates: Sequence[Item]) -> dict[str, list[Item]]:
    """The items that each line of a plan file covers, the one that names it first."""
    eldest = _eldest_ancestors(candidates)
    lines: defaultdict[str, list[Item]] = defaultdict(list)
    nested = []
    for item in candidates:
        if item.kind is Kind.SUBAGENT and eldest[item.id] != item.id:
            nested.append((eldest[item.id], item))
        else:
            lines[shown_id(item)].append(item)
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
