"""`reclaimd restore`: put archives back, or list them."""

from typing import Annotated

import typer

from reclaimd.archives.format import ARCHIVE_NAME, archive_directory
from reclaimd.cli.common import open_context
from reclaimd.cli.completion import names_in
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.reclaim.restoring import restore as restoring
from reclaimd.reports.archives import archives_document, catalog_lines, restored_lines
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.archive_catalog import checked_catalog, restored_paths


def _archived_items(ctx: typer.Context) -> list[str]:
    return _archived(ctx, "item")


def _archived_plans(ctx: typer.Context) -> list[str]:
    return _archived(ctx, "plan")


def _archived(ctx: typer.Context, part: str) -> list[str]:
    """List the ids of the archived items, or of their plans, for the shell to complete."""

    names = names_in(ctx, lambda context: archive_directory(context.env))
    return sorted({match[part] for match in map(ARCHIVE_NAME.fullmatch, names) if match})


def restore(
    ctx: typer.Context,
    item: Annotated[
        str | None,
        typer.Argument(
            metavar="[ITEM]", help="An item's or a session's id, or a prefix of it.", autocompletion=_archived_items
        ),
    ] = None,
    plan: Annotated[
        str | None,
        typer.Option("--plan", metavar="PLAN", help="Restore what this plan archived.", autocompletion=_archived_plans),
    ] = None,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Put back what was archived, or list the archives. Never overwrites.

    Example: reclaimd restore --plan 20261225-3f9a
    """

    context = open_context(ctx, config)
    if item is None and plan is None:
        archives, warnings = checked_catalog(context), list[str]()
    else:
        with progress("Checking and restoring"):
            archives, warnings = restoring.restore(context, item, plan)
    if output is Format.JSON:
        print_json(archives_document(archives, restored_paths(context.env, archives), warnings))
    elif item is None and plan is None:
        print_lines(catalog_lines(context, archives, restored_paths(context.env, archives)))
    else:
        print_lines(restored_lines(archives, warnings, context.env.home))
