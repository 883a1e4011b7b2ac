"""Finds the items that match a query, kept ones too. It makes no plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from reclaimd.cli.common import open_context, parsed
from reclaimd.cli.filters import Harnesses, Kinds, Project, selection_of
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import UsageError
from reclaimd.host.stderr import warn
from reclaimd.model import Judged
from reclaimd.reports.listing import Listed, Listing, Order, listing_document, listing_lines, unsearched_warning
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_styled, terminal
from reclaimd.scan.caller import current_caller
from reclaimd.scan.grouping import grouped
from reclaimd.scan.projects import gone_projects
from reclaimd.scan.scanning import Request, assess, survey
from reclaimd.scan.selection import Selection, selects, wanted_sources
from reclaimd.scan.words import searchable
from reclaimd.sources import NAMES
from reclaimd.sources.kit.conversation import TurnReader, find_excerpt
from reclaimd.state.context import Context
from reclaimd.units import parse_size


def list_command(
    ctx: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORDS]", help="Only items with all these words in their title, project or harness."),
    ] = None,
    harness: Harnesses = None,
    kind: Kinds = None,
    project: Project = None,
    larger_than: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Only items larger than this, such as 100MB.")
    ] = None,
    grep: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only conversations in which this was said. Ignores case.")
    ] = None,
    sort: Annotated[Order, typer.Option(help="Put the largest first, or the oldest.")] = Order.SIZE,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Find items by their words, their size or what was said in them. Makes no plan.

    Example: reclaimd list login shop --larger-than 10MB

    Example: reclaimd list --grep "connection pool" --harness codex
    """
    context = open_context(ctx, config)
    if grep is not None and not grep.strip():
        raise UsageError("--grep: the text is empty.", remedy="Give a word or a phrase that was said.")
    query = Query(
        selection=selection_of(context, harness, kind, project, None),
        words=words or (),
        larger_than_bytes=parsed("--larger-than", larger_than, parse_size),
        said=grep,
        order=sort,
    )
    with progress("Searching" if grep else "Scanning") as advance:
        listing = list_items(context, query, advance)
    env = context.env
    if output is Format.JSON:
        print_json(listing_document(listing, env.now(), gone_projects((each.item for each in listing.found), env)))
    else:
        out = terminal()
        print_styled(out, listing_lines(listing, env.now(), env.home, out.width if out else None))
    if listing.unsearched:
        warn(unsearched_warning(listing.unsearched, env.home))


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
