from typing import Annotated

import typer

from reclaimd.cli.common import (
    Config,
    Format,
    FormatOption,
    Harnesses,
    Kinds,
    Project,
    open_context,
    parsed,
    selection_of,
)
from reclaimd.units import parse_age


def scan(
    ctx: typer.Context,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Offer what has been idle this long, such as 30d, for every kind.")
    ] = None,
    harness: Harnesses = None,
    kind: Kinds = None,
    project: Project = None,
    include_skipped: Annotated[
        bool, typer.Option("--include-skipped", help="List every item that stays, and why.")
    ] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Report what agents left on disk, and write a plan. Deletes nothing.

    Example: reclaimd scan --older-than 60d --harness codex
    """
    from reclaimd.planning import scan as planning
    from reclaimd.planning.context import current_caller
    from reclaimd.planning.recording import record
    from reclaimd.reclaim.recovery import recover_if_idle
    from reclaimd.reports.progress import progress
    from reclaimd.reports.scan import print_scan, scan_document
    from reclaimd.reports.terminal import print_json

    context = open_context(ctx, config)
    request = planning.Request(
        selection=selection_of(context, harness, kind, project),
        older_than_seconds=parsed("--older-than", older_than, parse_age),
        caller=current_caller(context.env),
    )
    recover_if_idle(context)
    with progress("Scanning") as advance:
        done = planning.scan(context, request, advance)
        plan = record(context, done)
    if output is Format.JSON:
        print_json(scan_document(context, done, plan))
    else:
        print_scan(context, done, plan, include_skipped=include_skipped)
