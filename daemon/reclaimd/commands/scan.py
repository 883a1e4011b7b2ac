"""Scans, and records the plan."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from reclaimd.commands.recovery import recover_if_idle
from reclaimd.plans.manifest import Goal
from reclaimd.plans.recording import record
from reclaimd.reports.next_steps import Scanned
from reclaimd.scan.free_space import plan_to_free
from reclaimd.scan.outlook import outlook_of
from reclaimd.scan.scanning import Request, assess, survey, with_accounts
from reclaimd.state.context import Context


def scan_and_plan(
    context: Context, request: Request, free_bytes: int | None, on_measure: Callable[[], None]
) -> tuple[Scanned, Exception | None]:
    """Scan, and record the plan. Where nothing can be stored, return the cause beside the scan."""
    with suppress(OSError, sqlite3.Error):
        recover_if_idle(context)
    discovery = survey(context, request, on_measure)
    free_space = None if free_bytes is None else plan_to_free(context, discovery, request, free_bytes)
    done = free_space.scan if free_space else with_accounts(assess(context, discovery, request))
    scanned = Scanned(scan=done, outlook=outlook_of(context, done), free_space=free_space)
    goal = None if free_bytes is None else Goal(free_bytes, request.older_than_seconds)
    try:
        return replace(scanned, plan=record(context, done, goal)), None
    except (OSError, sqlite3.Error) as error:
        return scanned, error
