"""The service's health, for people and for scripts."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reclaimd.host.disks import Disk
from reclaimd.kinds import APPROVE_REBUILDABLE
from reclaimd.plans.provenance import Provenance
from reclaimd.reports.budget import budget_document
from reclaimd.reports.provenance import lowered_ages, made_by
from reclaimd.scan.standing import Standing
from reclaimd.scan.sweeps import Sweep
from reclaimd.state.history.plans import PlanEntry
from reclaimd.text import count, plain, wrapped
from reclaimd.units import MINUTE, WEEK, format_date, format_size, spell_age

_FORMAT = 1
_PLANS_SHOWN = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class RunningService:
    pid: int | None
    next_scan_at: float
    next_digest_at: float
    watched: int  # Directories.
    polled: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """The defaults stand for what is unknown if the settings cannot be used, since they say where the state is."""

    host: str
    problems: Sequence[str]  # Each with its remedy.
    running: bool | None = None
    service: RunningService | None = None
    last_scan_at: float | None = None
    plans: Sequence[tuple[PlanEntry, Provenance | None]] = ()  # The open ones, newest first.
    applying: str | None = None  # A plan's id.
    roots: Sequence[tuple[str, str]] = ()  # The harness and the path.
    sweeps: Sequence[tuple[Sweep, str]] = ()  # As of the last whole scan, each with its text.
    sees_processes: bool | None = None
    disks: Sequence[Disk] = ()
    budget: Standing | None = None  # As of the last whole scan, less what has been freed since.
    last_alert: Mapping[str, Any] | None = None  # `at` and `text`.


def status_document(status: Status) -> dict[str, Any]:
    service = status.service
    return {
        "format": _FORMAT,
        "host": status.host,
        "running": status.running,
        "pid": service and service.pid,
        "last_scan_at": status.last_scan_at,
        "next_scan_at": service and service.next_scan_at,
        "next_digest_at": service and service.next_digest_at,
        "plans": [
            {"id": plan.id, "items": plan.items, "bytes": plan.size_bytes, "expires_at": plan.expires}
            for plan, _provenance in status.plans
        ],
        "applying": status.applying,
        "roots": [{"harness": harness, "path": path} for harness, path in status.roots],
        "sweeps": [
            {"harness": sweep.harness, "conversations": sweep.conversations, "first_at": sweep.first_at, "text": text}
            for sweep, text in status.sweeps
        ],
        "watchers": service and {"watched": service.watched, "polled": service.polled},
        "sees_processes": status.sees_processes,
        "disks": [
            {"path": disk.mount, "free_bytes": disk.free_bytes, "bytes": disk.total_bytes} for disk in status.disks
        ],
        "budget": status.budget and budget_document(status.budget),
        "last_alert": status.last_alert,
        "problems": status.problems,
    }


def status_lines(status: Status, home: str, now: float) -> Iterator[str]:
    if status.running is None:
        yield "The state of the service is unknown, since the settings cannot be used."
    else:
        yield from _known_lines(status, home, now)
    yield from _section("Problems:", status.problems, "- ")


def _known_lines(status: Status, home: str, now: float) -> Iterator[str]:
    service, problems = status.service, status.problems
    process = f" (pid {service.pid})" if service and service.pid else ""
    health = count(len(problems), "problem") if problems else "no problems"
    yield f"The service is running{process}, with {health}." if service else "The service is not running."
    yield ""
    for name, lines in _rows(status, home, now).items():
        yield from (f"{'' if number else name:<13}{line}" for number, line in enumerate(lines))
    if (alert := status.last_alert) and now - alert["at"] < WEEK:
        yield from _section(f"Last alert, {_when(alert['at'], now)}:", alert["text"].split("\n"), "  ")
    yield from _section("As of the last scan:", [text for _sweep, text in status.sweeps], "- ")


def _section(heading: str, paragraphs: Sequence[str], indent: str) -> Iterator[str]:
    """Wrap paragraphs under a heading. Paths and commands stay whole, so that they can be copied."""
    yield from ("", heading) if paragraphs else ()
    for text in paragraphs:
        yield from wrapped(plain(text), first=indent, rest="  ")


def _rows(status: Status, home: str, now: float) -> dict[str, Sequence[str]]:
    """Return the lines of each row of the table, by its heading."""
    rows = {"Last scan": [_when(status.last_scan_at, now) if status.last_scan_at else "never"]}
    if service := status.service:
        rows["Next scan"] = [_when(service.next_scan_at, now)]
        rows["Next digest"] = [_when(service.next_digest_at, now)]
    roots, harnesses = {path for _harness, path in status.roots}, {harness for harness, _path in status.roots}
    found = f"{len(roots):,}, of {count(len(harnesses), 'harness', 'harnesses')}; `reclaimd status --json` lists them"
    return {
        **rows,
        "Applying": [f"plan {status.applying}"] if status.applying else [],
        "Open plans": list(_plans(status, home, now)) or ["none"],
        "Roots": [found if roots else "no harness was found"],
        "Watchers": [_watchers(service.watched, service.polled)] if service else [],
        "Processes": ["visible" if status.sees_processes else "hidden"],
        "Free space": [
            f"{format_size(disk.free_bytes)} of {format_size(disk.total_bytes)} on {plain(disk.mount)}"
            for disk in status.disks
        ],
        "Budget": [_budget(status.budget, was_scanned=status.last_scan_at is not None)] if status.budget else [],
    }


def _budget(standing: Standing, *, was_scanned: bool) -> str:
    size, excess = format_size(standing.size_bytes), standing.excess_bytes
    if not was_scanned:
        return f"{size}; no scan has measured what agents hold yet"
    over = f", {format_size(excess)} over" if excess else ""
    return f"{format_size(standing.held_bytes)} of {size}{over}"


def _plans(status: Status, home: str, now: float) -> Iterator[str]:
    """List the newest open plans."""
    plans = status.plans
    for plan, provenance in plans[:_PLANS_SHOWN]:
        size = f"{count(plan.items, 'item')}, {format_size(plan.size_bytes)}"
        yield f"{plan.id}  {size}, valid until {format_date(plan.expires)}"
        if provenance:
            yield f"  Made {made_by(provenance, now, home)}."
            if warning := lowered_ages(provenance):
                yield f"  {warning}"
    if len(plans) > _PLANS_SHOWN:
        yield f"and {len(plans) - _PLANS_SHOWN:,} older"
    if plans:
        yield "To review the newest: reclaimd approve"
        yield f"Only what can be rebuilt: {APPROVE_REBUILDABLE}"


def _watchers(watched: int, polled: int) -> str:
    counts = {"watched": watched, "polled": polled}
    parts = [f"{count(number, 'directory', 'directories')} {how}" for how, number in counts.items() if number]
    return ", ".join(parts) or "nothing to watch yet"


def _when(at: float, now: float) -> str:
    span = spell_age(abs(at - now))
    distance = "now" if abs(at - now) < MINUTE else f"in {span}" if at > now else f"{span} ago"
    return f"{time.strftime('%a %Y-%m-%d %H:%M', time.localtime(at))} ({distance})"
