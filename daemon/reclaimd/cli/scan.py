"""`reclaimd scan`: scan, record the plan, and print the report."""

import os
import sqlite3
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from reclaimd.cli.common import open_context, parsed, recover_if_idle
from reclaimd.cli.failures import AfterReport, error_document
from reclaimd.cli.filters import Harnesses, Kinds, MaxLoss, Project, check_project, selection_of
from reclaimd.cli.options import Brief, Config, Format, FormatOption, IncludeSkipped
from reclaimd.errors import UsageError
from reclaimd.plans.manifest import Goal
from reclaimd.plans.recording import record
from reclaimd.reports.brief import brief_scan
from reclaimd.reports.next_steps import Scanned
from reclaimd.reports.progress import progress
from reclaimd.reports.scan import print_scan, scanned_document
from reclaimd.reports.terminal import print_json
from reclaimd.scan.budget import with_budget
from reclaimd.scan.caller import current_caller
from reclaimd.scan.free_space import plan_to_free
from reclaimd.scan.outlook import outlook_of
from reclaimd.scan.scanning import Request, assess, survey, with_accounts
from reclaimd.text import plain
from reclaimd.units import parse_age, parse_size


def scan(
    ctx: typer.Context,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Offer what has been idle this long, such as 30d, for every kind.")
    ] = None,
    harness: Harnesses = None,
    kind: Kinds = None,
    project: Project = None,
    max_loss: MaxLoss = None,
    free: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Plan to free this much, such as 20GB, with the least loss. May offer younger items."
        ),
    ] = None,
    disk: Annotated[
        str | None, typer.Option(metavar="PATH", help="With --free: use this path's disk, not the fullest one.")
    ] = None,
    main_sessions: Annotated[
        bool, typer.Option("--main-sessions", help="For this plan, offer the sessions that keep.main_sessions keeps.")
    ] = False,
    idle_projects: Annotated[
        bool,
        typer.Option("--idle-projects", help="For this plan, also offer build output in main checkouts that are idle."),
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print a table per harness, and all advice.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Measure items again even if they seem unchanged.")] = False,
    include_skipped: IncludeSkipped = False,
    brief: Brief = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Report what agents left on disk, and write a plan. Deletes nothing.

    Example: reclaimd scan --older-than 60d --harness codex

    Example: reclaimd scan --free 20GB
    """

    context, output = open_context(ctx, config), Format.JSON if brief else output
    request = Request(
        selection=selection_of(context, harness, kind, project, max_loss),
        older_than_seconds=parsed("--older-than", older_than, parse_age),
        caller=current_caller(context.env),
        full=full,
        in_brief=output is Format.TEXT and not verbose and not include_skipped and not harness,
        main_sessions=main_sessions,
    )
    free_bytes = parsed("--free", free, parse_size)
    if free_bytes == 0:
        raise UsageError("--free: the size must be above zero.", remedy="Nothing was changed.")
    place = None if disk is None else context.env.resolve(disk)
    if place and not (free_bytes and os.path.exists(place)):
        cause = f"{plain(place)} does not exist" if free_bytes else "it works only with --free"
        raise UsageError(f"--disk: {cause}.", remedy="Nothing was changed.")
    goal = Goal(free_bytes, request.older_than_seconds, place) if free_bytes else None
    if idle_projects:
        configured, given = context.settings.older_than.project, request.older_than_seconds
        # With --free, --older-than is only the lowest age that may be chosen.
        age = configured if given is None else max(configured, given) if free_bytes else given
        request = replace(request, selection=replace(request.selection, idle_project_seconds=age))
    with progress("Scanning") as advance:
        with suppress(OSError, sqlite3.Error):
            recover_if_idle(context)
        discovery = survey(context, request, advance)
        check_project(context, request.selection.project, discovery.items)
        free_space = plan_to_free(context, discovery, request, free_bytes, place) if free_bytes else None
        done = (
            free_space.scan if free_space else with_budget(context, with_accounts(assess(context, discovery, request)))
        )
        outlook, plan, failure = outlook_of(context, done, free_space.disk if free_space else None), None, None
        try:
            plan = record(context, done, goal)
        except (OSError, sqlite3.Error) as error:  # On a full disk the report is still wanted.
            failure = error
    scanned = Scanned(scan=done, outlook=outlook, free_space=free_space, plan=plan)
    if output is Format.JSON:
        document = scanned_document(context, scanned)
        if failure:
            document["error"] = error_document(failure, ctx.obj.arguments)
        print_json(brief_scan(context, scanned, document) if brief else document)
    else:
        print_scan(context, scanned, verbose=verbose, include_skipped=include_skipped)
    if failure:
        raise AfterReport(failure)
