"""The service's health, from its record, the history and the rescued copies. No store is scanned."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd import __version__
from reclaimd.archives.rescued import damaged_copies
from reclaimd.host.disks import Disk, floor_bytes, read_disks
from reclaimd.host.environment import may_visit
from reclaimd.host.guarded import folder_holding
from reclaimd.host.mounts import read_mounts
from reclaimd.plans.provenance import stored_provenance
from reclaimd.reports.status import RunningService, Status
from reclaimd.reports.sweeps import UNRESCUED_REMEDY, damaged_problem, sweep_text, unrescued_text
from reclaimd.scan.projects import locate_projects
from reclaimd.scan.standing import FREED_MARK, standing_of
from reclaimd.scan.stores import Store, locate_stores, owned_roots
from reclaimd.scan.sweeps import recorded_sweeps, recorded_unrescued
from reclaimd.service import schedule
from reclaimd.service.managers import manager_for
from reclaimd.service.record import Record, fingerprint, read_record
from reclaimd.state.context import Context
from reclaimd.state.history.deliveries import failing_targets
from reclaimd.state.history.opening import ASIDE_INFIX
from reclaimd.state.history.plans import PlanState, plans_in
from reclaimd.state.history.scans import latest_totals
from reclaimd.state.history.store import read_mark
from reclaimd.state.history.trends import read_trend
from reclaimd.state.inbox import inbox_ignores
from reclaimd.text import shorten_home
from reclaimd.units import HOUR, MINUTE, format_size, spell_age

_OVERDUE_SECONDS = 3 * HOUR
_INBOX_OVERDUE_SECONDS = MINUTE
_RESTART = "Run `reclaimd install` to restart it."

# The cause and the remedy.
Problem = tuple[str, str]


def read_status(context: Context) -> Status:
    """Find out how the service is, and what needs the user's attention."""
    now, times = context.env.now(), context.settings.schedule
    # Before the history is read, so that an apply which ends in between is not mistaken for a stuck one.
    was_busy = context.state.is_locked("apply")
    with context.state.history() as history:
        unfinished = [plan.id for plan in plans_in(history, PlanState.APPLYING)]
        record, deliveries = read_record(history), failing_targets(history)
        unexpired = [plan for plan in plans_in(history, PlanState.OPEN) if plan.expires > now]
        plans = [(plan, stored_provenance(context, history, plan)) for plan in unexpired]
        trend = read_trend(history, now, HOUR)
        totals, freed_bytes = latest_totals(history), read_mark(history, FREED_MARK) or 0
        sweeps, unrescued = recorded_sweeps(history), recorded_unrescued(history)
    running, stores = context.state.service_is_running(), locate_stores(context)
    disks = read_disks(owned_roots(stores))
    blind = record.blind if running else context.env.processes().blind
    busy = was_busy or context.state.is_locked("apply")
    problems = [
        *(_service_problems(context, record, stores) if running else [_stopped(context)]),
        *([] if busy else _stuck_plans(context, unfinished)),
        *_host_problems(context, stores, disks, blind),
        *_silent_mounts(context, [project.name for project in trend.projects]),
        *([(unrescued_text(unrescued), UNRESCUED_REMEDY)] if unrescued else []),
        *([damaged_problem(damaged, context.env.home)] if (damaged := damaged_copies(context)) else []),
    ]
    service = None
    if running:
        service = RunningService(
            pid=record.pid,
            next_scan_at=max(now, schedule.next_scan(record, times, now)),
            next_digest_at=max(now, schedule.next_digest(record, times, now)),
            watched=record.watched,
            polled=record.polled,
        )
    return Status(
        host=context.env.host,
        running=running,
        service=service,
        last_scan_at=trend.points[-1].at if trend.points else None,
        plans=plans,
        applying=unfinished[0] if busy and unfinished else None,
        roots=[(store.harness, root.path) for store in stores for root in store.roots],
        sweeps=[(sweep, sweep_text(sweep, context.settings.keep.rescue, now)) for sweep in sweeps],
        sees_processes=blind is None,
        disks=disks,
        budget=standing_of(context, totals, freed_bytes),
        last_alert=record.last_alert,
        problems=[*(f"{cause} {remedy}" for cause, remedy in problems), *deliveries],
    )


def _stopped(context: Context) -> Problem:
    """Say why no service is running."""

    if not os.path.exists(manager_for(context.env).file):
        return "The service is not installed, so there are no digests or alerts.", "Run `reclaimd install`."
    return "The service is installed but not running.", f"{_see_log(context)} {_RESTART}"


