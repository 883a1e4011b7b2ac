from contextlib import suppress

import typer

from reclaimd.cli.approve import Archive, NothingPicked, confirm_and_apply, review_plan
from reclaimd.cli.common import at_terminal, open_context
from reclaimd.cli.offers import make_offer
from reclaimd.cli.options import Config, Format
from reclaimd.cli.scan import scan_and_plan
from reclaimd.cli.view import pick
from reclaimd.errors import ReclaimdError
from reclaimd.plans.manifest import BROWSE
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_lines
from reclaimd.scan.caller import current_caller
from reclaimd.scan.scanning import Request
from reclaimd.scan.selection import Selection


def browse(ctx: typer.Context, archive: Archive = False, config: Config = None) -> None:
    """Look through everything on one screen: read, pin, and tick what to delete.

    It scans first, and shows kept items too, with the reason. Nothing is deleted until you type yes after a preview.

    Example: reclaimd browse
    """

    context = open_context(ctx, config)
    if not at_terminal():
        raise ReclaimdError("there is no terminal to draw in.", remedy="`reclaimd list` prints the same items.")
    with progress("Scanning") as advance:
        result, failure = scan_and_plan(
            context, Request(command=BROWSE, caller=current_caller(context.env)), None, advance
        )
    if failure:
        raise failure
    kept = [each for each in result.scan.judged if not (result.plan and each.verdict.is_candidate)]
    if result.plan:
        with suppress(NothingPicked):  # Leaving with nothing ticked is no failure here.
            review = review_plan(context, result.plan, Selection(), archive=archive, pick=pick, kept=kept)
            confirm_and_apply(context, review, project=None, asks=True, output=Format.TEXT)
    elif kept:
        pick(make_offer(context, None, kept))
    else:
        print_lines(["There is nothing to browse: no agent has left an item here."])
