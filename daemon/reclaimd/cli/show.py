"""Gathers what `show` says about one item, beyond what a scan knows."""

import glob
import re
import shlex
from contextlib import suppress
from pkgutil import resolve_name
from typing import Annotated

import typer

from reclaimd.archives.format import archive_directory, read_index
from reclaimd.cli.common import open_context, recover_if_idle
from reclaimd.cli.completion import open_plans
from reclaimd.cli.lookup import find_items
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import ReclaimdError
from reclaimd.kinds import KINDS
from reclaimd.model import Item, Judged
from reclaimd.reports.item import Details, full_item_lines, items_document
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.projects import gone_projects
from reclaimd.sources.kit.conversation import read_last_exchange
from reclaimd.sources.kit.resuming import resume_command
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


def read_details(context: Context, judged: Judged) -> Details:
    item, verdict = judged
    exchange, problems = read_last_exchange(item)
    is_archive = KINDS[item.kind].is_archive
    return Details(
        item=item,
        verdict=verdict,
        last_exchange=exchange,
        unread=problems,
        resume=resume_command(item, context.env),
        archive=item.path if is_archive else _newest_archive(context, item),
        restore=_restore_command(item) if is_archive else None,
    )


def _newest_archive(context: Context, item: Item) -> str | None:
    """Find the item's newest archive. Names start with the plan's date, so they sort by age."""
    return max(glob.glob(f"{glob.escape(archive_directory(context.env))}/*-{item.id}.tar.zst"), default=None)


def _restore_command(archive: Item) -> str | None:
    with suppress(OSError, ValueError):
        index = read_index(archive.path)
        return shlex.join(["reclaimd", "restore", index.item, "--plan", index.plan])
    return None
