"""`reclaimd cleanup`: a scan by category, and the rule that --apply approves only what such a scan showed."""

import json
import os
from collections.abc import Callable, Collection, Sequence

from reclaimd.archives.archivable import going_items
from reclaimd.errors import PlanRefused, UsageError
from reclaimd.host.environment import Environment
from reclaimd.kinds import KINDS, Category, Kind
from reclaimd.model import FLOOR_SECONDS
from reclaimd.plans.approval import leave_out_kept
from reclaimd.plans.edits import PlanFile, agreed_choice, read_plan_files
from reclaimd.plans.manifest import Manifest, open_manifest
from reclaimd.plans.plan_file import Choice
from reclaimd.plans.recording import record
from reclaimd.reclaim.approving.forecast import Forecast, forecast
from reclaimd.reports.cleanup import Cleaned, DryRun
from reclaimd.reports.receipt import Applied
from reclaimd.scan.caller import current_caller, enclosing_repository
from reclaimd.scan.projects import gone_projects
from reclaimd.scan.scanning import Request, scan
from reclaimd.scan.selection import Selection
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.history.scans import latest_labelled

_DRY_RUN_FIRST = "Run the same command without --apply first, and review what it lists."


def cleanup_request(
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


def dry_run(context: Context, request: Request, on_measure: Callable[[], None]) -> DryRun:
    """Scan, and record the plan that the same command with --apply approves."""
    done = scan(context, request, on_measure)
    plan = record(context, done)
    return DryRun(
        scan=done,
        plan=plan,
        forecast=forecast(context, plan.items if plan else ()),
        gone=gone_projects((item for item, _verdict in done.shown), context.env),
    )


def apply_dry_run(
    context: Context,
    request: Request,
    announce: Callable[[Manifest, Sequence[PlanFile], Forecast], None],
    apply: Callable[[Manifest, Choice], Applied],
) -> Cleaned:
    """Have `apply` delete what the dry run listed, less what the user has kept since. `announce` is called first."""
    if (plan := _reviewed_plan(context, request)) is None:
        return Cleaned(request=request)
    files = read_plan_files(context, plan)
    choice, left_out = leave_out_kept(context, plan, agreed_choice(plan, files), request.caller)
    announce(plan, files, forecast(context, going_items(plan, choice), archive=choice.archive))
    applied = apply(plan, choice) if choice.delete else None
    gone = gone_projects((item for item, _verdict in left_out), context.env)
    return Cleaned(request=request, plan=plan, applied=applied, left_out=left_out, gone=gone)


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
