"""The ways to get space back, least loss first, as a scan and a digest word them."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from reclaimd.kinds import APPROVE_REBUILDABLE, CONVERSATIONS, KINDS, SHRINKS, Kind, Loss
from reclaimd.model import Advice, Item
from reclaimd.scan.outlook import Outlook
from reclaimd.scan.scanning import Scan
from reclaimd.scan.totals import less_their_shrinks, total_bytes
from reclaimd.scan.wider import Widening, Wider
from reclaimd.text import count, plain
from reclaimd.units import spell_age

BY_HAND = "by hand"
_LABELS = {Loss.NOTHING: "nothing lost"}
_KINDS_NAMED = 3


class Way(NamedTuple):
    """One way to get space back. It may leave the machine: it has no title, and only its command has a path."""

    size_bytes: int
    label: str
    what: str
    command: str | None = None
    shares_command: bool = False  # The command also takes the row above.


def planned_ways(scan: Scan, plan: str | None, *, name_plan: bool = False) -> list[Way]:
    """Return a row for each loss in the plan. Without `name_plan`, the commands mean the newest plan."""
    by_loss: defaultdict[Loss, list[Item]] = defaultdict(list)
    for item in less_their_shrinks(scan.candidates, scan.candidates):
        by_loss[item.loss].append(item)
    ways = []
    for loss in filter(by_loss.__contains__, Loss):
        items, command = by_loss[loss], _approve_command(loss, by_loss.keys())
        if command and name_plan:
            command += f" {plan}"
        what = _counted(items) + (" (estimated)" if any(item.kind in SHRINKS for item in items) else "")
        if loss is Loss.HISTORY:
            what += (
                f", over {spell_age(min(scan.older_than_seconds[kind] for kind in {each.kind for each in items}))} old"
            )
        shares = loss is Loss.REBUILDABLE and Loss.NOTHING in by_loss
        ways.append(Way(_size(items), _LABELS.get(loss, loss), what, command if plan else None, shares))
    return ways


def _approve_command(loss: Loss, present: Container[Loss]) -> str | None:
    if loss is Loss.NOTHING and Loss.REBUILDABLE in present:
        return None  # The next row's command takes both.
    if loss in (Loss.NOTHING, Loss.REBUILDABLE):
        return APPROVE_REBUILDABLE
    leaves_some = loss is Loss.SCRATCH and Loss.HISTORY in present
    return f"reclaimd approve --max-loss {loss}" if leaves_some else "reclaimd approve"


def wider_ways(scan: Scan, outlook: Outlook) -> list[Way]:
    """Return a row for each scan that would offer more."""
    return [
        Way(_size(wider.items), _wider_label(wider), _wider_words(wider), _wider_command(scan, outlook, wider.step))
        for wider in outlook.wider
    ]


def wider_advice(scan: Scan, outlook: Outlook) -> Iterator[Advice]:
    """Say the same as `wider_ways`, for each harness and in sentences."""
    for step, items in outlook.wider:
        command = _wider_command(scan, outlook, step)
        for harness in dict.fromkeys(item.harness for item in items):
            own = Wider(step, [item for item in items if item.harness == harness])
            reach = "Asking for a size takes as few of them as it needs" if step is Widening.TO_THE_FLOOR else None
            text = f"Not offered now: {_wider_words(own)}. {reach or 'A wider scan offers them'}."
            yield Advice(harness, None, _size(own.items), text, command)


def summed_advice(advice: Sequence[Advice]) -> tuple[list[Way], list[Advice]]:
    """Sum up in one row the advice to remove several items of a kind. Return those rows, and the other advice."""
    numbers = Counter(each.removes for each in advice if each.removes)
    summed = [kind for kind, number in numbers.items() if number > 1]
    ways = [
        Way(
            sum(each.size_bytes for each in advice if each.removes is kind),
            BY_HAND,
            f"{count(numbers[kind], *KINDS[kind].noun)} with nothing to lose",
            f"reclaimd list --kind {kind}",
        )
        for kind in summed
    ]
    return ways, [each for each in advice if each.removes not in summed]


def _wider_label(wider: Wider) -> str:
    return "kept by rule" if wider.step is Widening.MAIN_SESSIONS else "younger"


def _wider_words(wider: Wider) -> str:
    when = {
        Widening.MAIN_SESSIONS: " (keep.main_sessions)",
        Widening.TO_A_WEEK: ", over 7 days old",
        Widening.TO_THE_FLOOR: ", over 2 days old",
    }[wider.step]
    archived = sum(item.archived for item in wider.items)
    return _counted(wider.items) + when + (f"; you archived {archived:,}" if archived else "")


def _wider_command(scan: Scan, outlook: Outlook, step: Widening) -> str:
    """Write the scan that takes this step, with the filters of this one."""
    request, selection = scan.request, scan.request.selection
    words = [word for name in selection.harnesses for word in ("--harness", name)]
    words += [word for kind in selection.kinds for word in ("--kind", kind)]
    words += ["--project", selection.project] if selection.project else []
    words += ["--max-loss", selection.max_loss] if selection.max_loss else []
    if request.main_sessions or step is Widening.MAIN_SESSIONS:
        words.append("--main-sessions")
    if step is Widening.TO_THE_FLOOR:
        lowered = (each.items for each in outlook.wider if each.step is not Widening.MAIN_SESSIONS)
        words += ["--free", _size_to_ask(total_bytes(scan.candidates) + sum(map(_size, lowered)))]
    elif step is Widening.TO_A_WEEK:
        words += ["--older-than", "7d"]
    elif request.older_than_seconds:
        words += ["--older-than", f"{request.older_than_seconds // 3600}h"]
    return plain(shlex.join(["reclaimd", "scan", *words]))


def _size_to_ask(size_bytes: int) -> str:
    """Write a size as it is typed, rounded down so that it can be reached."""
    unit, scale = next(each for each in (("GB", 10**9), ("MB", 10**6), ("kB", 1000), ("B", 1)) if size_bytes >= each[1])
    tenths = size_bytes * 10 // scale
    return f"{tenths // 10 if tenths >= 100 else tenths / 10:g}{unit}"


def _counted(items: Sequence[Item]) -> str:
    """Count the items of the few kinds that hold the most. Subagents are left out if sessions are counted."""
    numbers, sizes = Counter[Kind](), Counter[Kind]()
    for item in items:
        numbers[item.kind] += 1
        sizes[item.kind] += item.size_bytes
    kinds = [kind for kind, _size in sizes.most_common()]
    if sizes.keys() >= CONVERSATIONS:
        kinds = [kind for kind in kinds if not KINDS[kind].part_of_owner]
    named = ", ".join(count(numbers[kind], *KINDS[kind].noun) for kind in kinds[:_KINDS_NAMED])
    return f"{named} and more" if len(kinds) > _KINDS_NAMED else named


def _size(items: Iterable[Item]) -> int:
    return sum(item.size_bytes for item in items)
