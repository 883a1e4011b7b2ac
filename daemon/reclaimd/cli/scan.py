from contextlib import suppress
from typing import Annotated

import typer

from reclaimd.cli.common import (
    Config,
    Format,
    FormatOption,
    Harnesses,
    IncludeSkipped,
    Kinds,
    Project,
    open_context,
    parsed,
    selection_of,
)
from reclaimd.errors import UsageError
from reclaimd.units import parse_age, parse_size


def scan(
    ctx: typer.Context,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Offer what has been idle this long, such as 30d, for every kind.")
    ] = None,
    harness: Harnesses = None,
    kind: Kinds = None,
    project: Project = None,
    free: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Plan to free this much, such as 20GB, with the least loss. Lowers the ages."
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Walk every file, also of items that seem unchanged.")] = False,
    include_skipped: IncludeSkipped = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Report what agents left on disk, and write a plan. Deletes nothing.

    Example: reclaimd scan --older-than 60d --harness codex

    Example: reclaimd scan --free 20GB
    """
    import sqlite3

    from reclaimd.plans.recording import record
    from reclaimd.reclaim.recovery import recover_if_idle
    from reclaimd.reports.free_space import free_space_document, free_space_lines
    from reclaimd.reports.progress import progress
    from reclaimd.reports.scan import print_scan, scan_document
    from reclaimd.reports.terminal import print_json
    from reclaimd.scan import scanning as scanning
    from reclaimd.scan.caller import current_caller
    from reclaimd.scan.free_space import plan_to_free

    context = open_context(ctx, config)
    request = scanning.Request(
        selection=selection_of(context, harness, kind, project),
        older_than_seconds=parsed("--older-than", older_than, parse_age),
        caller=current_caller(context.env),
        full=full,
    )
    free_bytes = parsed("--free", free, parse_size)
    if free_bytes == 0:
        raise UsageError("--free: the size must be above zero.", remedy="Nothing was changed.")
    # Where nothing can be stored, the report still comes first.
    plan, failure = None, None
    with suppress(OSError, sqlite3.Error):
        recover_if_idle(context)
    with progress("Scanning") as advance:
        discovery = scanning.survey(context, request, advance)
        free_space = None if free_bytes is None else plan_to_free(context, discovery, request, free_bytes)
        done = free_space.scan if free_space else scanning.with_accounts(scanning.assess(context, discovery, request))
        try:
            plan = record(context, done)
        except (OSError, sqlite3.Error) as error:
            failure = error
    if output is Format.JSON:
        print_json(
            scan_document(context, done, plan) | ({"free": free_space_document(free_space)} if free_space else {})
        )
    else:
        remarks = list(free_space_lines(free_space, context.env.home)) if free_space else []
        print_scan(context, done, plan, include_skipped=include_skipped, remarks=remarks)
    if failure:
        raise failure
