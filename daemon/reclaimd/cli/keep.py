from typing import Annotated

import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.cli.pinning import guard_against_sweeps, pin, unpin
from reclaimd.errors import UsageError
from reclaimd.reports.pins import coverage_line, list_lines, pin_lines, pins_document
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.state.pins import read_pins


def keep(
    ctx: typer.Context,
    what: Annotated[
        str | None,
        typer.Argument(metavar="[ITEM|PATH]", help="An item's id, a session's id, a project or any other path."),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the pins, as with no argument.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the pin instead.")] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Pin an item or a path, so that no plan deletes it.

    A conversation that its harness will delete by itself is also copied to the archives.

    Example: reclaimd keep ~/src/shop
    """

    if (listing and what is not None) or (remove and what is None):
        raise UsageError("--list takes no ITEM or PATH, and --remove needs one.", remedy="Nothing was changed.")
    context = open_context(ctx, config)
    home, notes = context.env.home, []
    with progress("Looking for it"):
        if what is None:
            lines = list(list_lines(context, read_pins(context)))
        elif remove:
            lines = list(pin_lines(unpin(context, what), home, "Unpinned"))
        else:
            added, covered = pinned = pin(context, what)
            notes = guard_against_sweeps(context, pinned)
            lines = [*pin_lines(added, home, "Pinned"), *([coverage_line(covered)] if added.paths else []), *notes]
    if output is Format.JSON:
        return print_json(pins_document(context, read_pins(context), notes))
    return print_lines(lines)
