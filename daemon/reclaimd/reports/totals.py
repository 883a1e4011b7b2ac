"""A scan's totals by harness: the headline, and the table under it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from reclaimd.host.disks import Disk
from reclaimd.reports.terminal import Line, label
from reclaimd.scan.scanning import Scan
from reclaimd.text import count
from reclaimd.units import format_size

_TINY_SHARE = 0.01


class Totals(NamedTuple):
    items: int
    candidate_bytes: int
    kept_bytes: int
    other_bytes: int

    @property
    def size_bytes(self) -> int:
        return self.candidate_bytes + self.kept_bytes + self.other_bytes


def harness_totals(scan: Scan) -> dict[str, Totals]:
    """Sum up each harness of which there is something to say, largest first."""
    sums = {name: [0, 0, 0, scan.other.get(name, 0)] for name in scan.harnesses}
    for item, verdict in scan.shown:
        figures = sums[item.harness]
        figures[0] += 1
        figures[1 if verdict.is_candidate else 2] += scan.sizes[item.id]
    noted = {note.harness for note in scan.notes}
    totals = {name: Totals(*figures) for name, figures in sums.items() if any(figures) or name in noted}
    return dict(sorted(totals.items(), key=lambda each: -each[1].size_bytes))


def headline(totals: Mapping[str, Totals], disk: Disk | None, *, whole: bool) -> Line:
    """Say what was found, what can go, and how much room is left. `whole` says that no filter applied."""
    total = _sum(totals.values())
    found = f"{'Agents hold' if whole else 'Found'} {format_size(total.size_bytes)}: "
    reclaimable = (f"{format_size(total.candidate_bytes)} reclaimable", "bold green")
    free = f" The disk has {format_size(disk.free_bytes)} free." if disk else ""
    return [
        (found, "bold"),
        reclaimable if total.candidate_bytes else ("nothing reclaimable", "bold"),
        (f".{free}", "bold"),
    ]


def subtotal_lines(totals: Mapping[str, Totals], *, with_other: bool, most: int | None = None) -> Iterator[Line]:
    """Lay out a row for each harness. With `most`, the tiny ones and those beyond that number share a row."""
    if not totals:
        return
    whole, names = _sum(totals.values()), list(totals)
    if most is not None:
        large = [name for name in names[:most] if totals[name].size_bytes >= whole.size_bytes * _TINY_SHARE]
        names = names if len(large) + 1 >= len(names) else large
    rows = [(label(name), totals[name], "") for name in names]
    if rest := [each for name, each in totals.items() if name not in names]:
        rows.append((count(len(rest), "other"), _sum(rest), "dim"))
    if len(totals) > 1:
        rows.append(("All", whole, "bold"))

    def cells(name: str, each: Totals) -> Sequence[str]:
        sizes = [each.candidate_bytes, each.kept_bytes, *([each.other_bytes] if with_other else []), each.size_bytes]
        return [name, f"{each.items:,}", *map(format_size, sizes)]

    headings = ["Harness", "Items", "Reclaimable", "Kept", *(["Other"] if with_other else []), "Total"]
    table = [(headings, "dim"), *((cells(name, each), style) for name, each, style in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*(row for row, _style in table), strict=True))
    yield []
    for (name, *figures), style in table:
        yield [("  ".join([name.ljust(first), *map(str.rjust, figures, widths)]), style)]


def _sum(totals: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(Totals(0, 0, 0, 0), *totals, strict=True)))
