"""Says which command made a plan, and warns if it went below the user's ages."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from reclaimd.kinds import KINDS, RANKS, Kind
from reclaimd.plans.manifest import UNKNOWN_COMMAND, Manifest
from reclaimd.plans.provenance import Provenance
from reclaimd.state.history.plans import Origin
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import DAY, HOUR, MINUTE, format_size, spell_age

_UNASKED = {
    Origin.SERVICE.value: "the service",
    Origin.DIGEST.value: "the digest",
    Origin.ALERT.value: "a low-space alert",
}


def made_by(provenance: Provenance, now: float, home: str) -> str:
    """Word when and how a plan was made: "2 hours ago by `reclaimd scan --free 20GB`"."""
    manifest, age = provenance.manifest, now - provenance.manifest.created
    when = "just now" if age < MINUTE else f"{spell_age(age)} ago"
    if provenance.origin in _UNASKED:
        return f"{when} by {_UNASKED[provenance.origin]}"
    if manifest.command == UNKNOWN_COMMAND:
        return f"{when} by a command of an earlier reclaimd"
    options = _scan_options(manifest, home) if manifest.command == "scan" else ()
    return f"{when} by `{plain(' '.join(['reclaimd', manifest.command, *options]))}`"


def _scan_options(manifest: Manifest, home: str) -> Iterator[str]:
    if goal := manifest.goal:
        yield f"--free {format_size(goal.size_bytes).replace('.0 ', '').replace(' ', '')}"
    if goal and goal.disk:
        yield f"--disk {shorten_home(shlex.quote(goal.disk), home)}"
    if age := goal.lowest_age_seconds if goal else manifest.requested_age_seconds:
        yield f"--older-than {age // HOUR}h" if age % DAY else f"--older-than {age // DAY}d"
    yield from manifest.selection.options(lambda project: shorten_home(shlex.quote(project), home))
    if manifest.main_sessions:
        yield "--main-sessions"


def lowered_ages(provenance: Provenance) -> str | None:
    """Warn in one line that a plan's ages are below the settings. Return None if they are not."""
    if not (lowered := provenance.lowered_seconds):
        return None
    conversations = [age for kind, age in lowered.items() if KINDS[kind].is_conversation]
    what, age = ("conversations", min(conversations)) if conversations else ("items", min(lowered.values()))
    return f"Ages lowered: the plan may delete {what} only {spell_age(age)} old."


def young_lines(ages: Mapping[Kind, Sequence[float]], configured_seconds: Mapping[Kind, int]) -> Iterator[str]:
    """Warn of the items that today's settings would keep for their age, given those ages by kind."""
    if ages:
        yield "Warning: this plan's ages are lower than your settings. It deletes"
    for kind in sorted(ages, key=lambda kind: -RANKS[kind]):
        number, usual = count(len(ages[kind]), kind), spell_age(configured_seconds[kind])
        yield f"  {number} under {usual} old, the youngest {spell_age(min(ages[kind]))}"
