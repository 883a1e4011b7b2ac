"""What a plan's preview says of its shrinks. They are grouped by store, as in the plan file."""

from collections.abc import Iterator, Sequence

from reclaimd.kinds import SHRINKS
from reclaimd.model import Item
from reclaimd.plans.lines import plan_lines
from reclaimd.reports.item import target_line
from reclaimd.reports.terminal import label
from reclaimd.scan.totals import without_superseded
from reclaimd.text import count, one_line, plain, shorten_home
from reclaimd.units import format_size


def store_lines(items: Sequence[Item], home: str) -> Iterator[str]:
    """List every shrink among a plan's items, with its paths."""
    needed = {item.id for item in without_superseded(items)}
    for line, members in plan_lines([item for item in items if item.kind in SHRINKS]).items():
        head, size = members[0], format_size(sum(item.size_bytes for item in members if item.id in needed))
        what = f"{count(len(members), 'session')}  {shorten_home(head.targets[-1].root, home)}"
        yield from (
            "",
            f"{line}  {head.harness} {head.kind}  about {size}  {what}",
            f"  Note: {plain(head.note or '')}",
        )
        for item in members:
            instead = "" if item.id in needed else "  (only if it is not deleted)"
            yield f"  {item.id}  about {format_size(item.size_bytes)}  {one_line(item.title, 60)}{instead}"
            yield from (f"    {target_line(target)}" for target in item.targets)


def effect_lines(items: Sequence[Item]) -> list[str]:
    """Say, once for each harness, what shrinking does to those of its sessions that the plan does not delete."""
    shrinks = [item for item in without_superseded(items) if item.kind in SHRINKS]
    return [
        f"Shrinking {count(sum(item.harness == harness for item in shrinks), f'{label(harness)} session')}: {note}."
        for harness, note in dict.fromkeys((item.harness, item.note) for item in shrinks)
    ]
