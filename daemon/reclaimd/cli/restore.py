from typing import Annotated

import typer

from reclaimd.cli.common import Config, Format, FormatOption, open_context
from reclaimd.cli.completion import archived_items, archived_plans


def restore(
    ctx: typer.Context,
    item: Annotated[
        str | None,
        typer.Argument(metavar="[ITEM]", help="An item's id, or a session's.", autocompletion=archived_items),
    ] = None,
    plan: Annotated[
        str | None,
        typer.Option("--plan", metavar="PLAN", help="Restore what this plan archived.", autocompletion=archived_plans),
    ] = None,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Put back what was archived, or list the archives. Never overwrites.

    Example: reclaimd restore --plan 20261225-3f9a
    """
    from reclaimd.archives.catalog import read_catalog
    from reclaimd.reclaim import restore as restoring
    from reclaimd.reports.archives import archives_document, catalog_lines, restored_lines
    from reclaimd.reports.progress import progress
    from reclaimd.reports.terminal import print_json, print_lines

    context = open_context(ctx, config)
    if item is None and plan is None:
        catalog = read_catalog(context.env)
        if output is Format.JSON:
            return print_json(archives_document(context, catalog))
        return print_lines(catalog_lines(context, catalog))
    with progress("Checking and restoring"):
        archives, warnings = restoring.restore(context, item, plan)
    if output is Format.JSON:
        return print_json(archives_document(context, archives, warnings))
    return print_lines(restored_lines(archives, warnings, context.env.home))
