"""`reclaimd list`: find the items that match a query, kept ones too. It makes no plan."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from reclaimd.cli.common import open_context, parsed
from reclaimd.cli.filters import Harnesses, Kinds, Project, check_project, selection_of
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import UsageError
from reclaimd.host.stderr import warn
from reclaimd.plans.budgeted import with_budget_plan
from reclaimd.reports.listing import listing_document, listing_lines, unsearched_warning
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_styled, terminal
from reclaimd.scan.caller import current_caller
from reclaimd.scan.lines import Line, lines_of
from reclaimd.scan.scanning import Request, assess, survey
from reclaimd.scan.selection import Selection, selects, wanted_sources
from reclaimd.scan.words import searchable
from reclaimd.sources import NAMES
from reclaimd.sources.kit.conversation import Turn, TurnReader, find_excerpt
from reclaimd.state.context import Context
from reclaimd.units import parse_age, parse_size


class Order(StrEnum):
    SIZE = "size"
    AGE = "age"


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
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Only items that have been idle this long, such as 30d.")
    ] = None,
    grep: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only conversations in which this was said. Ignores case.")
    ] = None,
    sort: Annotated[Order, typer.Option(help="Put the largest first, or the oldest.")] = Order.SIZE,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N items.")] = None,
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
    selection, home = selection_of(context, harness, kind, project, None), context.env.home
    least_bytes, wanted = parsed("--larger-than", larger_than, parse_size), " ".join(words or ()).casefold().split()
    least_age, now = parsed("--older-than", older_than, parse_age), context.env.now()
    reader, excerpts = TurnReader(containing=grep or ""), dict[str, Turn]()
    with progress("Searching" if grep else "Scanning") as advance:
        lines = [
            line
            for line in _judge(context, selection, advance)
            if (least_bytes is None or line.size_bytes > least_bytes)
            and (least_age is None or now - line.item.last_activity >= least_age)
            and (not wanted or searchable(line.item, home).has_words(wanted))
        ]
        lines.sort(key=lambda line: (-line.size_bytes if sort is Order.SIZE else line.item.last_activity, line.id))
        if grep:
            for line in lines:
                advance()
                if excerpt := find_excerpt(line.item, reader):
                    excerpts[line.id] = excerpt
            lines = [line for line in lines if line.id in excerpts]
    if output is Format.JSON:
        print_json(listing_document(context, lines[:limit], excerpts) | {"total": len(lines)})
    else:
        out = terminal()
        print_styled(out, listing_lines(context, lines[:limit], excerpts, out.width if out else None, len(lines)))
    if reader.problems:
        warn(unsearched_warning(reader.problems, home))


def _judge(context: Context, selection: Selection, on_measure: Callable[[], None]) -> list[Line]:
    """Judge whole stores, and filter afterwards. A scan's filter would keep whatever the items it leaves out need."""
    # Naming every harness includes the archives too.
    selection = replace(selection, harnesses=selection.harnesses or NAMES)
    request = Request(selection=selection, caller=current_caller(context.env), alone=True)
    discovery = survey(context, request, on_measure)
    check_project(context, selection.project, discovery.items)
    whole = replace(request, selection=Selection(harnesses=tuple(wanted_sources(selection))))
    scan = with_budget_plan(context, assess(context, discovery, whole))
    return lines_of(each for each in scan.judged if selects(selection, each.item))
