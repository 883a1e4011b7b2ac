import re
from pkgutil import resolve_name
from typing import Annotated

import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.completion import open_plans
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.commands.details import read_details
from reclaimd.commands.lookup import find_items
from reclaimd.commands.recovery import recover_if_idle
from reclaimd.errors import ReclaimdError
from reclaimd.reports.item import full_item_lines, items_document
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.projects import gone_projects
from reclaimd.state.context import Context
from reclaimd.state.history.plans import find_plan
from reclaimd.text import one_line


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

    Example: reclaimd show 7c1e04b9
    """

    context = open_context(ctx, config)
    recover_if_idle(context)
    if what is None or _is_plan(context, what.strip()):
        # Imported late, so that showing an item does not import what previews and applies plans.
        resolve_name("reclaimd.cli.show_plan:show_plan")(context, what, output)
        return
    with progress("Looking for it"):
        found = find_items(context, what, or_archive=True)
        details = [read_details(context, each) for each in found]
    if not found:
        raise ReclaimdError(
            f'"{one_line(what, 60)}" is unknown: no plan, item or session has that id.',
            remedy="`reclaimd list` shows every item with its id.",
        )
    if output is Format.JSON:
        print_json(items_document(context, details, gone_projects((item for item, _ in found), context.env)))
    else:
        print_lines(full_item_lines(context, details))


def _is_plan(context: Context, name: str) -> bool:
    """Whether a plan or a receipt has this id. Its form cannot tell, since a session's id may begin the same way."""
    if not re.fullmatch(r"[0-9]{8}-\w{1,8}", name):
        return False
    with context.state.history() as history:
        if find_plan(history, name):
            return True
    return context.state.receipt(name) is not None
