"""When Gemini CLI itself will delete a session: by default, at a start 30 days after its last turn."""

import math
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import cache

from reclaimd.host.environment import Environment
from reclaimd.host.records import Record
from reclaimd.kinds import Kind
from reclaimd.model import Item
from reclaimd.sources.base import Review, sweep_review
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


def sweep_times(
    updated: Mapping[str | None, float],
    root: str,
    env: Environment,
    mounts: Container[str],
    items: Sequence[Item],
    _unread: object,
) -> Review:
    """Say how early Gemini CLI may delete each session, and name a file that brings it forward.

    `updated` has, by session, the time in its transcript, which is what Gemini CLI goes by.
    """
    settings = LayeredSettings(PLACES, ("general", "sessionRetention"), root, env, mounts)
    readings = cache(lambda project: list(settings.readings(project)))
    times, newer, causes = {}, Counter[str | None](), set[str]()
    sessions = (item for item in items if item.kind is Kind.TRANSCRIPT and item.session in updated)
    for item in sorted(sessions, key=lambda item: -updated[item.session]):
        rank = newer[item.project]
        newer[item.project] += 1
        lives = [(_life_seconds(retention, rank), files) for retention, files in readings(item.project)]
        life, files = min(lives, key=lambda each: each[0])
        if life < math.inf:
            times[item.id] = updated[item.session] + life
        if life < _life_seconds(settings.users, rank):
            causes.update(files.values())
    return sweep_review(
        times, outranking_notes("gemini", "general.sessionRetention", causes - {settings.user_file}, env.home)
    )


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