def _stuck_plans(context: Context, unfinished: Sequence[str]) -> Iterator[Problem]:
    """Report unfinished plans and files that wait in the inbox. Call it only while nothing is being applied."""
    for plan in unfinished:
        yield (
            f"Plan {plan} is stuck: it was started, and has no receipt.",
            f"If the disk is full, free some room; other plans still work. Then `reclaimd show {plan}` writes it.",
        )
    for path in sorted(glob.glob(f"{glob.escape(context.state.inbox)}/*")):
        with suppress(FileNotFoundError):
            waited = context.env.now() - os.lstat(path).st_ctime
            if waited > _INBOX_OVERDUE_SECONDS and not inbox_ignores(os.path.basename(path)):
                yield (
                    f"{shorten_home(path, context.env.home)} has waited for {spell_age(waited)}.",
                    "Close any program that has it open. If no service is running, `reclaimd run --once` processes it.",
                )


def _service_problems(context: Context, record: Record, stores: Sequence[Store]) -> Iterator[Problem]:
    now = context.env.now()
    for job, failure in record.failures.items():
        yield f"The last {job} failed: {failure['cause'].rstrip('.')}.", f"It will be retried. {_see_log(context)}"
    if record.version is None:
        return  # It is only just starting, or is a `run --once`.
    late = now - max(schedule.next_scan(record, context.settings.schedule, now), record.started or 0)
    if late > _OVERDUE_SECONDS:
        yield f"A scan is {spell_age(late)} overdue.", f"Unless the machine just woke, the service is stuck. {_RESTART}"
    if record.version != __version__:
        yield f"The service still runs release {record.version}.", _RESTART
    if record.settings != fingerprint(context.settings):
        yield (
            "The service's settings differ from this command's.",
            "Reload the service if you edited the settings file. Otherwise run `reclaimd install` to update it.",
        )
    elif unseen := sorted(set(_unguarded(owned_roots(stores), context)) - set(record.roots)):
        yield (
            f"The service has not found {', '.join(shorten_home(path, context.env.home) for path in unseen)}.",
            "If that lasts a minute, run `reclaimd install` from this shell to record its variables.",
        )
    if record.watch_error:
        yield (
            f"Some directories are polled, since they cannot be watched: {record.watch_error}.",
            "If a limit was reached, raise fs.inotify.max_user_watches and max_user_instances with sysctl.",
        )


def _unguarded(roots: Sequence[str], context: Context) -> list[str]:
    return [root for root in roots if not folder_holding(root, context.env.guarded_folders)]


def _host_problems(
    context: Context, stores: Sequence[Store], disks: Sequence[Disk], blind: str | None
) -> Iterator[Problem]:
    if blind:
        yield (
            f"Nothing can be deleted, since running sessions cannot be seen: {blind}.",
            "Run reclaimd outside any sandbox, and remove hardening that was added to its unit.",
        )
    for path in sorted(glob.glob(f"{glob.escape(context.state.directory)}/history.db{ASIDE_INFIX}*[0-9a-f]")):
        yield (
            f"A damaged history was set aside as {shorten_home(path, context.env.home)}.",
            "Check the disk, and remove that file once you have no use for it.",
        )
    for store in stores:
        if store.error:
            remedy = f"Fix that, or set harnesses.{store.harness}.enabled = false."
            yield f"The store of {store.harness} cannot be located: {store.error}.", remedy
    for path in owned_roots(stores):
        if not os.access(path, os.R_OK | os.X_OK):
            yield f"{shorten_home(path, context.env.home)} cannot be read.", "Check its owner and permissions."
    for disk in disks:
        if disk.free_bytes < floor_bytes(disk, context.settings.alerts):
            remedy = "Run `reclaimd scan` to see what you can reclaim."
            yield f"Only {format_size(disk.free_bytes)} is free on {disk.mount}.", remedy


def _silent_mounts(context: Context, projects: Sequence[str]) -> Iterator[Problem]:
    visited = (project for project in projects if may_visit(project, context.env))
    for mount in sorted(set(locate_projects(visited, read_mounts()).silent.values())):
        cause = f"{shorten_home(mount, context.env.home)} does not answer, so nothing is offered from its projects."
        yield cause, "Reconnect or unmount it."


def _see_log(context: Context) -> str:
    place = (
        shorten_home(context.log_file, context.env.home) if context.env.is_macos else "`journalctl --user -u reclaimd`"
    )
    return f"See {place}."
