"""Scans, and records the plan."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from reclaimd.commands.recovery import recover_if_idle
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.recording import record
from reclaimd.scan.free_space import FreeSpacePlan, plan_to_free
from reclaimd.scan.scanning import Request, Scan, assess, scan, survey, with_accounts
from reclaimd.state.context import Context
from reclaimd.state.history.plans import Origin


@dataclass(frozen=True, slots=True, kw_only=True)
class Scanned:
    scan: Scan
    free_space: FreeSpacePlan | None  # Only if a size was asked for.
    plan: Manifest | None = None
    failure: Exception | None = None  # Why the scan could not be recorded.


def scan_and_plan(
    context: Context, request: Request, free_bytes: int | None, on_measure: Callable[[], None]
) -> Scanned:
    """Scan, and record the plan. Where nothing can be stored, there is still a scan to report."""
    with suppress(OSError, sqlite3.Error):
        recover_if_idle(context)
    discovery = survey(context, request, on_measure)
    free_space = None if free_bytes is None else plan_to_free(context, discovery, request, free_bytes)
    done = free_space.scan if free_space else with_accounts(assess(context, discovery, request))
    try:
        return Scanned(scan=done, free_space=free_space, plan=record(context, done))
    except (OSError, sqlite3.Error) as error:
        return Scanned(scan=done, free_space=free_space, failure=error)


def scan_on_schedule(context: Context) -> dict[str, Any]:
    """Scan every store for the service, and record the plan. Returns the figures for the log."""
    done = scan(context, Request(origin=Origin.SERVICE))
    plan = record(context, done)
    return {"items": len(done.shown), "plan": plan and plan.id}
