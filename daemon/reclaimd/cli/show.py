from typing import Annotated

import typer

from reclaimd.cli.common import Config, Format, FormatOption, open_context


def show(
    ctx: typer.Context,
    plan: Annotated[
        str | None, typer.Argument(metavar="[PLAN]", help="A plan's id. The default is the newest.")
    ] = None,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Print every item and path of a plan, or its receipt once applied.

    Example: reclaimd show 20261225-3f9a
    """
    from reclaimd.history.plans import find_receipt
    from reclaimd.planning.ballot import chosen_items, full_ballot
    from reclaimd.planning.manifest import open_manifest, plan_id
    from reclaimd.reclaim.recovery import recover_if_idle
    from reclaimd.reports.plan import plan_document, preview
    from reclaimd.reports.receipt import receipt_lines
    from reclaimd.reports.terminal import print_json, print_lines

    context = open_context(ctx, config)
    recover_if_idle(context)
    with context.state.history() as history:
        plan = plan_id(history, plan)
        receipt = find_receipt(history, plan)
        manifest = None if receipt else open_manifest(history, plan, context.env.now())
    if manifest is None:
        if output is Format.JSON:
            return print_json(receipt)
        return print_lines(receipt_lines(context, receipt, every_path=True))
    items = chosen_items(manifest, full_ballot(manifest))
    if output is Format.JSON:
        return print_json(plan_document(context, manifest, items))
    return print_lines([*preview(context, manifest, items), "", f"Next: reclaimd approve {manifest.id}"])
