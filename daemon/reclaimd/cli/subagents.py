"""`reclaimd subagents`: a strict plan for one scope, and what is left in that scope afterwards."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from reclaimd.cli.applying import apply_choice
from reclaimd.cli.common import at_terminal, confirmed, open_context
from reclaimd.cli.options import Format
from reclaimd.errors import PlanRefused, UsageError
from reclaimd.host.signals import stop_requests
from reclaimd.plans.approval import void
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import whole_plan
from reclaimd.plans.recording import record
from reclaimd.reclaim.approving.forecast import forecast
from reclaimd.reports import subagents as reports
from reclaimd.reports.progress import progress
from reclaimd.reports.subagents import Cleared, Proposal
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.projects import gone_projects
from reclaimd.scan.subagents import find_subagents, sessions_left
from reclaimd.sources.kit.scopes import Reach, Scope
from reclaimd.state.context import Context


def _flag(name: str, meaning: str) -> Any:
    """Make a flag that counts its uses, so that a repeated one can be refused."""
    return typer.Option(name, count=True, metavar="", show_default=False, help=meaning)


def subagents(
    ctx: typer.Context,
    project: Annotated[int, _flag("--project", "The project whose top directory this is. The default.")] = 0,
    outside: Annotated[int, _flag("--global", "The sessions outside any project.")] = 0,
    everywhere: Annotated[int, _flag("--all", "Every project, and the global sessions.")] = 0,
    list_only: Annotated[int, _flag("--list", "Only preview: ask nothing and make no plan.")] = 0,
    output: Annotated[
        list[Format] | None, typer.Option("--format", metavar="<text|json>", help="How to print the result.")
    ] = None,
    config: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Read the settings from this file.")] = None,
) -> None:
    """Delete OpenCode's subagent sessions that have been idle for 48 hours. Never a main session.

    Example: reclaimd subagents --all --list
    """
    uses = {"--project": project, "--global": outside, "--all": everywhere, "--list": list_only}
    for name, times in (uses | {"--format": len(output or ()), "--config": len(config or ())}).items():
        if times > 1:
            raise UsageError(f"{name} is given more than once.", remedy="Nothing was deleted.")
    if project + outside + everywhere > 1:
        raise UsageError("choose only one of --project, --global and --all.", remedy="Nothing was deleted.")

    context, as_json = open_context(ctx, config[0] if config else None), output == [Format.JSON]
    with progress("Scanning"):
        reach = Reach.ALL if everywhere else Reach.GLOBAL if outside else Reach.PROJECT
        proposal = propose(context, reach, list_only=bool(list_only))
    plan, home = proposal.plan, context.env.home
    if plan is None or not at_terminal():
        if as_json:
            print_json(reports.preview_document(context, proposal))
        else:
            print_lines([*reports.preview_lines(proposal, home), *(reports.unattended_lines(plan) if plan else ())])
        return
    print_lines(reports.preview_lines(proposal, home), sys.stderr if as_json else sys.stdout)
    if not confirmed(reports.question(proposal, home)):
        void(context, plan)
        raise PlanRefused("the answer was not `yes`, so the plan is void", remedy="Run it again for a new preview.")
    with stop_requests() as should_stop, progress("Checking again and deleting"):
        cleared = clear(context, plan, proposal.found.scope, should_stop)
    if as_json:
        print_json(reports.cleared_document(cleared))
    else:
        print_lines(reports.cleared_lines(cleared, home))
    raise typer.Exit(0 if cleared.applied.is_complete else 1)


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
