"""Finds a plan, or the receipt that it has become."""

from reclaimd.commands.applying import make_preview, with_file
from reclaimd.plans.approval import asks_for_archives
from reclaimd.plans.manifest import Manifest, open_manifest, plan_id
from reclaimd.plans.plan_file import chosen_items, whole_plan
from reclaimd.reclaim.approving.waiting import unfinished_plan
from reclaimd.reports.plan import Preview
from reclaimd.reports.receipt import Applied
from reclaimd.state.context import Context
from reclaimd.state.history.plans import PlanState, find_plan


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
