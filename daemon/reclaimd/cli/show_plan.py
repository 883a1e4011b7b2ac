"""The part of `reclaimd show` that prints a plan or its receipt."""

from reclaimd.cli.applying import make_preview, with_file
from reclaimd.cli.options import Format
from reclaimd.kinds import APPROVE_REBUILDABLE, LOSS_RANKS, Loss
from reclaimd.plans.approval import asks_for_archives
from reclaimd.plans.manifest import Manifest, open_manifest, plan_id
from reclaimd.plans.plan_file import chosen_items, whole_plan
from reclaimd.reclaim.approving.waiting import unfinished_plan
from reclaimd.reports.plan import Preview, plan_document, preview_lines
from reclaimd.reports.receipt import Applied, receipt_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.projects import gone_projects
from reclaimd.state.context import Context
from reclaimd.state.history.plans import PlanState, find_plan


def show_plan(context: Context, plan: str | None, output: Format) -> None:
    """Print every path of a plan, or of its receipt once it has been applied."""
    found = plan_or_receipt(context, plan)
    if isinstance(found, Applied):
        if output is Format.JSON:
            return print_json(found.receipt)
        return print_lines(receipt_lines(found, context.env.home, every_path=True))
    if output is Format.JSON:
        items = chosen_items(found, whole_plan(found))
        return print_json(plan_document(context, found, items, gone_projects(items, context.env)))
    lines = preview_lines(context, preview_whole_plan(context, found))
    steps = [f"Next: reclaimd approve {found.id}"]
    if any(LOSS_RANKS[item.loss] <= LOSS_RANKS[Loss.REBUILDABLE] for item in found.items):
        steps.append(f"For only what can be rebuilt: {APPROVE_REBUILDABLE} {found.id}")
    return print_lines([*lines, "", *steps])


def plan_or_receipt(context: Context, plan: str | None) -> Manifest | Applied:
    """Return a plan's receipt, or the plan if it is still open. Without an id, take the newest plan."""
    with context.state.history() as history:
        plan = plan_id(history, plan)
        entry, receipt = find_plan(history, plan), context.state.receipt(plan)
        if receipt:
            return with_file(context, receipt)
        if entry and entry.state == PlanState.APPLYING:
            raise unfinished_plan(plan)
        return open_manifest(history, plan, context.env.now())


def preview_whole_plan(context: Context, manifest: Manifest) -> Preview:
    """Work out what approving all of a plan would do, with archives if its file asks for them."""
    items = chosen_items(manifest, whole_plan(manifest))
    return make_preview(context, manifest, items, archive=asks_for_archives(context, manifest))
