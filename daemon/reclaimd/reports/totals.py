"""A scan's totals by harness: the headline, and the table under it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reclaimd.reports.layout import aligned
from reclaimd.reports.terminal import Styled, label
from reclaimd.scan.outlook import Outlook
from reclaimd.scan.scanning import Scan
from reclaimd.sources import SHARED
from reclaimd.state.history.scans import OTHER
from reclaimd.text import count, plain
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
    sums = {name: [0, 0, 0, 0] for name in scan.harnesses}
    for total in scan.totals:
        figures = sums[total.harness]
        figures[0] += total.items
        figures[1] += total.candidate_bytes
        figures[3 if total.kind == OTHER else 2] += total.size_bytes - total.candidate_bytes
    noted = {note.harness for note in scan.notes}
    totals = {name: Totals(*figures) for name, figures in sums.items() if any(figures) or name in noted}
    return dict(sorted(totals.items(), key=lambda each: -each[1].size_bytes))


def total_lines(scan: Scan, outlook: Outlook, most: int | None = None) -> Iterator[Styled]:
    """Give the headline and a row for each harness. With `most`, tiny ones and those beyond that number share a row."""
    totals, is_everything = harness_totals(scan), scan.request.selection.is_everything
    shared = {name: totals.pop(name) for name in list(totals) if is_everything and name in SHARED}
    whole, names = _sum(totals.values()), list(totals)
    disk = plain(outlook.disk.mount) if outlook.disk and outlook.by_disk else "The disk"
    free = f" {disk} has {format_size(outlook.disk.free_bytes)} free." if outlook.disk else ""
    yield _headline("Agents hold" if is_everything else "Found", whole, free)
    if shared:
        yield _headline("Caches that other work shares hold another", _sum(shared.values()))
    if not totals:
        return
    if most is not None:
        large = [name for name in names[:most] if totals[name].size_bytes >= whole.size_bytes * _TINY_SHARE]
        names = names if len(large) + 1 >= len(names) else large
    rows = [(label(name), totals[name], "") for name in names]
    if rest := [each for name, each in totals.items() if name not in names]:
        rows.append((count(len(rest), "other"), _sum(rest), "dim"))
    if len(totals) > 1:
        rows.append(("All", whole, "bold"))
    if most is None:
        rows += [(f"{label(name)} (shared)", each, "dim") for name, each in shared.items()]
    table = [["Harness", "Items", "Reclaimable", "Kept", *(["Other"] if scan.other else []), "Total"]]
    for name, each, _style in rows:
        sizes = [each.candidate_bytes, each.kept_bytes, *([each.other_bytes] if scan.other else []), each.size_bytes]
        table.append([name, f"{each.items:,}", *map(format_size, sizes)])
    yield []
    for text, style in zip(aligned(table, right=range(1, 6)), ["dim", *(row[2] for row in rows)], strict=True):
        yield [(text.rstrip(), style)]


def _headline(lead: str, totals: Totals, ending: str = "") -> Styled:
    found, offered = f"{lead} {format_size(totals.size_bytes)}: ", totals.candidate_bytes
    reclaimable = f"{format_size(offered) if offered else 'nothing'} reclaimable"
    return [(found, "bold"), (reclaimable, "bold green" if offered else "bold"), (f".{ending}", "bold")]


def _sum(totals: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(Totals(0, 0, 0, 0), *totals, strict=True)))
