import sys
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from reclaimd.cli.common import open_context, parsed
from reclaimd.cli.options import Config, Format, FormatOption, IncludeSkipped
from reclaimd.commands.applying import apply_choice
from reclaimd.commands.cleanup import apply_dry_run, cleanup_request, dry_run
from reclaimd.commands.recovery import recover_if_idle
from reclaimd.host.signals import stop_requests
from reclaimd.kinds import Category
from reclaimd.plans.edits import PlanFile
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice
from reclaimd.reclaim.approving.forecast import Forecast
from reclaimd.reports.cleanup import Cleaned, DryRun, cleanup_document, cleanup_lines
from reclaimd.reports.plan import edit_lines, shortfall_lines
from reclaimd.reports.progress import progress
from reclaimd.reports.receipt import Applied
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.state.context import Context
from reclaimd.units import parse_age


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
    request = cleanup_request(context.env, categories, parsed("--older-than", older_than, parse_age), repo)
    recover_if_idle(context)
    result: DryRun | Cleaned
    if apply:
        result = apply_dry_run(context, request, partial(_announce, context), partial(_apply, context))
    else:
        with progress("Scanning") as advance:
            result = dry_run(context, request, advance)
    if output is Format.JSON:
        print_json(cleanup_document(context, result))
    else:
        print_lines(cleanup_lines(context, result, include_skipped=include_skipped))
    raise typer.Exit(1 if isinstance(result, Cleaned) and not result.is_complete else 0)


def _announce(context: Context, plan: Manifest, files: Sequence[PlanFile], expected: Forecast) -> None:
    """Say which lines the user's edits keep, and what will not come back to the disk."""
    print_lines([*edit_lines(context, plan, files), *shortfall_lines(expected, context.env.home)], sys.stderr)


def _apply(context: Context, plan: Manifest, choice: Choice) -> Applied:
    """Apply a plan, with a progress line. Ctrl-C stops it between two items."""
    with stop_requests() as should_stop, progress("Checking again and deleting"):
        return apply_choice(context, plan, choice, should_stop)
