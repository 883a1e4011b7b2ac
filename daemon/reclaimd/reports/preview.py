"""The short preview that comes before the question: totals by loss, the largest items and every warning."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from reclaimd.kinds import Loss
from reclaimd.model import Item, Judged
from reclaimd.reports.batches import LOSS_WORDS, rows_of
from reclaimd.reports.plan import Preview, fork_lines, heading_lines
from reclaimd.reports.terminal import fit
from reclaimd.scan.grouping import grouped
from reclaimd.scan.totals import less_their_shrinks
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain
from reclaimd.units import format_age, format_size

_LARGEST_SHOWN = 10
_NAMED_PER_REASON = 3
_WIDEST_TITLE = 60


def summary_lines(context: Context, preview: Preview, columns: int) -> Iterator[str]:
    going = [item for item, _verdict in preview.shown]
    yield from heading_lines(context, preview)
    if going:
        yield from ("", *_loss_lines(going), "", *_largest_lines(context, preview.going, columns))
    if notes := list(_reason_lines((item, item.note) for item in going if item.note)):
        yield from ("\nNotes", *notes)
    yield from fork_lines(preview)
    yield from kept_lines("\nSkipped, because they cannot be archived", preview.unarchivable)


def kept_lines(heading: str, kept: Sequence[Judged]) -> Iterator[str]:
    """List what stays under each reason, naming the first few items."""
    if kept:
        yield from (heading, *_reason_lines((item, verdict.reason) for item, verdict in grouped(kept)))


def _loss_lines(items: Sequence[Item]) -> Iterator[str]:
    by_loss: defaultdict[Loss, list[Item]] = defaultdict(list)
    for item in less_their_shrinks(items, items):
        by_loss[item.loss].append(item)
    for loss in filter(by_loss.__contains__, Loss):
        size, number = format_size(sum(item.size_bytes for item in by_loss[loss])), count(len(by_loss[loss]), "item")
        yield f"  {size:>7}  {number:>12}  {loss}: {LOSS_WORDS[loss]}"


def _largest_lines(context: Context, items: Sequence[Item], columns: int) -> Iterator[str]:
    rows = rows_of(context, items)
    shown, rest = rows[:_LARGEST_SHOWN], rows[_LARGEST_SHOWN:]
    yield f"The largest {len(shown)}" if rest else "Largest first"
    width = max(len(row.harness) for row in shown)
    for row in shown:
        start = f"  {format_size(row.size_bytes):>7} {format_age(row.age_seconds):>5}  {row.line}  "
        start += f"{row.harness:<{width}}  "
        room = columns - 1 - len(start)
        title = row.fitted_title(min(room, _WIDEST_TITLE))
        yield (start + title + (fit(f"  {row.place}", room - _WIDEST_TITLE) if room > 75 else "")).rstrip()
    if rest:
        yield f"  {format_size(sum(row.size_bytes for row in rest)):>7}  in {len(rest):,} more"


def _reason_lines(reasons: Iterable[tuple[Item, str]]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for item, reason in reasons:
        by_reason[reason].append(item)
    for reason, items in by_reason.items():
        yield f"  {count(len(items), 'item')}: {plain(reason)}"
        for item in sorted(items, key=lambda item: -item.size_bytes)[:_NAMED_PER_REASON]:
            yield f"    {item.id}  {item.harness} {item.kind}  {one_line(item.title, 38)}"
        if len(items) > _NAMED_PER_REASON:
            yield f"    and {len(items) - _NAMED_PER_REASON:,} more"
