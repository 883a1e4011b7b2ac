"""`reclaimd show`: print a plan, a receipt or one item in full."""

import glob
import re
import shlex
from contextlib import suppress
from typing import Annotated

import typer

from reclaimd.archives.format import archive_directory, read_index
from reclaimd.cli.common import open_context, recover_if_idle
from reclaimd.cli.completion import open_plans
from reclaimd.cli.lookup import find_items
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import ReclaimdError
from reclaimd.kinds import KINDS
from reclaimd.model import Item
from reclaimd.reports.item import Details, full_item_lines, items_document
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.lines import Line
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
        from reclaimd.cli.show_plan import show_plan  # noqa: PLC0415 - An item needs none of the code for plans.

        show_plan(context, what, output)
        return
    with progress("Looking for it"):
        details = [_read_details(context, line) for line in find_items(context, what, or_archive=True)]
    if not details:
        raise ReclaimdError(
            f'"{one_line(what, 60)}" is unknown: no plan, item or session has that id.',
            remedy="`reclaimd list` shows every item with its id.",
        )
    if output is Format.JSON:
        print_json(items_document(context, details))
    else:
        print_lines(full_item_lines(context, details))


def _is_plan(context: Context, name: str) -> bool:
    """Say whether a plan or a receipt has this id. The form alone cannot tell: a session's id may start alike."""
    if not re.fullmatch(r"[0-9]{8}-\w{1,8}", name):
        return False
    with context.state.history() as history:
        if find_plan(history, name):
            return True
    return context.state.receipt(name) is not None


def _read_details(context: Context, line: Line) -> Details:
    item, is_archive = line.item, KINDS[line.item.kind].is_archive
    exchange, problems = read_last_exchange(item)
    return Details(
        line=line,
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
