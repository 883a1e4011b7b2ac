"""When Gemini CLI itself will delete a session: by default, at a start 30 days after its last turn."""

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import cache

from reclaimd.host.environment import Environment
from reclaimd.host.records import Record
from reclaimd.kinds import Kind
from reclaimd.model import Item, Note
from reclaimd.sources.agents.gemini.sessions import HARNESS
from reclaimd.sources.kit.layered_settings import LayeredSettings, Places, outranking_notes
from reclaimd.units import DAY, HOUR, WEEK

PLACES = Places(
    linux="/etc/gemini-cli",
    macos="/Library/Application Support/GeminiCli",
    in_project=".gemini",
    system_variable="GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    defaults_variable="GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
)
_PERIOD = re.compile(r"([0-9]{1,9})([hdwm])")
_SECONDS = {"h": HOUR, "d": DAY, "w": WEEK, "m": 30 * DAY}


def with_sweep_times(
    sessions: Sequence[tuple[Item, float | None]], root: str, env: Environment, mounts: Container[str]
) -> tuple[list[Item], list[Note]]:
    """Set the earliest time at which Gemini CLI may delete each session, and name a file that brings it forward.

    It goes by the time of last update that comes with each item.
    """
    settings = LayeredSettings(PLACES, ("general", "sessionRetention"), root, env, mounts)
    readings = cache(lambda project: list(settings.readings(project)))
    items, newer, causes = [], Counter[str | None](), set[str]()
    for item, updated in sorted(sessions, key=lambda each: -(each[1] or 0)):
        if item.kind is Kind.TRANSCRIPT and updated is not None:
            rank = newer[item.project]
            newer[item.project] += 1
            lives = [(_life_seconds(retention, rank), files) for retention, files in readings(item.project)]
            life, files = min(lives, key=lambda each: each[0])
            item = item._replace(swept_at=updated + life if life < math.inf else None)
            if life < _life_seconds(settings.users, rank):
                causes.update(files.values())
        items.append(item)
    return items, outranking_notes(HARNESS, "general.sessionRetention", causes - {settings.user_file}, env.home)


def _life_seconds(retention: Record, newer: int) -> float:
    """Return how long after its last update a session is kept, if its project has this many newer ones."""
    period, max_count = retention.get("maxAge", "30d"), retention.get("maxCount")
    max_age = _seconds(period) if period else math.inf
    # It deletes nothing when its setting is invalid.
    if not retention.get("enabled", True) or max_age < (_seconds(retention.get("minRetention")) or DAY):
        return math.inf
    return 0 if isinstance(max_count, int) and 1 <= max_count <= newer else max_age


def _seconds(period: object) -> int:
    match = _PERIOD.fullmatch(str(period))
    return int(match[1]) * _SECONDS[match[2]] if match else 0
