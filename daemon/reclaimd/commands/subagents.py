"""`reclaimd subagents`: a strict plan for one scope, and what is left in that scope afterwards."""

from collections.abc import Callable

from reclaimd.commands.applying import apply_choice
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import whole_plan
from reclaimd.plans.recording import record
from reclaimd.reclaim.approving.forecast import forecast
from reclaimd.reports.subagents import Cleared, Proposal
from reclaimd.scan.projects import gone_projects
from reclaimd.scan.subagents import find_subagents, sessions_left
from reclaimd.sources.kit.scopes import Reach, Scope
from reclaimd.state.context import Context


def propose(context: Context, reach: Reach, *, list_only: bool) -> Proposal:
    """Find the subagents that can go and, unless they are only to be listed, record their plan."""
    found = find_subagents(context, reach)
    return Proposal(
        found=found,
        plan=record(context, found.scan) if found.sessions and not list_only else None,
        forecast=forecast(context, found.scan.candidates),
        gone=gone_projects((item for item, _verdict in found.scan.shown), context.env),
    )


def clear(context: Context, plan: Manifest, scope: Scope, should_stop: Callable[[], bool]) -> Cleared:
    """Approve the whole plan, wait for its receipt, and read the scope again."""
    applied = apply_choice(context, plan, whole_plan(plan), should_stop)
    return Cleared(applied=applied, scope=scope, left=sessions_left(context, scope))
