"""When Claude Code itself will delete a conversation."""

import os
from typing import NamedTuple

from reclaimd.host.records import Record, read_document
from reclaimd.units import DAY

PERIOD_KEY = "cleanupPeriodDays"
_DEFAULT_DAYS = 30
_MOST_DAYS = 10**6


class Retention(NamedTuple):
    days: float
    desktop_days: float | None  # Unless this is set, Claude Desktop's conversations stay for good.

    def swept_at(self, mtime: float, *, desktop: bool) -> float | None:
        if not desktop:
            return mtime + self.days * DAY
        return mtime + max(self.days, self.desktop_days) * DAY if self.desktop_days else None


def read_retention(root: str) -> Retention:
    try:
        settings = read_document(os.path.realpath(f"{root}/settings.json"))
    except (OSError, ValueError):
        settings = {}
    days = days_at(settings, PERIOD_KEY) or _DEFAULT_DAYS
    return Retention(days, days_at(settings, "desktopSessionCleanupPeriodDays"))


def days_at(settings: Record, key: str) -> float | None:
    days = settings.get(key)
    return min(days, _MOST_DAYS) if isinstance(days, int | float) and days >= 1 else None
