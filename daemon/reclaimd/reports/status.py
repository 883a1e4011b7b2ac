"""The service's health, for people."""

import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reclaimd.reports.terminal import label
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import MINUTE, WEEK, format_date, format_size, spell_age

_COLUMNS = 80
_PLANS_SHOWN = 5


def status_lines(status: Mapping[str, Any], home: str, now: float) -> Iterator[str]:
    problems = status["problems"]
    process = f" (pid {status['pid']})" if status["pid"] else ""
    health = count(len(problems), "problem") if problems else "no problems"
    yield f"The service is running{process}, with {health}." if status["running"] else "The service is not running."
    yield ""
    for name, lines in _rows(status, home, now).items():
        yield from (f"{'' if number else name:<13}{line}" for number, line in enumerate(lines))
    if (alert := status["last_alert"]) and now - alert["at"] < WEEK:
        yield from ("", f"Last alert, {_when(alert['at'], now)}:")
        for line in alert["text"].split("\n")[:-1]:
            yield from _wrapped(line, "  ")
    if problems:
        yield from ("", "Problems:")
        for problem in problems:
            yield from _wrapped(problem, "- ")


def _rows(status: Mapping[str, Any], home: str, now: float) -> dict[str, Sequence[str]]:
    rows = {"Last scan": [_when(status["last_scan_at"], now) if status["last_scan_at"] else "never"]}
    if status["running"]:
        rows["Next scan"] = [_when(status["next_scan_at"], now)]
        rows["Next digest"] = [_when(status["next_digest_at"], now)]
    width = max((len(label(root["harness"])) for root in status["roots"]), default=0)
    roots = [f"{label(root['harness']):<{width}}  {shorten_home(root['path'], home)}" for root in status["roots"]]
    return {
        **rows,
        "Applying": [f"plan {status['applying']}"] if status["applying"] else [],
        "Open plans": list(_plans(status["plans"])) or ["none"],
        "Roots": roots or ["no harness was found"],
        "Watchers": [_watchers(**status["watchers"])] if status["watchers"] else [],
        "Processes": ["visible" if status["sees_processes"] else "hidden"],
        "Free space": [
            f"{format_size(disk['free_bytes'])} of {format_size(disk['bytes'])} on {plain(disk['path'])}"
            for disk in status["disks"]
        ],
    }


def _plans(plans: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for plan in plans[:_PLANS_SHOWN]:
        size = f"{count(plan['items'], 'item')}, {format_size(plan['bytes'])}"
        yield f"{plan['id']}  {size}, valid until {format_date(plan['expires_at'])}"
    if len(plans) > _PLANS_SHOWN:
        yield f"and {len(plans) - _PLANS_SHOWN:,} older"
    if plans:
        yield "To review the newest: reclaimd approve"


def _watchers(watched: int, polled: int) -> str:
    counts = {"watched": watched, "polled": polled}
    parts = [f"{count(number, 'directory', 'directories')} {how}" for how, number in counts.items() if number]
    return ", ".join(parts) or "nothing to watch yet"


def _when(at: float, now: float) -> str:
    span = spell_age(abs(at - now))
    distance = "now" if abs(at - now) < MINUTE else f"in {span}" if at > now else f"{span} ago"
    return f"{time.strftime('%a %Y-%m-%d %H:%M', time.localtime(at))} ({distance})"


def _wrapped(text: str, first: str) -> list[str]:
    """Paths and commands stay whole, so that they can be copied."""
    parts = plain(text).split("`")
    glued = "`".join(part.replace(" ", "\0") if number % 2 else part for number, part in enumerate(parts))
    lines = textwrap.wrap(
        glued, _COLUMNS, initial_indent=first, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]
