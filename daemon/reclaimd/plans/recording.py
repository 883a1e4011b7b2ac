"""Stores a scan: its totals, and a manifest and plan file if it has candidates."""

import secrets
from collections import Counter, defaultdict

from reclaimd import __version__
from reclaimd.plans.manifest import Manifest, encode
from reclaimd.plans.plan_file import render_plan_file, whole_plan
from reclaimd.scan.disappeared import record_disappeared
from reclaimd.scan.scanning import READINGS_MARK, Scan
from reclaimd.state.context import Context
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.history import plans
from reclaimd.state.history.plans import Origin, PlanEntry, PlanState
from reclaimd.state.history.scans import OTHER, ScanEntry, Total, add_scan
from reclaimd.state.history.store import History, shrink, transaction, write_mark
from reclaimd.state.reserve import Step
from reclaimd.units import DAY, WEEK, format_date

# The plan in a digest lasts until the next digest, even one that comes a day late.
_DIGEST_PLAN_SECONDS = WEEK + DAY
_SMALL_PLAN_ITEMS = 1000


def record(context: Context, scan: Scan) -> Manifest | None:
    """Returns the plan, if it made one."""
    is_small = scan.request.origin is Origin.COMMAND and len(scan.candidates) <= _SMALL_PLAN_ITEMS
    with context.state.room(Step.SMALL_PLAN if is_small else Step.PLAN):
        return _store(context, scan)


def _store(context: Context, scan: Scan) -> Manifest | None:
    request, reader, totals = scan.request, scan.discovery.reader, totals_of(scan)
    with context.state.history() as history:
        with transaction(history):
            plan = _add_plan(history, context, scan, totals) if scan.candidates and not scan.below_floor else None
            entry = ScanEntry(scan.at, request.origin, scan.whole, request.label, plan.id if plan else None)
            add_scan(history, entry, totals, project_sizes(scan))
            if scan.whole:
                record_disappeared(history, scan, context.env)
            if scan.whole and reader.readings != reader.earlier:
                write_mark(history, READINGS_MARK, {__version__: reader.readings})
            retired = plans.retire_plans(history, scan.at)
        shrink(history)
    for old in retired:
        discard(context.state.plan_file(old))
    if plan:
        write_atomically(context.state.plan_file(plan.id), render_plan_file(plan, whole_plan(plan), context))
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


def project_sizes(scan: Scan) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for item, _verdict in scan.judged:
        if item.project:
            sizes[item.project] += item.size_bytes
    return sizes


def _add_plan(history: History, context: Context, scan: Scan, totals: list[Total]) -> Manifest:
    while plans.find_plan(history, plan := f"{format_date(scan.at).replace('-', '')}-{secrets.token_hex(2)}"):
        continue
    involved = {item.harness for item in scan.candidates}
    least = _DIGEST_PLAN_SECONDS if scan.request.origin is Origin.DIGEST else 0
    manifest = Manifest(
        id=plan,
        created=scan.at,
        expires=scan.at + max(context.settings.schedule.plan_lifetime, least),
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
