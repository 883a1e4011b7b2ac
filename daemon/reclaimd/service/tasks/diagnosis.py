"""The service's task of finding what fills a disk."""

import sqlite3

from reclaimd.errors import ReclaimdError
from reclaimd.host.disks import Disk
from reclaimd.host.growth import find_growth
from reclaimd.model import Advice, is_within
from reclaimd.plans.recording import record
from reclaimd.policy import is_kept_by_user
from reclaimd.reports.alerts import ReadyPlan, alert_message
from reclaimd.reports.messages import Message
from reclaimd.scan.budget import scan_for_low_disk
from reclaimd.scan.runaways import runaway_at, runaways_in
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.scan.stores import locate_stores
from reclaimd.scan.totals import total_bytes
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.units import HOUR


def diagnose_disk(context: Context, disk: Disk, low: bool, large: bool) -> Message | None:
    """Find what is filling the disk, and word the alert. Returns None for a harmless fall, such as most downloads."""
    limit = context.settings.alerts.growth_per_hour / HOUR
    programs = [program for name in NAMES for program in source_named(name).agent.programs]
    growth = find_growth(disk, context.env.processes(), programs, limit / 2)
    agents = growth.agents_per_second > limit / 2
    danger = growth.fall_per_second > max(limit, growth.free_bytes / HOUR)
    if not (low or large or agents or danger):
        return None
    suspect, roots = growth.culprit or growth.largest, {store.harness: store.roots for store in locate_stores(context)}
    advice = runaway_at(suspect.path, roots, context.env.processes(), context.env.now()) if suspect else None
    if advice and advice.command:
        advice = _sparing_what_is_kept(context, advice)
    plan = _ready_plan(context, disk) if low else None
    return alert_message(growth, disk.mount, context.env.home, low=low, advice=advice, plan=plan)


def _ready_plan(context: Context, disk: Disk) -> ReadyPlan | None:
    """Record a plan for a disk that is low. Return None if nothing qualifies, or the plan cannot be stored."""
    try:
        context = context.reloaded()  # The service's settings may be stale.
        plan = record(context, scan_for_low_disk(context, disk))
    except (OSError, sqlite3.Error, ReclaimdError):
        return None  # The alert must still go out.
    return ReadyPlan(plan.id, total_bytes(plan.items)) if plan else None


def _sparing_what_is_kept(context: Context, advice: Advice) -> Advice | None:
    """Remove the command from advice on a path that the user keeps. Return None if that cannot be told.

    A pin or `keep.projects` usually names the session or its project, so the path's store has to be scanned.
    """
    try:
        scan = scan_unrecorded(context.reloaded(), [advice.harness])  # The service's settings may be stale.
    except (OSError, sqlite3.Error, ReclaimdError):
        return None  # The alert must still go out.
    by_id = {item.id: item for item in scan.discovery.items}
    owners = [item for item in by_id.values() if any(is_within(advice.path or "", path) for path in item.paths)]
    if kept := next((item for item in owners if is_kept_by_user(item, by_id, scan.rules)), None):
        harmless = runaways_in(kept, context.env.processes(), in_use=False, kept=True)
        return next((each for each in harmless if each.path == advice.path), None)
    return advice if owners else None
