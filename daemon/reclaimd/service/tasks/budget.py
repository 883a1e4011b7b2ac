"""Tells the user of an excess over the budget: once, and again when it has doubled."""

from reclaimd.reports.budget import budget_message
from reclaimd.scan.standing import Standing
from reclaimd.service.notify.queue import queue_message
from reclaimd.state.context import Context
from reclaimd.state.history.store import read_mark, write_mark
from reclaimd.state.reserve import Step, unless_disk_is_full

# The budget and the excess that the user was last told of. It is in the history, so it outlasts a restart.
_TOLD_MARK = "budget told"


def tell_of_excess(context: Context, standing: Standing | None) -> None:
    """Notify if the excess is news. A message that a full disk keeps out of the queue is tried at the next scan."""
    if standing and standing.excess_bytes:
        with context.state.history() as history:
            size_bytes, told_bytes = read_mark(history, _TOLD_MARK) or (None, 0)
        is_news = size_bytes != standing.size_bytes or standing.excess_bytes >= 2 * told_bytes
        if not (is_news and queue_message(context, budget_message(standing))):
            return
    mark_as_told(context, standing)


def mark_as_told(context: Context, standing: Standing | None) -> None:
    """Remember the excess that the user now knows of. Once agents are within the budget, any excess is news again."""
    told = [standing.size_bytes, standing.excess_bytes] if standing and standing.excess_bytes else None
    with context.state.room(Step.PLAN), unless_disk_is_full(), context.state.history() as history:
        if told != read_mark(history, _TOLD_MARK):
            write_mark(history, _TOLD_MARK, told)
