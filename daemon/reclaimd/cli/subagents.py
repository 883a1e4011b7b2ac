"""`reclaimd subagents`: a strict plan for one scope, and what is left in that scope afterwards."""

import sys
from typing import Annotated, Any

import typer

from reclaimd.cli.applying import apply_choice, with_agents_archives
from reclaimd.cli.common import at_terminal, open_context
from reclaimd.cli.options import Format
from reclaimd.errors import PlanRefused, UsageError
from reclaimd.host.signals import stop_requests
from reclaimd.plans.approval import void
from reclaimd.plans.plan_file import whole_plan
from reclaimd.plans.recording import record
from reclaimd.reclaim.approving.forecast import forecast
from reclaimd.reports import subagents as reports
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.subagents import find_subagents, sessions_left
from reclaimd.sources.subagents import Reach


def _flag(name: str, meaning: str) -> Any:
    """Make a flag that counts its uses, so that a repeated one can be refused."""
    return typer.Option(name, count=True, metavar="", show_default=False, help=meaning)


def subagents(
    ctx: typer.Context,
    project: Annotated[int, _flag("--project", "The project in the current directory. The default.")] = 0,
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
        found = find_subagents(context, Reach.ALL if everywhere else Reach.GLOBAL if outside else Reach.PROJECT)
        plan = record(context, found.scan) if found.sessions and not list_only else None
        expected, home = forecast(context, found.scan.candidates), context.env.home
    preview = reports.preview_lines(found, expected, home)
    if plan is None or not at_terminal():
        if as_json:
            print_json(reports.preview_document(context, found, plan))
        else:
            print_lines([*preview, *(reports.unattended_lines(plan) if plan else ())])
        return
    print_lines(preview, sys.stderr if as_json else sys.stdout)
    if not confirmed(reports.question(found, expected, home)):
        void(context, plan)
        raise PlanRefused("the answer was not `yes`, so the plan is void", remedy="Run it again for a new preview.")
    applied = apply_choice(context, plan, with_agents_archives(context.env, plan, whole_plan(plan)))
    with stop_requests(), progress("Looking at what is left"):  # Ctrl-C must not lose the report.
        left = sessions_left(context, found.scope)
    if as_json:
        print_json(reports.cleared_document(applied, found.scope, left))
    else:
        print_lines(reports.cleared_lines(applied, left, home))
    raise typer.Exit(0 if applied.is_complete else 1)


def confirmed(question: str) -> bool:
    print(f"\n{question}\nType yes to go ahead: ", end="", file=sys.stderr, flush=True)
    try:
        return sys.stdin.readline().strip() == "yes"
    except (KeyboardInterrupt, UnicodeDecodeError):
        print(file=sys.stderr)
        return False
