"""When Claude Code itself will delete a conversation."""

import glob
import os
from collections.abc import Iterator
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.records import Record, open_regular, read_document
from reclaimd.units import DAY

PERIOD_KEY = "cleanupPeriodDays"
_DESKTOP_KEY = "desktopSessionCleanupPeriodDays"
_PROFILE = "com.anthropic.claudecode.plist"
DEFAULT_DAYS = 30
_MOST_DAYS = 10**6


class Retention(NamedTuple):
    days: float
    desktop_days: float | None  # Unless this is set, Claude Desktop's conversations stay for good.
    managed_in: str | None  # The file of managed settings that `days` comes from, if one does.
    enforced: bool  # No project can set another period.

    def swept_at(self, mtime: float, *, desktop: bool) -> float | None:
        if not desktop:
            return mtime + max(self.days, 1) * DAY  # With 0, a session in use would be copied at every scan.
        return mtime + max(self.days, self.desktop_days) * DAY if self.desktop_days else None


def read_retention(root: str, env: Environment) -> Retention:
    """Read the user's periods, and the managed ones that outrank them.

    Claude Code may use only the highest source of managed settings, so a period in a lower one can only shorten.
    """
    own, sources = _read(f"{root}/settings.json"), [each for each in _managed_sources(root, env) if each]

    def period(key: str, default: float | None) -> tuple[float | None, str | None, bool]:
        """Return the shortest that may apply, the managed file that sets it, and whether projects are overruled."""
        setting = [
            [(days, path) for path, settings in files if (days := days_at(settings, key)) is not None]
            for files in sources
        ]
        periods: list[tuple[float, str | None]] = [found[-1] for found in setting if found]
        if not (enforced := bool(setting and setting[0])) and (days := days_at(own, key, default)) is not None:
            periods.insert(0, (days, None))
        shortest, file = min(periods, key=lambda each: each[0]) if periods else (None, None)
        return shortest, file, enforced

    days, managed_in, enforced = period(PERIOD_KEY, DEFAULT_DAYS)
    return Retention(DEFAULT_DAYS if days is None else days, period(_DESKTOP_KEY, None)[0], managed_in, enforced)


def _managed_sources(root: str, env: Environment) -> Iterator[list[tuple[str, Record]]]:
    """Yield the files of each source of managed settings, the highest source first. In one source, the last wins."""
    sources = [[f"{root}/remote-settings.json"]]
    if profiles := env.is_macos and env.system_path("/Library/Managed Preferences"):
        sources += [[f"{profiles}/{os.path.basename(env.home)}/{_PROFILE}"], [f"{profiles}/{_PROFILE}"]]
    if folder := env.system_path("/Library/Application Support/ClaudeCode" if env.is_macos else "/etc/claude-code"):
        drop_ins = sorted(glob.glob(f"{glob.escape(folder)}/managed-settings.d/*.json"))
        sources.append([f"{folder}/managed-settings.json", *drop_ins])
    return ([(path, settings) for path in paths if (settings := _read(path))] for paths in sources)


def _read(path: str) -> Record:
    try:
        return _read_profile(path) if path.endswith(_PROFILE) else read_document(os.path.realpath(path))
    except (OSError, ValueError):
        return {}


def _read_profile(path: str) -> Record:
    with open_regular(os.path.realpath(path)) as stream:
        import plistlib  # noqa: PLC0415 - Slow to import, and few machines have a profile.

        try:
            settings = plistlib.load(stream)
        except Exception:  # Its parsers raise many kinds.
            return {}
    return settings if isinstance(settings, dict) else {}


def days_at(settings: Record, key: str, default: float | None = None) -> float | None:
    """Return a period. Newer releases reject a `cleanupPeriodDays` of 0, but older ones then delete everything."""
    days, least = settings.get(key), 0 if key == PERIOD_KEY else 1
    return min(days, _MOST_DAYS) if isinstance(days, int | float) and days >= least and days is not False else default
