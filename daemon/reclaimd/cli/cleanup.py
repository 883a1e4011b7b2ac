import sys
from typing import TYPE_CHECKING, Annotated

import typer

from reclaimd.cli.common import Config, Format, FormatOption, IncludeSkipped, open_context, parsed
from reclaimd.kinds import Category
from reclaimd.units import parse_age

if TYPE_CHECKING:
    from reclaimd.plans.documents import Document
    from reclaimd.scan.scanning import Request
    from reclaimd.state.context import Context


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
    from reclaimd.commands.cleanup import cleanup_request
    from reclaimd.reclaim.recovery import recover_if_idle
    from reclaimd.reports.cleanup import cleanup_lines
    from reclaimd.reports.terminal import print_json, print_lines

    context = open_context(ctx, config)
    asked = {Category.WORKTREES: worktrees, Category.CARGO_TARGETS: cargo_targets, Category.SESSIONS: sessions}
    categories = [category for category in Category if everything or asked[category]]
    request = cleanup_request(context.env, categories, parsed("--older-than", older_than, parse_age), repo)
    recover_if_idle(context)
    document = (_apply if apply else _dry_run)(context, request)
    if output is Format.JSON:
        print_json(document)
    else:
        print_lines(cleanup_lines(context, document, include_skipped=include_skipped))
    raise typer.Exit(1 if apply and document["result"] != "complete" else 0)


def _dry_run(context: "Context", request: "Request") -> "Document":
    from reclaimd.plans.recording import record
    from reclaimd.reports.progress import progress
    from reclaimd.reports.scan import scan_document
    from reclaimd.scan.scanning import scan

    with progress("Scanning") as advance:
        done = scan(context, request, advance)
        return scan_document(context, done, record(context, done))


def _apply(context: "Context", request: "Request") -> "Document":
    from reclaimd.archives.archivable import going_items
    from reclaimd.commands.cleanup import reviewed_plan
    from reclaimd.host.signals import stop_requests
    from reclaimd.plans.approval import leave_out_kept
    from reclaimd.plans.edits import agreed_choice, read_plan_files
    from reclaimd.reclaim.waiting import submit_and_wait
    from reclaimd.reports.cleanup import apply_document
    from reclaimd.reports.plan import edit_lines, shortfall_lines
    from reclaimd.reports.progress import progress
    from reclaimd.reports.terminal import print_lines

    plan, receipt = reviewed_plan(context, request), None
    if plan is None:
        return apply_document(context, request, None, None, ())
    files = read_plan_files(context, plan)
    choice, left_out = leave_out_kept(context, plan, agreed_choice(plan, files), request.caller)
    warning = shortfall_lines(context, going_items(plan, choice), archive=choice.archive)
    print_lines([*edit_lines(context, plan, files), *warning], sys.stderr)
    if choice.delete:
        with stop_requests() as should_stop, progress("Checking again and deleting"):
            receipt = submit_and_wait(context, plan, choice, should_stop)
    return apply_document(context, request, plan, receipt, left_out)
