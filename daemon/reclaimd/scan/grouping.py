"""Merges loose files, or the shrinks of a store, into one item for display."""

from collections.abc import Iterable, Sequence

from reclaimd.kinds import SHRINKS
from reclaimd.model import Classification, Item, Judged, in_plan_group, shown_id
from reclaimd.text import count


def merge(members: Sequence[Item], classification: Classification = Classification.CANDIDATE) -> Item:
    """Make one item of a group's loose files, or of a store's shrinks. Return any other item as it is."""
    first = in_plan_group(members[0])
    if first.group is None:
        return first
    projects = {member.project for member in members}
    return first._replace(
        id=shown_id(first, classification),
        title=count(len(members), first.group.noun),
        targets=tuple(target for member in members for target in member.targets),
        last_activity=max(member.last_activity for member in members),
        session=None,
        parent=None,
        owner=None,
        archived=all(member.archived for member in members),
        project=first.project if len(projects) == 1 else None,
        orphan=all(member.orphan for member in members),
    )


def grouped(judged: Iterable[Judged]) -> list[Judged]:
    """Merge the loose files of each group that share a verdict. The group takes the place of its first file."""
    shown: list[Judged] = []
    groups: dict[object, tuple[int, list[Judged]]] = {}
    for each in judged:
        item = each.item
        if item.group is None:
            shown.append(each)
        elif (key := (item.harness, item.kind, item.group, each.verdict.classification)) in groups:
            groups[key][1].append(each)
        else:
            groups[key] = (len(shown), [each])
            shown.append(each)
    for position, members in groups.values():
        # A failed read must stay counted; otherwise the youngest file gives the verdict, as it does the age.
        verdict = max(members, key=lambda each: (each.verdict.failed_read, each.item.last_activity)).verdict
        shown[position] = Judged(merge([each.item for each in members], verdict.classification), verdict)
    return shown


def grouped_by_store(judged: Iterable[Judged]) -> list[Judged]:
    """Merge the shrinks of each store that share a verdict, and leave all else as it is."""
    shrinks: list[Judged] = []
    others: list[Judged] = []
    for each in judged:
        (shrinks if each.item.kind in SHRINKS else others).append(each)
    return others + grouped(Judged(in_plan_group(item), verdict) for item, verdict in shrinks)
