"""`reclaimd cleanup`: a scan by category, and the rule that --apply approves only what such a scan showed."""

import json
import os
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from reclaimd.cli.applying import apply_choice, with_agents_archives
from reclaimd.cli.common import open_context, parsed, recover_if_idle
from reclaimd.cli.options import Config, Format, FormatOption, IncludeSkipped
from reclaimd.errors import PlanRefused, UsageError
from reclaimd.host.environment import Environment
from reclaimd.kinds import KINDS, Category, Kind
from reclaimd.model import FLOOR_SECONDS, Judged
from reclaimd.plans.approval import leave_out_kept
from reclaimd.plans.archivable import going_items
from reclaimd.plans.edits import agreed_choice, read_plan_files
from reclaimd.plans.manifest import Manifest, open_manifest
from reclaimd.plans.recording import record
from reclaimd.reclaim.approving.forecast import forecast
from reclaimd.reports.cleanup import apply_document, apply_ending, cleanup_lines, dry_run_ending
from reclaimd.reports.plan import edit_lines, shortfall_lines
from reclaimd.reports.progress import progress
from reclaimd.reports.scan import scan_document
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.caller import approving_caller, current_caller, enclosing_repository
from reclaimd.scan.scanning import Request, scan
from reclaimd.scan.selection import Selection
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.history.scans import latest_labelled
from reclaimd.units import parse_age

_DRY_RUN_FIRST = "Run the same command without --apply first, and review what it lists."


def cleanup(
    ctx: typer.Context,
    worktrees: Annotated[bool, typer.Option("--worktrees", help="Checkouts under worktree roots.")] = False,
    cargo_targets: Annotated[bool, typer.Option("--cargo-targets", help="Cargo's target directories.")] = False,
    sessions: Annotated[
        bool, typer.Option("--sessions", "--session-artifacts", help="Sessions, scratchpads, logs and caches.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="All three categories.")] = False,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Offer what has been idle this long, such as 14d.")
    ] = None,
    repo: Annotated[
        str | None, typer.Option(metavar="PATH", help="The repository to look in and beside. Default: the current one.")
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Delete what the same dry run listed. Needs --older-than of 48h or more.")
    ] = False,
    include_skipped: IncludeSkipped = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """List old worktrees, Cargo targets or sessions, then delete them with --apply.

    Example: reclaimd cleanup --worktrees --cargo-targets --older-than 14d
    """

    context = open_context(ctx, config)
    asked = {Category.WORKTREES: worktrees, Category.CARGO_TARGETS: cargo_targets, Category.SESSIONS: sessions}
    categories = [category for category in Category if everything or asked[category]]
    request = _request(context.env, categories, parsed("--older-than", older_than, parse_age), repo)
    recover_if_idle(context)
    home = context.env.home
    if apply:
        plan, applied, left_out = _reviewed_plan(context, request), None, list[Judged]()
        if plan:
            files = read_plan_files(context, plan)
            caller = approving_caller(context.env, request.caller)
            choice, left_out = leave_out_kept(context, plan, agreed_choice(plan, files), caller)
            choice = with_agents_archives(context.env, plan, choice)
            expected = forecast(context, going_items(plan, choice), archive=choice.archive)
            print_lines([*edit_lines(context, plan, files), *shortfall_lines(expected, home)], sys.stderr)
            applied = apply_choice(context, plan, choice) if choice.delete else None
        document, ending = apply_document(context, request, plan, applied, left_out), apply_ending(plan, applied, home)
    else:
        with progress("Scanning") as advance:
            plan = record(context, done := scan(context, request, advance))
            expected = forecast(context, plan.items if plan else ())
        document, ending = scan_document(context, done, plan), dry_run_ending(done, plan, expected, home)
    if output is Format.JSON:
        print_json(document)
    else:
        print_lines(cleanup_lines(document, ending, home, include_skipped=include_skipped))
    raise typer.Exit(1 if apply and document["result"] != "complete" else 0)


def _request(
    env: Environment, categories: Collection[Category], older_than_seconds: int | None, repo: str | None
) -> Request:
    """Check the arguments, and return the scan that they ask for."""
    if not categories:
        raise UsageError("no category was given.", remedy="Add --worktrees, --cargo-targets, --sessions or --all.")
    directory = env.directory if repo is None else env.resolve(repo)
    if directory is None or not os.path.isdir(directory):
        raise UsageError(f"--repo: {directory or 'the working directory'} is not a directory.", remedy="Name one.")
    # Any directory of a repository stands for all of it.
    repository = enclosing_repository(directory) or directory
    selection = Selection(
        kinds=tuple(kind for kind in Kind if KINDS[kind].category in categories and KINDS[kind].in_cleanup)
    )
    finders = filter(None, (source_named(name).crates_beside for name in NAMES))
    return Request(
        command="cleanup",
        selection=selection,
        older_than_seconds=older_than_seconds,
        caller=current_caller(env, repository),
        crates=tuple(crate for find in finders for crate in find(repository, env)),
        for_cleanup=True,
        label=json.dumps(["cleanup", sorted(categories), older_than_seconds, repository]),
    )


def _reviewed_plan(context: Context, request: Request) -> Manifest | None:
    """Return the plan of the latest dry run of this same request, or None if that had no candidates."""
    if request.older_than_seconds is None or request.older_than_seconds < FLOOR_SECONDS:
        raise UsageError(
            "--apply needs --older-than of 48h or more. Nothing was deleted.",
            remedy="Give the same age to a dry run, and then to --apply.",
        )
    with context.state.history() as history:
        latest = latest_labelled(history, request.label or "")
        if latest is None:
            raise PlanRefused("there was no dry run with these categories, age and repository", remedy=_DRY_RUN_FIRST)
        try:
            return open_manifest(history, latest.plan, context.env.now()) if latest.plan else None
        except PlanRefused as refused:
            raise PlanRefused(refused.cause, remedy=_DRY_RUN_FIRST) from None
