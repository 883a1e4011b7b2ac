"""The words of an alert."""

from collections.abc import Iterator
from typing import NamedTuple

from reclaimd.host.growth import Culprit, Growth
from reclaimd.kinds import APPROVE_REBUILDABLE
from reclaimd.model import Advice
from reclaimd.reports.messages import Message
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import HOUR, MINUTE, format_size, spell_age


class ReadyPlan(NamedTuple):
    """The plan that comes with a low-space alert."""

    id: str
    size_bytes: int


def alert_message(
    growth: Growth, mount: str, home: str, *, low: bool, advice: Advice | None = None, plan: ReadyPlan | None = None
) -> Message:
    """Word an alert. `advice` is about the file that grows or, if none does, the largest."""
    free, held = format_size(growth.free_bytes), sum(file.size_bytes for file in growth.held)
    rate = max(growth.fall_per_second, growth.culprit.bytes_per_second if growth.culprit else 0)
    outlook = ""
    if growth.free_bytes and rate > 0 and (growth.culprit or not low):
        seconds = growth.free_bytes / rate
        outlook = f" At {_rate(rate)} it is full in {spell_age(seconds) if seconds >= MINUTE else 'under a minute'}."
    closing = f"Nothing was deleted. To get space back: `reclaimd scan`, then `{APPROVE_REBUILDABLE}`."
    if plan:
        freed = f"A plan that frees {format_size(plan.size_bytes)} and loses no conversation is ready"
        closing = f"Nothing was deleted. {freed}: `reclaimd approve {plan.id}`."
    lines = [*_causes(growth, home, advice), f"{free} is free on {plain(mount)}.{outlook}", closing]
    figures = [f"{free} is free.{outlook}"]
    if held:
        figures.append(f"Deleted files that are still open use {format_size(held)}.")
    return Message(
        title=f"reclaimd: only {free} of disk space is left" if low else "reclaimd: the disk is filling fast",
        body="\n".join(lines),
        remote_body="\n".join([*figures, closing]),
    )


def _causes(growth: Growth, home: str, advice: Advice | None) -> Iterator[str]:
    if growth.culprit:
        yield _growing(growth.culprit, home)
    else:
        yield "No growing file was found in the agents' stores."
        if largest := growth.largest:
            yield f"The largest there is {shorten_home(largest.path, home)} ({format_size(largest.size_bytes)})."
    if advice:
        yield plain(advice.text)
        yield from filter(None, [advice.command])
    if growth.held:
        first, total = growth.held[0], format_size(sum(file.size_bytes for file in growth.held))
        yield (
            f"{total} is used by {count(len(growth.held), 'deleted file')} still open, such as "
            f"{shorten_home(first.path, home)}: stop {plain(first.holder or '')} to free it."
        )


def _growing(culprit: Culprit, home: str) -> str:
    path, file = shorten_home(culprit.path, home), culprit.file
    what = f"{path} ({format_size(file.size_bytes)}{', deleted' if file.deleted else ''})" if file else f"{path}/"
    writer = "; its writer does not keep it open"
    if culprit.writer:
        writer = f", {'probably ' if culprit.guessed else ''}written by {plain(culprit.writer)}"
    return f"{what} is growing at {_rate(culprit.bytes_per_second)}{writer}."


def _rate(bytes_per_second: float) -> str:
    if bytes_per_second >= 10**6:
        return f"{format_size(bytes_per_second)}/s"
    return f"{format_size(bytes_per_second * HOUR)} an hour"
