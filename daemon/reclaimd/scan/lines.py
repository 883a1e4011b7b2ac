"""Turns judged items into lines: the rows of a report, a plan file or a receipt. All grouping is done here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import Classification, Item, Verdict, line_group, line_id
from reclaimd.policy import lineage
from reclaimd.text import count

IN_PLAN = Verdict(Classification.CANDIDATE, "it is in the plan")
_make = tuple.__new__  # Twice as quick as calling the class, and a scan makes a line for nearly every item.


class Line(NamedTuple):
    """One row: an item, a session with its subagents, a group of loose files, or the shrinks of a store."""

    id: str
    item: Item  # What the row shows. For a group, its members merged into one.
    verdict: Verdict
    members: Sequence[Item]  # The items that the row covers. A session comes before its subagents.
    size_bytes: int

    @property
    def subagents(self) -> int:
        return 0 if self.item.group else len(self.members) - 1


def lines_of(judged: Iterable[tuple[Item, Verdict]], *, by_store: bool = False) -> list[Line]:
    """Make a line for each item. Loose files share one per group and verdict, in the place of the first file.

    With `by_store`, the shrinks of each store share lines in the same way.
    """
    lines: list[Line] = []
    groups: dict[str, tuple[int, list[tuple[Item, Verdict]]]] = {}
    for each in judged:
        item, verdict = each
        if item.group or (by_store and item.kind in SHRINKS):
            if (key := line_id(item, verdict.classification)) in groups:
                groups[key][1].append(each)
                continue
            groups[key] = (len(lines), [each])
        lines.append(_make(Line, (item.id, item, verdict, (item,), item.size_bytes)))
    for key, (position, members) in groups.items():
        # A failed read must stay counted. Otherwise the youngest file gives the verdict, as it gives the age.
        _item, verdict = max(members, key=lambda each: (each[1].failed_read, each[0].last_activity))
        items = [item for item, _verdict in members]
        merged = merge(items, verdict.classification)
        lines[position] = Line(key, merged, verdict, items, merged.size_bytes)
    return lines


def with_subagents(lines: Sequence[Line]) -> list[Line]:
    """Move each subagent into the line of its eldest ancestor among these lines."""
    by_id = {line.id: line.item for line in lines}
    eldest: dict[str, str] = {}
    subagents: dict[str, list[Line]] = {}
    heads = []
    for line in lines:
        item = line.item
        if item.owner in by_id and KINDS[item.kind].part_of_owner:
            if item.owner in eldest:
                eldest.setdefault(item.id, eldest[item.owner])
            elif chain := lineage(item, by_id, known=eldest):
                top = eldest.get(chain[-1].owner or "", chain[-1].id)
                for each in chain:
                    eldest[each.id] = top
            if eldest[item.id] != item.id:  # Only in a loop of owners is a subagent its own ancestor.
                subagents.setdefault(eldest[item.id], []).append(line)
                continue
        heads.append(line)
    return [_joined(line, subagents[line.id]) if line.id in subagents else line for line in heads]


def _joined(head: Line, subagents: Iterable[Line]) -> Line:
    members, size_bytes = [*head.members], head.size_bytes
    for line in subagents:
        members.append(line.item)
        size_bytes += line.size_bytes
    return _make(Line, (head.id, head.item, head.verdict, members, size_bytes))


def with_working_files_apart(lines: Iterable[Line]) -> Iterator[Line]:
    """Give each session's working files a row of their own. It is only for show: they are deleted with the session."""
    for line in lines:
        if working := min(line.item.details.working_bytes, line.size_bytes):
            files = line.item._replace(title=f"Working files: {line.item.title}")
            yield Line(line.id, files, line.verdict, [files], working)
        yield line._replace(size_bytes=line.size_bytes - working) if working else line


def planned_lines(items: Iterable[Item], *, by_store: bool = False) -> list[Line]:
    """Make the lines of items that are in a plan."""
    return lines_of(((item, IN_PLAN) for item in items), by_store=by_store)


def plan_file_lines(items: Iterable[Item]) -> list[Line]:
    """Make the lines that the user chooses among: subagents are with their session, and shrinks with their store."""
    return with_subagents(planned_lines(items, by_store=True))


def merge(members: Sequence[Item], classification: Classification = Classification.CANDIDATE) -> Item:
    """Make one item of a group's loose files, or of a store's shrinks. Return any other item as it is."""
    first = members[0]
    if (group := line_group(first)) is None:
        return first
    return first._replace(
        id=line_id(first, classification),
        group=group,
        title=count(len(members), group.noun),
        targets=tuple([target for member in members for target in member.targets]),
        shares=tuple([share for member in members for share in member.shares]),
        last_activity=max([member.last_activity for member in members]),
        session=None,
        parent=None,
        owner=None,
        details=first.details._replace(archived=all(member.details.archived for member in members)),
        project=first.project if len({member.project for member in members}) == 1 else None,
        orphan=all(member.orphan for member in members),
    )
