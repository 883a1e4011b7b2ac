"""Remembers the plan that the budget widened, so that `list` and `show` agree with it."""

import sqlite3
from contextlib import suppress
from dataclasses import replace

from reclaimd.errors import PlanRefused
from reclaimd.model import Judged
from reclaimd.plans.manifest import Manifest, open_manifest
from reclaimd.scan.scanning import Scan, assess
from reclaimd.state.context import Context
from reclaimd.state.history.store import History, read_mark, write_mark

_MARK = "budget plan"


def record_budget_plan(history: History, scan: Scan, plan: Manifest | None) -> None:
    """Remember the plan of a scan to which the budget applied, if it goes below the usual ages."""
    if scan.budget:
        write_mark(history, _MARK, plan.id if plan and scan.budget.youngest_seconds else None)


def with_budget_plan(context: Context, scan: Scan) -> Scan:
    """Make candidates of the younger items that the budget's open plan offers, unless something else keeps them now."""
    if context.settings.budget.size is None or (plan := _open_plan(context)) is None:
        return scan
    planned = {item.id for item in plan.items}
    lowered = assess(context, scan.discovery, replace(scan.request, ages=plan.older_than_seconds))
    offered = {
        item.id: verdict._replace(reason=f"{verdict.reason}; offered for the budget in plan {plan.id}")
        for item, verdict in lowered.judged
        if item.id in planned and verdict.is_candidate
    }
    return scan.rejudged(
        [
            each if each.verdict.is_candidate else Judged(each.item, offered.get(each.item.id, each.verdict))
            for each in scan.judged
        ]
    )


def _open_plan(context: Context) -> Manifest | None:
    with suppress(PlanRefused, OSError, sqlite3.Error), context.state.history() as history:
        if plan := read_mark(history, _MARK):
            return open_manifest(history, plan, context.env.now())
    return None
