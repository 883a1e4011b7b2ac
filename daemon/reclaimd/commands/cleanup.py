"""`reclaimd cleanup`: a scan by category, and the rule that --apply approves only what such a scan showed."""

import json
import os
from collections.abc import Collection

from reclaimd.errors import PlanRefused, UsageError
from reclaimd.host.environment import Environment
from reclaimd.kinds import KINDS, Category, Kind
from reclaimd.model import FLOOR_SECONDS
from reclaimd.plans.manifest import Manifest, open_manifest
from reclaimd.scan.caller import current_caller, enclosing_repository
from reclaimd.scan.scanning import Request
from reclaimd.scan.selection import Selection
from reclaimd.sources.cargo import crates_beside
from reclaimd.state.context import Context
from reclaimd.state.history.scans import latest_labelled

_DRY_RUN_FIRST = "Run the same command without --apply first, and review what it lists."


def cleanup_request(
    env: Environment, categories: Collection[Category], older_than_seconds: int | None, repo: str | None
) -> Request:
    if not categories:
        raise UsageError("no category was given.", remedy="Add --worktrees, --cargo-targets, --sessions or --all.")
    directory = env.directory if repo is None else env.resolve(repo)
    if directory is None or not os.path.isdir(directory):
        raise UsageError(f"--repo: {directory or 'the working directory'} is not a directory.", remedy="Name one.")
    # Any directory of a repository stands for all of it.
    repository = enclosing_repository(directory) or directory
    kinds = tuple(kind for kind in Kind if KINDS[kind].category in categories and KINDS[kind].in_cleanup)
    return Request(
        selection=Selection(kinds=kinds),
        older_than_seconds=older_than_seconds,
        caller=current_caller(env, repository),
        crates=tuple(crates_beside(repository, env)) if Category.CARGO_TARGETS in categories else (),
        label=json.dumps(["cleanup", sorted(categories), older_than_seconds, repository]),
    )


def reviewed_plan(context: Context, request: Request) -> Manifest | None:
    """The plan of the latest dry run of this same request. None if that had no candidates."""
    if request.older_than_seconds is None or request.older_than_seconds < FLOOR_SECONDS:
        raise UsageError(
            "--apply needs --older-than of 48h or more. Nothing was deleted.",
            remedy="Give the same age to a dry run, and then to --apply.",
        )
    with context.state.history() as history:
        dry_run = latest_labelled(history, request.label or "")
        if dry_run is None:
            raise PlanRefused("there was no dry run with these categories, age and repository", remedy=_DRY_RUN_FIRST)
        try:
            return open_manifest(history, dry_run.plan, context.env.now()) if dry_run.plan else None
        except PlanRefused as refused:
            raise PlanRefused(refused.cause, remedy=_DRY_RUN_FIRST) from None
