"""What `scan --free` or a budget reached, and at what price."""

from collections.abc import Iterator, Mapping, Sequence

from reclaimd.kinds import SHRINKS, Kind
from reclaimd.ordering import group_by
from reclaimd.plans.documents import Document
from reclaimd.reports.budget import budget_sentences
from reclaimd.reports.terminal import verdict_word
from reclaimd.scan.free_space import FreeSpacePlan, held_lines
from reclaimd.scan.lines import Line
from reclaimd.scan.scanning import Scan
from reclaimd.sources import SHARED
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size, spell_age

_SEE_THE_REST = "Add `--verbose` to see why the rest is kept."


def free_space_document(free_space: FreeSpacePlan) -> Document:
    held, sizes = group_by(free_space.held, lambda line: line.verdict.classification), free_space.scan.sizes
    return {
        "requested_bytes": free_space.requested_bytes,
        "reached": free_space.reached,
        "disk": free_space.disk and free_space.disk.mount,
        "youngest_seconds": {kind: int(age) for kind, age in free_space.youngest_seconds.items()},
        "held_bytes": {name: sum(sizes[line.id] for line in lines) for name, lines in held.items()},
    }


def free_space_lines(free_space: FreeSpacePlan, home: str, *, with_rest: bool = True) -> Iterator[str]:
    asked, planned = format_size(free_space.requested_bytes), format_size(free_space.planned_bytes)
    if any(item.kind in SHRINKS for item in free_space.scan.candidates):
        planned = f"an estimated {planned}"
    where = f" on {plain(free_space.disk.mount)}" if free_space.disk else ""
    if free_space.reached:
        yield f"You asked for {asked}, and this plan frees {planned}{where}."
    else:
        yield f"{asked} cannot be reached: at most {planned} can be freed{where}."
    if free_space.elsewhere_bytes:
        elsewhere = format_size(free_space.elsewhere_bytes)
        yield f"{elsewhere} on other disks would not help there. `--disk PATH` chooses another disk."
    yield from _lowered_lines(free_space.youngest_seconds, free_space.configured_seconds)
    if not (free_space.reached or with_rest):
        yield _SEE_THE_REST
    elif not free_space.reached:
        other = 0 if free_space.disk else sum(free_space.scan.other.values())  # They are not counted by disk.
        rows = _held_rows(free_space.held, free_space.scan.sizes, other, home)
        yield from _rest_lines(rows) if rows else [f"The stores contain nothing more{where}."]


def budget_lines(
    scan: Scan, configured_seconds: Mapping[Kind, int], home: str, *, with_rest: bool = True
) -> Iterator[str]:
    """Say where agents stand, which ages were lowered and, if the budget is out of reach, what holds the rest."""
    if (standing := scan.budget) is None:
        return
    yield " ".join(budget_sentences(standing))
    yield from _lowered_lines(standing.youngest_seconds, configured_seconds)
    if not (standing.reached or with_rest):
        yield _SEE_THE_REST
    elif not standing.reached:
        held = [line for line in held_lines(scan) if line.item.harness not in SHARED]
        other = sum(size for name, size in scan.other.items() if name not in SHARED)
        archives = (standing.archive_bytes, "archives; to review them: reclaimd scan --kind archive")
        yield from _rest_lines(
            _held_rows(held, scan.sizes, other, home) + ([archives] if standing.archive_bytes else [])
        )


def _lowered_lines(youngest_seconds: Mapping[Kind, float], configured_seconds: Mapping[Kind, int]) -> Iterator[str]:
    if youngest_seconds:
        yield "The plan includes items younger than your older_than settings:"
    for kind, age in youngest_seconds.items():
        yield f"  {kind:<12} down to {spell_age(age)}, from {spell_age(configured_seconds[kind])}"


def _held_rows(held: Sequence[Line], sizes: Mapping[str, int], other_bytes: int, home: str) -> list[tuple[int, str]]:
    """Return a size and its words for each verdict of the kept lines, and for the files that belong to no item."""
    rows = [(other_bytes, "other files, such as memory and settings, which are never offered")] if other_bytes else []
    for word, lines in group_by(held, lambda line: verdict_word(line.verdict)).items():
        size = sum(sizes[line.id] for line in lines)
        largest = shorten_home(max(lines, key=lambda line: line.size_bytes).verdict.reason, home)
        such_as = "" if len({line.verdict.reason for line in lines}) == 1 else "the largest: "
        rows.append((size, f"{count(len(lines), 'item')} {word} ({such_as}{largest})"))
    return rows


def _rest_lines(rows: Sequence[tuple[int, str]]) -> Iterator[str]:
    yield "Why the rest is kept:"
    yield from (f"  {format_size(size):>6}  {what}" for size, what in sorted(rows, reverse=True))
