"""The ways to get space back, least loss first, as a scan and a digest word them."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from reclaimd.kinds import APPROVE_REBUILDABLE, KINDS, SHRINKS, Kind, Loss
from reclaimd.model import Advice, Item, Waiting
from reclaimd.ordering import group_by
from reclaimd.reports.terminal import label
from reclaimd.scan.by_disk import OnDisk
from reclaimd.scan.lines import Line, planned_lines
from reclaimd.scan.outlook import Outlook, Widening
from reclaimd.scan.scanning import Scan
from reclaimd.scan.totals import by_loss
from reclaimd.text import count, plain
from reclaimd.units import format_size, spell_age

BY_HAND = "by hand"
_LOWER_AGES = (Widening.TO_A_WEEK, Widening.TO_THE_FLOOR)
_WIDER_WORDS = {
    Widening.MAIN_SESSIONS: ("kept by rule", " (keep.main_sessions)"),
    Widening.TO_A_WEEK: ("younger", ", over 7 days old"),
    Widening.TO_THE_FLOOR: ("younger", ", over 2 days old"),
    Widening.IDLE_PROJECTS: ("if you ask", " in idle projects"),
}
_KIND = attrgetter("item.kind")


class Way(NamedTuple):
    """One way to get space back. It can be sent off the machine: it has no title, and only its command has a path."""

    size_bytes: int
    label: str
    what: str
    command: str | None = None
    shares_command: bool = False  # The command also covers the row above.


def planned_ways(scan: Scan, plan: str | None, *, name_plan: bool = False) -> list[Way]:
    """Return a row for each loss in the plan. Without `name_plan`, the commands mean the newest plan."""
    losses, ways = by_loss([line for line in scan.lines if line.verdict.is_candidate]), []
    for loss, lines in losses.items():
        command, kinds = _approve_command(loss, losses) if plan else None, group_by(lines, _KIND)
        if command and name_plan:
            command += f" {plan}"
        what = " (estimated)" if kinds.keys() & SHRINKS else ""
        if loss is Loss.HISTORY:
            what += _ages(kinds, scan)
        size, counted = _summed(kinds)
        shares = loss is Loss.REBUILDABLE and Loss.NOTHING in losses
        ways.append(Way(size, "nothing lost" if loss is Loss.NOTHING else loss, counted + what, command, shares))
    return ways


def _ages(by_kind: Mapping[Kind, Sequence[Line]], scan: Scan) -> str:
    """Say how old these items are at least, which a rule may lower. Subagents that may be younger get their own age."""
    ages = {
        kind: min(scan.older_than_seconds[kind], scan.at - max([line.item.last_activity for line in lines]))
        for kind, lines in by_kind.items()
    }
    least = min(ages.values())
    others = min((age for kind, age in ages.items() if not KINDS[kind].part_of_owner), default=least)
    return f", over {spell_age(others)} old" + (f" (subagents over {spell_age(least)})" if least < others else "")


def _approve_command(loss: Loss, present: Container[Loss]) -> str | None:
    if loss is Loss.NOTHING and Loss.REBUILDABLE in present:
        return None  # The next row's command covers both.
    if loss in (Loss.NOTHING, Loss.REBUILDABLE):
        return APPROVE_REBUILDABLE
    leaves_some = loss is Loss.SCRATCH and Loss.HISTORY in present
    return f"reclaimd approve --max-loss {loss}" if leaves_some else "reclaimd approve"


def disk_lines(by_disk: Sequence[OnDisk]) -> Iterator[str]:
    """Say what a plan frees on each of several disks."""
    if by_disk:
        yield "Space comes back only on the disk that an item is on:"
    for disk, size_bytes in sorted(by_disk, key=lambda each: -each.size_bytes):
        yield f"{format_size(size_bytes):>8}  on {plain(disk.mount)}, which has {format_size(disk.free_bytes)} free"


def wider_ways(scan: Scan, outlook: Outlook) -> list[Way]:
    """Return a row for each database that would give more back later, and for each scan that would offer more."""
    waiting = [Way(each.size_bytes, "not yet", _waiting_words(each)) for each in scan.waiting]
    return waiting + [_wider_way(step, items, _wider_command(scan, outlook, step)) for step, items in outlook.wider]


def wider_advice(scan: Scan, outlook: Outlook) -> Iterator[Advice]:
    """Say the same as `wider_ways`, for each harness and in sentences."""
    for each in scan.waiting:
        yield Advice(each.harness, each.path, each.size_bytes, f"This space stays {_waiting_words(each)}.")
    for step, items in outlook.wider:
        command = _wider_command(scan, outlook, step)
        reach = "With --free, a scan selects only as many as it needs" if " --free " in command else None
        for harness, own in group_by(items, lambda item: item.harness).items():
            way = _wider_way(step, own, command)
            text = f"Not offered now: {way.what}. {reach or 'A wider scan offers them'}."
            yield Advice(harness, None, way.size_bytes, text, command)


def summed_advice(advice: Sequence[Advice]) -> tuple[list[Way], list[Advice]]:
    """Sum up in one row the advice to remove several items of a kind. Return those rows, and the other advice."""
    numbers = Counter(each.removes for each in advice if each.removes)
    summed = [kind for kind, number in numbers.items() if number > 1]
    ways = []
    for kind in summed:
        own = [each for each in advice if each.removes is kind]
        losing = sum(each.loses_files for each in own)
        loss = f"; {losing:,} would lose ignored files" if losing else " with nothing to lose"
        what = count(len(own), *KINDS[kind].noun) + loss
        ways.append(Way(sum(each.size_bytes for each in own), BY_HAND, what, f"reclaimd list --kind {kind}"))
    return ways, [each for each in advice if each.removes not in summed]


def _waiting_words(waiting: Waiting) -> str:
    return plain(f"inside {label(waiting.harness)}'s database for now: {waiting.reason}")


def _wider_way(step: Widening, items: Sequence[Item], command: str) -> Way:
    (name, when), (size, counted) = _WIDER_WORDS[step], _summed(group_by(planned_lines(items), _KIND))
    archived = Counter(label(item.harness) for item in items if item.details.archived)
    remarks = "".join(f"; {number:,} archived in {harness}" for harness, number in archived.items())
    return Way(size, name, counted + when + remarks, command)


def _wider_command(scan: Scan, outlook: Outlook, step: Widening) -> str:
    """Write the command for a wider scan, with the filters of this one."""
    request, selection = scan.request, scan.request.selection
    if step is Widening.IDLE_PROJECTS:
        selection = replace(selection, idle_project_seconds=scan.rules.idle_project_seconds)
    elif step is Widening.TO_A_WEEK:  # The lower age would apply to main checkouts too.
        selection = replace(selection, idle_project_seconds=None)
    words = selection.options()
    if request.main_sessions or step is Widening.MAIN_SESSIONS:
        words.append("--main-sessions")
    if step is Widening.TO_THE_FLOOR and outlook.by_disk:  # `--free` would count only one of the disks.
        words += ["--older-than", "2d"]
    elif step is Widening.TO_THE_FLOOR:
        lowered = (item for each in outlook.wider if each.step in _LOWER_AGES for item in each.items)
        offered = sum(total.candidate_bytes for total in scan.totals)
        words += ["--free", _size_to_ask(offered + sum(item.size_bytes for item in lowered))]
    elif step is Widening.TO_A_WEEK:
        words += ["--older-than", "7d"]
    elif request.older_than_seconds and step is Widening.MAIN_SESSIONS:
        words += ["--older-than", f"{request.older_than_seconds // 3600}h"]
    return plain(" ".join(["reclaimd", "scan", *words]))


def _size_to_ask(size_bytes: int) -> str:
    """Write a size as it is typed, rounded down so that it can be reached."""
    unit, scale = next(each for each in (("GB", 10**9), ("MB", 10**6), ("kB", 1000), ("B", 1)) if size_bytes >= each[1])
    tenths = size_bytes * 10 // scale
    return f"{tenths // 10 if tenths >= 100 else tenths / 10:g}{unit}"


def _summed(by_kind: Mapping[Kind, Sequence[Line]]) -> tuple[int, str]:
    """Return the lines' bytes, and a count of each kind, largest first. Subagents come after their sessions."""
    sizes = Counter({kind: sum([line.size_bytes for line in lines]) for kind, lines in by_kind.items()})
    kinds = sorted(sizes, key=lambda kind: (KINDS[kind].part_of_owner, -sizes[kind]))
    numbers = {kind: sum([len(line.members) for line in by_kind[kind]]) for kind in kinds}
    counts = ", ".join(count(number, *KINDS[kind].noun) for kind, number in numbers.items())
    working = sum([line.item.details.working_bytes for kind in kinds for line in by_kind[kind]])
    return sizes.total(), counts + (f" ({format_size(working)} is working files)" if working else "")
