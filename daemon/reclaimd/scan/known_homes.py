"""Remembers the harnesses' homes that scans have seen, since another shell or the service may not find them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent, nearest_existing
from reclaimd.model import Root, is_within
from reclaimd.sources.homes import HOMES
from reclaimd.state.context import Context
from reclaimd.state.history.store import History, read_mark, write_mark
from reclaimd.units import DAY

_COUNTED_MARK, _SEEN_MARK = "homes", "homes seen"
_REMEMBERED_SECONDS = 365 * DAY


class KnownHomes(NamedTuple):
    """Both are by harness."""

    counted: Mapping[str, Sequence[str]] = {}  # Those that the history's last scan found by default or by a variable.
    seen: Mapping[str, Mapping[str, float]] = {}  # When any scan last saw each.


def read_known_homes(history: History) -> KnownHomes:
    return KnownHomes(read_mark(history, _COUNTED_MARK) or {}, read_mark(history, _SEEN_MARK) or {})


def record_counted(history: History, context: Context, roots: Mapping[str, Sequence[Root]]) -> None:
    """Record the homes of a whole scan. Those from the settings are left out, since the user may drop them."""
    homes = {}
    for name, found in roots.items():
        if name in HOMES and not (settings := context.settings.harness(name)).roots:
            added = set(map(os.path.realpath, settings.more_roots))
            homes[name] = [root.path for root in found if root.path not in added and HOMES[name].is_at(root.path)]
    write_mark(history, _COUNTED_MARK, homes)


def record_seen(history: History, places: Iterable[tuple[str, str]], now: float) -> None:
    """Record the homes among some places, each given after its harness."""
    seen = {
        name: {path: at for path, at in homes.items() if now - at < _REMEMBERED_SECONDS}
        for name, homes in read_known_homes(history).seen.items()
    }
    for name, path in places:
        if name in HOMES and HOMES[name].is_at(path):
            seen.setdefault(name, {})[path] = now
    write_mark(history, _SEEN_MARK, seen)


def may_be_unplugged(home: str, env: Environment) -> bool:
    """Say whether a home is missing in a way that an unmounted disk would explain, and not simply deleted."""
    try:
        if not is_absent(home):
            return False
        above = nearest_existing(home)
        is_local = any(is_within(above, each) for each in (env.home, *env.temp_dirs))
        return not (os.listdir(above) and (is_local or above == os.path.dirname(home)))
    except OSError:
        return True
