"""Stores a scan: its totals, and a manifest and plan file if it has candidates."""

import secrets
from collections import defaultdict

from reclaimd import __version__
from reclaimd.history import plans
from reclaimd.history.plans import PlanEntry, PlanState
from reclaimd.history.scans import OTHER, ScanEntry, Total, add_scan
from reclaimd.history.store import History, transaction, write_mark
from reclaimd.planning.ballot import full_ballot, render_ballot
from reclaimd.planning.context import Context
from reclaimd.planning.manifest import Manifest, encode
from reclaimd.planning.scan import READINGS_MARK, Scan
from reclaimd.planning.state import discard, write_atomically
from reclaimd.units import format_date


def record(context: Context, scan: Scan) -> Manifest | None:
    """Returns the plan, if it made one."""
    request, reader, totals = scan.request, scan.discovery.reader, totals_of(scan)
    with context.state.history() as history, transaction(history):
        plan = _add_plan(history, context, scan, totals) if scan.candidates and not scan.below_floor else None
        add_scan(
            history, ScanEntry(scan.at, request.origin, scan.whole, request.label, plan.id if plan else None), totals
        )
        if scan.whole and reader.readings != reader.earlier:
            write_mark(history, READINGS_MARK, {__version__: reader.readings})
        retired = plans.retire_plans(history, scan.at)
    for old in retired:
        discard(context.state.plan_file(old))
    if plan:
        write_atomically(context.state.plan_file(plan.id), render_ballot(plan, full_ballot(plan), context))
    return plan


def totals_of(scan: Scan) -> list[Total]:
    sums: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for item, verdict in scan.shown:
        total, size = sums[item.harness, item.kind], item.size_bytes
        total[0] += 1
        total[1] += size
        total[2] += verdict.is_candidate
        total[3] += size * verdict.is_candidate
    others = [Total(harness, OTHER, 0, size, 0, 0) for harness, size in scan.other.items()]
    return [Total(*key, *total) for key, total in sums.items()] + others


def _add_plan(history: History, context: Context, scan: Scan, totals: list[Total]) -> Manifest:
    while plans.find_plan(history, plan := f"{format_date(scan.at).replace('-', '')}-{secrets.token_hex(2)}"):
        continue
    involved = {item.harness for item in scan.candidates}
    manifest = Manifest(
        id=plan,
        created=scan.at,
        expires=scan.at + context.settings.schedule.plan_lifetime,
        roots={name: roots for name, roots in scan.discovery.roots.items() if name in involved},
        selection=scan.request.selection,
        older_than_seconds=scan.older_than_seconds,
        requested_age_seconds=scan.request.older_than_seconds,
        caller=scan.request.caller,
        strict=scan.request.strict,
        items=scan.candidates,
    )
    items, size = sum(total.candidates for total in totals), sum(total.candidate_bytes for total in totals)
    entry = PlanEntry(plan, manifest.created, manifest.expires, scan.request.origin, PlanState.OPEN, items, size)
    plans.add_plan(history, entry, encode(manifest))
    return manifest
