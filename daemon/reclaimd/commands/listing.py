"""Finds the items that match a query, kept ones too. It makes no plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from reclaimd.model import Judged
from reclaimd.reports.listing import Listed, Listing, Order
from reclaimd.scan.caller import current_caller
from reclaimd.scan.grouping import grouped
from reclaimd.scan.scanning import Request, assess, survey
from reclaimd.scan.selection import Selection, selects, wanted_sources
from reclaimd.scan.words import searchable
from reclaimd.sources import NAMES
from reclaimd.sources.kit.conversation import TurnReader, find_excerpt
from reclaimd.state.context import Context


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    selection: Selection
    words: Sequence[str] = ()  # Each must be in the title, the project or the harness's name.
    larger_than_bytes: int | None = None
    said: str | None = None
    order: Order = Order.SIZE


def list_items(context: Context, query: Query, on_measure: Callable[[], None] = lambda: None) -> Listing:
    words = " ".join(query.words).casefold().split()
    found = [
        Listed(item, verdict)
        for item, verdict in _judge(context, query.selection, on_measure)
        if (query.larger_than_bytes is None or item.size_bytes > query.larger_than_bytes)
        and (not words or searchable(item, context.env.home).has_words(words))
    ]
    if query.order is Order.SIZE:
        found.sort(key=lambda each: (-each.item.size_bytes, each.item.id))
    else:
        found.sort(key=lambda each: (each.item.last_activity, each.item.id))
    if query.said is None:
        return Listing(found)
    reader, matching = TurnReader(containing=query.said), []
    for each in found:
        on_measure()
        if excerpt := find_excerpt(each.item, reader):
            matching.append(each._replace(excerpt=excerpt))
    return Listing(matching, unsearched=reader.problems)


def _judge(context: Context, selection: Selection, on_measure: Callable[[], None]) -> list[Judged]:
    """Judge whole stores, and filter afterwards. A scan's filter would keep whatever the items it leaves out need."""
    # Naming every harness takes in the archives too.
    selection = replace(selection, harnesses=selection.harnesses or NAMES)
    request = Request(selection=selection, caller=current_caller(context.env), alone=True)
    discovery = survey(context, request, on_measure)
    whole = replace(request, selection=Selection(harnesses=tuple(wanted_sources(selection))))
    return grouped(each for each in assess(context, discovery, whole).judged if selects(selection, each.item))
