"""`reclaimd browse`: scan, and open the full-screen view on everything that was found."""

import sqlite3
from contextlib import suppress

import typer

from reclaimd.cli.approve import Archive, NothingPicked, approve_plan
from reclaimd.cli.common import at_terminal, open_context, recover_if_idle
from reclaimd.cli.options import Config
from reclaimd.cli.view import pick
from reclaimd.errors import ReclaimdError
from reclaimd.plans.recording import record
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_lines
from reclaimd.scan.budget import with_budget
from reclaimd.scan.caller import current_caller
from reclaimd.scan.scanning import Request, scan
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
        with suppress(OSError, sqlite3.Error):
            recover_if_idle(context)
        done = scan(context, Request(command="browse", caller=current_caller(context.env)), advance)
        plan = record(context, done := with_budget(context, done))
    kept = [each for each in done.judged if not (plan and each.verdict.is_candidate)]
    if plan:
        with suppress(NothingPicked):  # Leaving with nothing ticked is no failure here.
            approve_plan(context, plan, Selection(), archive=archive, kept=kept)
    elif kept:
        pick(context, None, kept)
    else:
        print_lines(["There is nothing to browse: no agent has left an item here."])
