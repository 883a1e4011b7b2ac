import builtins
from typing import Annotated

import typer

from reclaimd.cli.common import open_context, parsed
from reclaimd.cli.filters import Harnesses, Kinds, Project, selection_of
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.commands.listing import Query, list_items
from reclaimd.errors import UsageError
from reclaimd.host.stderr import warn
from reclaimd.reports.listing import Order, listing_document, listing_lines, unsearched_warning
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_styled, terminal
from reclaimd.scan.projects import gone_projects
from reclaimd.units import parse_size


def list(
    ctx: typer.Context,
    words: Annotated[
        builtins.list[str] | None,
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
