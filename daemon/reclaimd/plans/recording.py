"""Stores a scan: its totals, and a manifest and plan file if it has candidates."""

import secrets
import zlib
from contextlib import suppress
from dataclasses import replace

from reclaimd.errors import ReclaimdError
from reclaimd.host.records import open_regular
from reclaimd.kinds import KINDS
from reclaimd.plans.budgeted import record_budget_plan
from reclaimd.plans.edits import read_copies
from reclaimd.plans.manifest import Goal, Manifest, encode, is_encoded_as
from reclaimd.plans.plan_file import render_plan_file, whole_plan
from reclaimd.policy import lineage
from reclaimd.scan.disappeared import record_disappeared
from reclaimd.scan.indexing import save_index
from reclaimd.scan.known_homes import record_counted, record_seen
from reclaimd.scan.known_projects import record_projects
from reclaimd.scan.projects import named_projects
from reclaimd.scan.scanning import Scan
from reclaimd.scan.standing import FREED_MARK
from reclaimd.scan.sweeps import record_sweeps
from reclaimd.scan.totals import with_waiting_rows
from reclaimd.sources.homes import editor_folders
from reclaimd.state.context import Context
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.history import plans
from reclaimd.state.history.plans import Origin, PlanEntry, PlanState
from reclaimd.state.history.scans import ScanEntry, add_scan
from reclaimd.state.history.store import History, shrink, transaction, write_mark
from reclaimd.state.reserve import Step
from reclaimd.units import DAY, WEEK, format_date

# The plan in a digest lasts until the next digest, even one that comes a day late.
_DIGEST_PLAN_SECONDS = WEEK + DAY
_SMALL_PLAN_ITEMS = 1000


def record(context: Context, scan: Scan, goal: Goal | None = None) -> Manifest | None:
    """Store a scan. Return its plan, if it has one."""
    is_small = scan.request.origin in (Origin.COMMAND, Origin.ALERT) and len(scan.candidates) <= _SMALL_PLAN_ITEMS
    with context.state.room(Step.SMALL_PLAN if is_small else Step.PLAN):
        plan = _store(context, scan, goal)
    save_index(scan.discovery)
    return plan


def _store(context: Context, scan: Scan, goal: Goal | None) -> Manifest | None:
    request = scan.request
    # Without a home that the history counts, a scan would look like a fall. The service's homes always count.
    lacks_a_home = request.origin is Origin.COMMAND and any(home.in_history for home in scan.discovery.other_homes)
    is_whole = scan.whole and not lacks_a_home
    with context.state.history() as history:
        with transaction(history):
            if is_whole:  # First, so that the plan can reuse the memory that this takes.
                record_disappeared(history, scan, context.env)
                record_sweeps(history, scan.sweeps)
                write_mark(history, FREED_MARK, 0)
                record_counted(history, context, scan.discovery.roots)
            record_seen(history, scan.discovery.roots, (home[:2] for home in scan.discovery.other_homes), scan.at)
            record_projects(history, scan.discovery.projects, scan.discovery.items, context.env)
            has_plan = bool(scan.candidates) and not scan.below_floor
            plan, is_new = _plan_for(history, context, scan, goal) if has_plan else (None, False)
            entry = ScanEntry(scan.at, request.origin, is_whole, request.label, plan.id if plan else None)
            add_scan(history, entry, scan.totals, scan.project_sizes)
            record_budget_plan(history, scan, plan)
            retired = plans.retire_plans(history, scan.at)
        shrink(history)
    for old in retired:
        discard(context.state.plan_file(old))
    if plan and is_new:
        write_atomically(context.state.plan_file(plan.id), render_plan_file(plan, whole_plan(plan), context))
    return plan


def _sources_involved(scan: Scan) -> set[str]:
    """Name the sources that an apply must read: those of the candidates, their ancestors and what lies inside them.

    A checkout needs every source, since any session may have worked in it, or name a repository that depends on it.
    """
    family, owners = scan.candidates, {item.owner for item in scan.candidates}
    nests = any(KINDS[kind].nests for kind in {item.kind for item in family})
    if nests or any(target.checkouts for item in family for target in item.targets):
        return set(scan.discovery.roots)
    if owners := owners.difference([item.id for item in family], [None]):
        by_id = {item.id: item for item in scan.discovery.items}
        family = family + [each for key in owners if key in by_id for each in lineage(by_id[key], by_id, known=())]
    return {item.harness for item in family} | {each.harness for item in family if item.inner for each in item.inner}


def _plan_for(history: History, context: Context, scan: Scan, goal: Goal | None) -> tuple[Manifest, bool]:
    """Return the scan's plan, and whether it is new. An equal open plan is reused, so that plans do not pile up."""
    while plans.find_plan(history, plan := f"{format_date(scan.at).replace('-', '')}-{secrets.token_hex(2)}"):
        continue
    involved = _sources_involved(scan)
    uninvolved = (item for item in scan.discovery.items if item.harness not in involved and item.session)
    least = _DIGEST_PLAN_SECONDS if scan.request.origin is Origin.DIGEST else 0
    manifest = Manifest(
        id=plan,
        created=scan.at,
        expires=scan.at + max(context.settings.schedule.plan_lifetime, least),
        roots={name: list(roots) for name, roots in scan.discovery.roots.items() if name in involved},
        other_projects=tuple(sorted(named_projects(uninvolved, context.env))),
        editors=tuple(editor_folders(context.env)),
        selection=scan.request.selection,
        older_than_seconds=scan.older_than_seconds,
        requested_age_seconds=scan.request.older_than_seconds,
        caller=scan.request.caller,
        strict=scan.request.strict,
        main_sessions=scan.request.main_sessions,
        items=list(map(with_waiting_rows, scan.candidates))
        if scan.waiting
        else scan.candidates,  # A preview looks again.
        command=scan.request.command,
        goal=goal,
        keep=context.settings.keep,
        rules=context.settings.rules,
        settings_file=context.config_file,
    )
    items, size = sum(each.candidates for each in scan.totals), sum(each.candidate_bytes for each in scan.totals)
    entry = PlanEntry(plan, manifest.created, manifest.expires, scan.request.origin, PlanState.OPEN, items, size)
    if equal := _find_equal_plan(history, context, manifest, entry, least):
        plans.make_newest(history, equal.id)
        return equal, False
    plans.add_plan(history, entry, encode(manifest))
    return manifest, True


def _find_equal_plan(
    history: History, context: Context, new: Manifest, entry: PlanEntry, least_seconds: float
) -> Manifest | None:
    """Return an equal plan that the user has not edited, with most of its life and at least `least_seconds` left."""
    life = new.expires - new.created
    for old in plans.plans_in(history, PlanState.OPEN):
        is_alike = (old.origin, old.items, old.size_bytes) == (entry.origin, entry.items, entry.size_bytes)
        if is_alike and max(life / 2, least_seconds) < old.expires - new.created <= life:
            renamed = replace(new, id=old.id, created=old.created, expires=old.expires)
            with suppress(OSError, ReclaimdError, TypeError, zlib.error):  # A damaged plan is not reused.
                if is_encoded_as(renamed, plans.packed_manifest(history, old.id)) and _is_unedited(context, renamed):
                    return renamed
    return None


def _is_unedited(context: Context, manifest: Manifest) -> bool:
    written = render_plan_file(manifest, whole_plan(manifest), context).encode()
    with open_regular(context.state.plan_file(manifest.id)) as file:
        return file.read(len(written) + 1) == written and not read_copies(context, manifest)
