"""When Gemini CLI itself will delete a session: by default, at a start 30 days after its last turn."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from reclaimd.host.records import DOCUMENT_BYTES, Record, dig, open_regular, parse_record
from reclaimd.kinds import Kind
from reclaimd.model import Item
from reclaimd.units import DAY, HOUR, WEEK

_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_PERIOD = re.compile(r"([0-9]{1,9})([hdwm])")
_SECONDS = {"h": HOUR, "d": DAY, "w": WEEK, "m": 30 * DAY}


def with_sweep_times(sessions: Sequence[tuple[Item, float | None]], root: str) -> list[Item]:
    """Set when Gemini CLI will delete each session. It goes by the time of last update that comes with each item."""
    retention = _read_retention(root)
    max_age, max_count = _seconds(retention.get("maxAge", "30d")), retention.get("maxCount")
    # It deletes nothing when its setting is invalid.
    if retention.get("enabled") is False or max_age < (_seconds(retention.get("minRetention")) or DAY):
        return [item for item, _updated in sessions]
    items, newer = [], Counter[str | None]()
    for item, updated in sorted(sessions, key=lambda each: -(each[1] or 0)):
        if item.kind is Kind.TRANSCRIPT and updated is not None:
            surplus = isinstance(max_count, int) and 1 <= max_count <= newer[item.project]
            newer[item.project] += 1
            item = item._replace(swept_at=updated if surplus else updated + max_age)
        items.append(item)
    return items


def _read_retention(root: str) -> Record:
    """Read the retention settings, from a file of JSON with comments."""
    try:
        with open_regular(os.path.realpath(f"{root}/settings.json")) as stream:
            settings = parse_record(_STRING_OR_COMMENT.sub(rb"\1", stream.read(DOCUMENT_BYTES)))
    except OSError:
        return {}
    retention = dig(settings, "general", "sessionRetention")
    return retention if isinstance(retention, dict) else {}


def _seconds(period: object) -> int:
    match = _PERIOD.fullmatch(str(period))
    return int(match[1]) * _SECONDS[match[2]] if match else 0
