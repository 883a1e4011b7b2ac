import sys
from typing import Annotated

import typer

from reclaimd.cli.common import Config, Format, FormatOption, at_terminal, confirmed, open_context, stop_requests
from reclaimd.errors import PlanRefused


def approve(
    ctx: typer.Context,
    plan: Annotated[
        str | None, typer.Argument(metavar="[PLAN]", help="A plan's id. The default is the newest.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask. Without a terminal, PLAN is needed too.")] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Preview a plan, confirm it, and have it applied.

    Example: reclaimd approve 20261225-3f9a
    """
    from reclaimd.planning.approval import leave_out_kept, starting_ballot
    from reclaimd.planning.ballot import chosen_items
    from reclaimd.planning.context import current_caller
    from reclaimd.planning.manifest import open_manifest, plan_id
    from reclaimd.reclaim.waiting import submit_and_wait
    from reclaimd.reports.plan import left_out_lines, preview, question
    from reclaimd.reports.progress import progress
    from reclaimd.reports.receipt import receipt_lines
    from reclaimd.reports.terminal import print_json, print_lines

    context = open_context(ctx, config)
    if not at_terminal() and not (plan and yes):
        raise PlanRefused("there is no terminal to ask in", remedy="Review it, then run `reclaimd approve PLAN --yes`.")
    with context.state.history() as history:
        manifest = open_manifest(history, plan_id(history, plan), context.env.now())
    ballot, left_out = leave_out_kept(
        context, manifest, starting_ballot(context, manifest), current_caller(context.env)
    )
    items = chosen_items(manifest, ballot)
    lines = [*preview(context, manifest, items), ""] if items else []
    print_lines([*lines, *left_out_lines(left_out)], sys.stderr if output is Format.JSON else sys.stdout)
    if not items:
        raise PlanRefused(f"nothing is left of plan {manifest.id}", remedy="Run `reclaimd scan` for a new one.")
    if not yes and not confirmed(question(context, manifest, items)):
        raise PlanRefused("the answer was not `yes`", remedy="The plan can still be used.")
    with stop_requests() as should_stop, progress("Checking again and deleting"):
        receipt = submit_and_wait(context, manifest, ballot, should_stop)
    if output is Format.JSON:
        print_json(receipt)
    else:
        print_lines(receipt_lines(context, receipt))
    raise typer.Exit(0 if receipt["result"] == "complete" else 1)
