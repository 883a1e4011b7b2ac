import re
from typing import TYPE_CHECKING, Annotated

import typer

from reclaimd.cli.common import Config, Format, FormatOption, open_context
from reclaimd.cli.completion import open_plans
from reclaimd.errors import ReclaimdError
from reclaimd.text import one_line

if TYPE_CHECKING:
    from reclaimd.state.context import Context


def show(
    ctx: typer.Context,
    what: Annotated[
        str | None,
        typer.Argument(
            metavar="[PLAN|ITEM]",
            help="The id of a plan, an item or a session. The default is the newest plan.",
            autocompletion=open_plans,
        ),
    ] = None,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Print every path of a plan, its receipt once applied, or one item in full.

    Example: reclaimd show 20261225-3f9a
    """
    from reclaimd.reclaim.recovery import recover_if_idle

    context = open_context(ctx, config)
    recover_if_idle(context)
    if what is None or re.fullmatch(r"[0-9]{8}-\w{1,8}", what.strip()):
        _show_plan(context, what, output)
    else:
        _show_item(context, what, output)


def _show_plan(context: "Context", plan: str | None, output: Format) -> None:
    from reclaimd.plans.approval import asks_for_archives
    from reclaimd.plans.manifest import open_manifest, plan_id
    from reclaimd.plans.plan_file import chosen_items, whole_plan
    from reclaimd.reclaim.waiting import unfinished_plan
    from reclaimd.reports.plan import plan_document, preview
    from reclaimd.reports.receipt import receipt_lines
    from reclaimd.reports.terminal import print_json, print_lines
    from reclaimd.state.history.plans import PlanState, find_plan

    with context.state.history() as history:
        plan = plan_id(history, plan)
        entry, receipt = find_plan(history, plan), context.state.receipt(plan)
        if entry and entry.state == PlanState.APPLYING and not receipt:
            raise unfinished_plan(plan)
        manifest = None if receipt else open_manifest(history, plan, context.env.now())
    if manifest is None:
        if output is Format.JSON:
            return print_json(receipt)
        return print_lines(receipt_lines(context, receipt, every_path=True))
    items = chosen_items(manifest, whole_plan(manifest))
    if output is Format.JSON:
        return print_json(plan_document(context, manifest, items))
    lines = preview(context, manifest, items, archive=asks_for_archives(context, manifest))
    return print_lines([*lines, "", f"Next: reclaimd approve {manifest.id}"])


def _show_item(context: "Context", name: str, output: Format) -> None:
    from reclaimd.commands.lookup import find_items
    from reclaimd.reports.item import full_item_lines, items_document
    from reclaimd.reports.progress import progress
    from reclaimd.reports.terminal import print_json, print_lines

    with progress("Looking for it"):
        found = find_items(context, name)
    if not found:
        raise ReclaimdError(
            f'"{one_line(name, 60)}" is unknown: no plan, item or session has that id.',
            remedy="A plan file lists ids, and `reclaimd restore` lists what was archived.",
        )
    if output is Format.JSON:
        return print_json(items_document(context, found))
    return print_lines(full_item_lines(context, found))
