"""The part of `reclaimd show` that prints a plan or its receipt."""

from reclaimd.cli.applying import make_preview, with_file
from reclaimd.cli.options import Format
from reclaimd.kinds import APPROVE_REBUILDABLE, LOSS_RANKS, Loss
from reclaimd.plans.approval import asks_for_archives
from reclaimd.plans.manifest import open_manifest, plan_id
from reclaimd.plans.plan_file import chosen_items, whole_plan
from reclaimd.reclaim.approving.waiting import unfinished_plan
from reclaimd.reports.plan import plan_document, preview_lines
from reclaimd.reports.receipt import receipt_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.state.context import Context
from reclaimd.state.history.plans import PlanState, find_plan


def show_plan(context: Context, plan: str | None, output: Format) -> None:
    """Print every path of a plan, or of its receipt once it has been applied. The default is the newest plan."""
    with context.state.history() as history:
        plan = plan_id(history, plan)
        entry, receipt = find_plan(history, plan), context.state.receipt(plan)
        if not receipt:
            if entry and entry.state == PlanState.APPLYING:
                raise unfinished_plan(plan)
            manifest = open_manifest(history, plan, context.env.now())
    if receipt and output is Format.JSON:
        return print_json(receipt)
    if receipt:
        return print_lines(receipt_lines(with_file(context, receipt), context.env.home, every_path=True))
    items = chosen_items(manifest, whole_plan(manifest))
    if output is Format.JSON:
        return print_json(plan_document(context, manifest, items))
    preview = make_preview(context, manifest, items, archive=asks_for_archives(context, manifest))
    steps = [f"Next: reclaimd approve {plan}"]
    if any(LOSS_RANKS[item.loss] <= LOSS_RANKS[Loss.REBUILDABLE] for item in items):
        steps.append(f"Only what can be rebuilt: {APPROVE_REBUILDABLE} {plan}")
    return print_lines([*preview_lines(context, preview), "", *steps])
