"""What `scan --free` reached, and at what price."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from reclaimd.kinds import SHRINKS
from reclaimd.model import Classification, Judged
from reclaimd.plans.documents import Document
from reclaimd.reports.terminal import verdict_word
from reclaimd.scan.free_space import FreeSpacePlan
from reclaimd.text import count, shorten_home
from reclaimd.units import format_size, spell_age


def free_space_document(free_space: FreeSpacePlan) -> Document:
    held = Counter[str]()
    for item, verdict in free_space.held:
        held[verdict.classification] += free_space.scan.sizes[item.id]
    return {
        "requested_bytes": free_space.requested_bytes,
        "reached": free_space.reached,
        "youngest_seconds": {kind: int(age) for kind, age in free_space.youngest_seconds.items()},
        "held_bytes": dict(held),
    }


def free_space_lines(free_space: FreeSpacePlan, home: str) -> Iterator[str]:
    asked, planned = format_size(free_space.requested_bytes), format_size(free_space.planned_bytes)
    if any(item.kind in SHRINKS for item in free_space.scan.candidates):
        planned = f"an estimated {planned}"
    if free_space.reached:
        yield f"You asked for {asked}, and this plan frees {planned}."
    else:
        yield f"{asked} cannot be reached: at most {planned} can be freed."
    if free_space.youngest_seconds:
        yield "The plan goes below the configured ages:"
    for kind, age in free_space.youngest_seconds.items():
        yield f"  {kind:<12} down to {spell_age(age)}, from {spell_age(free_space.configured_seconds[kind])}"
    if not free_space.reached:
        yield from _held_lines(free_space, home)


def _held_lines(free_space: FreeSpacePlan, home: str) -> Iterator[str]:
    holds: defaultdict[Classification, list[Judged]] = defaultdict(list)
    for each in free_space.held:
        holds[each.verdict.classification].append(each)
    rows = []
    for classification, members in holds.items():
        largest = max(members, key=lambda each: each.item.size_bytes).verdict.reason
        such_as = "" if len({each.verdict.reason for each in members}) == 1 else "the largest: "
        what = f"{count(len(members), 'item')} {verdict_word(classification)} ({such_as}{shorten_home(largest, home)})"
        rows.append((sum(free_space.scan.sizes[each.item.id] for each in members), what))
    if other := sum(free_space.scan.other.values()):
        rows.append((other, "other files, such as memory and settings, which are never offered"))
    yield "What holds the rest:" if rows else "The stores hold nothing more."
    yield from (f"  {format_size(size):>6}  {what}" for size, what in sorted(rows, reverse=True))
