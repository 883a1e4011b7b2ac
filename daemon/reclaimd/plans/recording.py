"""Stores a scan: its totals, and a manifest and plan file if it has candidates."""

import secrets
from collections import Counter, defaultdict

from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import Item
from reclaimd.plans.manifest import Goal, Manifest, encode
from reclaimd.plans.plan_file import render_plan_file, whole_plan
from reclaimd.plans.repeats import find_equal_plan
from reclaimd.policy import lineage
from reclaimd.scan.disappeared import record_disappeared
from reclaimd.scan.indexing import save_index
from reclaimd.scan.scanning import Scan
from reclaimd.scan.sweeps import record_sweeps
from reclaimd.state.context import Context
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.history import plans
from reclaimd.state.history.plans import Origin, PlanEntry, PlanState
from reclaimd.state.history.scans import OTHER, ScanEntry, Total, add_scan
from reclaimd.state.history.store import History, shrink, transaction
from reclaimd.state.reserve import Step
from reclaimd.units import DAY, WEEK, format_date

# The plan in a digest lasts until the next digest, even one that comes a day late.
_DIGEST_PLAN_SECONDS = WEEK + DAY
_SMALL_PLAN_ITEMS = 1000


def record(context: Context, scan: Scan, goal: Goal | None = None) -> Manifest | None:
    """Store a scan. Return its plan, if it has one."""
    is_small = scan.request.origin is Origin.COMMAND and len(scan.candidates) <= _SMALL_PLAN_ITEMS
    with context.state.room(Step.SMALL_PLAN if is_small else Step.PLAN):
        plan = _store(context, scan, goal)
    save_index(scan.discovery)
    return plan


def _store(context: Context, scan: Scan, goal: Goal | None) -> Manifest | None:
    request, totals = scan.request, totals_of(scan)
    with context.state.history() as history:
        with transaction(history):
            has_plan = bool(scan.candidates) and not scan.below_floor
            plan, is_new = _plan_for(history, context, scan, totals, goal) if has_plan else (None, False)
            entry = ScanEntry(scan.at, request.origin, scan.whole, request.label, plan.id if plan else None)
            add_scan(history, entry, totals, project_sizes(scan))
            if scan.whole:
                record_disappeared(history, scan, context.env)
                record_sweeps(history, scan.sweeps)
            retired = plans.retire_plans(history, scan.at)
        shrink(history)
    for old in retired:
        discard(context.state.plan_file(old))
    if plan and is_new:
        write_atomically(context.state.plan_file(plan.id), render_plan_file(plan, whole_plan(plan), context))
    return plan


def totals_of(scan: Scan) -> list[Total]:
    sums: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for item, verdict in scan.shown:
        total, size = sums[item.harness, item.kind], scan.sizes[item.id]
        total[0] += 1
        total[1] += size
        total[2] += verdict.is_candidate
        total[3] += size * verdict.is_candidate
    others = [Total(harness, OTHER, 0, size, 0, 0) for harness, size in scan.other.items()]
    return [Total(*key, *total) for key, total in sums.items()] + others


def project_sizes(scan: Scan) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for item, _verdict in scan.judged:
        if item.project and item.kind not in SHRINKS:
            sizes[item.project] += item.size_bytes
    return sizes


def _sources_involved(scan: Scan) -> set[str]:
    """Name the sources that the second look needs: the candidates', and those of what they hold or lie in.

    A checkout needs them all, since any session may have worked in it, or name a repository that depends on it.
    """
    if any(KINDS[item.kind].nests or any(each.checkouts for each in item.targets) for item in scan.candidates):
        return set(scan.discovery.roots)
    by_id, family = {item.id: item for item in scan.discovery.items}, dict[str, Item]()
    for item in scan.candidates:
        family.update((each.id, each) for each in lineage(item, by_id, known=family))
    return {each.harness for item in family.values() for each in (item, *item.inner)}


def _plan_for(
    history: History, context: Context, scan: Scan, totals: list[Total], goal: Goal | None
) -> tuple[Manifest, bool]:
    """Return the scan's plan, and whether it is new. An equal plan that is still open is reused."""
    while plans.find_plan(history, plan := f"{format_date(scan.at).replace('-', '')}-{secrets.token_hex(2)}"):
        continue
    involved = _sources_involved(scan)
    least = _DIGEST_PLAN_SECONDS if scan.request.origin is Origin.DIGEST else 0
    manifest = Manifest(
        id=plan,
        created=scan.at,
        expires=scan.at + max(context.settings.schedule.plan_lifetime, least),
        roots={name: list(roots) for name, roots in scan.discovery.roots.items() if name in involved},
        selection=scan.request.selection,
        older_than_seconds=scan.older_than_seconds,
        requested_age_seconds=scan.request.older_than_seconds,
        caller=scan.request.caller,
        strict=scan.request.strict,
        main_sessions=scan.request.main_sessions,
        items=scan.candidates,
        command=scan.request.command,
        goal=goal,
        keep=context.settings.keep,
        settings_file=context.config_file,
    )
    items, size = sum(total.candidates for total in totals), sum(total.candidate_bytes for total in totals)
    entry = PlanEntry(plan, manifest.created, manifest.expires, scan.request.origin, PlanState.OPEN, items, size)
    if equal := find_equal_plan(history, context, manifest, entry, least):
        plans.make_newest(history, equal.id)
        return equal, False
    plans.add_plan(history, entry, encode(manifest))
    return manifest, True
