"""The part of `reclaimd show` that prints a plan or its receipt."""

from reclaimd.cli.options import Format
from reclaimd.commands.show import plan_or_receipt, preview_whole_plan
from reclaimd.kinds import APPROVE_REBUILDABLE, LOSS_RANKS, Loss
from reclaimd.plans.plan_file import chosen_items, whole_plan
from reclaimd.reports.plan import plan_document, preview_lines
from reclaimd.reports.receipt import Applied, receipt_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.projects import gone_projects
from reclaimd.state.context import Context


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
