"""What `scan --free` reached, and at what price."""

from collections.abc import Iterator, Sequence

from reclaimd.kinds import SHRINKS
from reclaimd.ordering import group_by
from reclaimd.plans.documents import Document
from reclaimd.reports.terminal import verdict_word
from reclaimd.scan.free_space import FreeSpacePlan
from reclaimd.scan.lines import Line
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size, spell_age


def free_space_document(free_space: FreeSpacePlan) -> Document:
    return {
        "requested_bytes": free_space.requested_bytes,
        "reached": free_space.reached,
        "disk": free_space.disk and free_space.disk.mount,
        "youngest_seconds": {kind: int(age) for kind, age in free_space.youngest_seconds.items()},
        "held_bytes": {classification: size for classification, size, _lines in _held(free_space)},
    }


def free_space_lines(free_space: FreeSpacePlan, home: str) -> Iterator[str]:
    asked, planned = format_size(free_space.requested_bytes), format_size(free_space.planned_bytes)
    if any(item.kind in SHRINKS for item in free_space.scan.candidates):
        planned = f"an estimated {planned}"
    if free_space.disk:
        planned += f" on {plain(free_space.disk.mount)}"
    if free_space.reached:
        yield f"You asked for {asked}, and this plan frees {planned}."
    else:
        yield f"{asked} cannot be reached: at most {planned} can be freed."
    if free_space.elsewhere_bytes:
        elsewhere = format_size(free_space.elsewhere_bytes)
        yield f"{elsewhere} on other disks would not help there. `--disk PATH` chooses another disk."
    if free_space.youngest_seconds:
        yield "The plan goes below the configured ages:"
    for kind, age in free_space.youngest_seconds.items():
        yield f"  {kind:<12} down to {spell_age(age)}, from {spell_age(free_space.configured_seconds[kind])}"
    if not free_space.reached:
        yield from _held_lines(free_space, home)


def _held(free_space: FreeSpacePlan) -> Iterator[tuple[str, int, Sequence[Line]]]:
    """Yield each classification of what is kept, with its bytes and its lines."""
    for classification, lines in group_by(free_space.held, lambda line: line.verdict.classification).items():
        yield classification, sum(free_space.scan.sizes[line.id] for line in lines), lines


def _held_lines(free_space: FreeSpacePlan, home: str) -> Iterator[str]:
    rows = []
    for classification, size, lines in _held(free_space):
        largest = shorten_home(max(lines, key=lambda line: line.size_bytes).verdict.reason, home)
        such_as = "" if len({line.verdict.reason for line in lines}) == 1 else "the largest: "
        rows.append((size, f"{count(len(lines), 'item')} {verdict_word(classification)} ({such_as}{largest})"))
    if (other := sum(free_space.scan.other.values())) and not free_space.disk:  # They are not counted by disk.
        rows.append((other, "other files, such as memory and settings, which are never offered"))
    yield "What holds the rest:" if rows else f"The stores hold nothing more{' there' if free_space.disk else ''}."
    yield from (f"  {format_size(size):>6}  {what}" for size, what in sorted(rows, reverse=True))
