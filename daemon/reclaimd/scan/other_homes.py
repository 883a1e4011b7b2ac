"""Finds the homes of a harness that a scan does not cover. One may be a backup, so it is only measured."""

import glob
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from reclaimd.host.cache import Found, combined, stamp_of
from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.model import Advice, Root, is_within
from reclaimd.sources import source_named
from reclaimd.sources.base import is_own
from reclaimd.sources.checkouts.build_output.measuring import near_top
from reclaimd.sources.homes import HOMES
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.sources.kit.locations import expand
from reclaimd.state.context import Context
from reclaimd.state.index import ItemIndex
from reclaimd.text import shorten_home
from reclaimd.units import format_size

HOMES_MARK = "homes"  # By harness: the homes that the history's last scan found by default or through a variable.


class OtherHome(NamedTuple):
    harness: str
    path: str
    size_bytes: int
    shared_bytes: int  # In hard links to files outside it, such as the rollouts that Orca links to.
    in_history: bool  # The history counts it, so a scan without it would look like a fall.


def find_other_homes(
    context: Context,
    names: Sequence[str],
    roots: Mapping[str, Sequence[Root]],
    index: ItemIndex,
    table: ProcessTable,
    recorded: Mapping[str, Sequence[str]],
) -> Iterator[OtherHome]:
    """Measure the named harnesses' other homes. `recorded` is the history's `HOMES_MARK`."""
    covered = [root.path for each in roots.values() for root in each if root.owned]
    reader = Reader(cache=index.cache_for(f"other homes of {' '.join(sorted(HOMES.keys() & names))}", ""))
    for name in names:
        if name not in HOMES or not (settings := context.settings.harness(name)).enabled:
            continue
        earlier = () if settings.roots else recorded.get(name, ())
        for place in dict.fromkeys([*earlier, *_places(name, table, context.env)]):
            with suppress(OSError):
                path = resolve(place, reader.mounts)
                is_new = not any(is_within(path, each) for each in covered) and not is_within(context.env.home, path)
                if is_new and is_own(path, context.env.uid) and _is_home(name, path):
                    covered.append(path)
                    yield OtherHome(name, path, *_measure(path, reader), path in earlier)


def homes_to_record(context: Context, roots: Mapping[str, Sequence[Root]]) -> dict[str, list[str]]:
    """Return the value of `HOMES_MARK`. Homes from the settings are left out, since the user may drop those."""
    homes = {}
    for name, found in roots.items():
        if name in HOMES and not (settings := context.settings.harness(name)).roots:
            added = set(map(os.path.realpath, settings.more_roots))
            homes[name] = [root.path for root in found if root.path not in added and _is_home(name, root.path)]
    return homes


def advise_on_home(context: Context, home: OtherHome) -> Advice:
    paths = (*context.settings.harness(home.harness).more_roots, home.path)
    line = json.dumps([shorten_home(path, context.env.home) for path in paths], ensure_ascii=False)
    text = f"Another home of {source_named(home.harness).label}. It may be a backup, so nothing in it is offered."
    if home.shared_bytes >= TRIVIAL_BYTES:
        text += f" It also has {format_size(home.shared_bytes)} in hard links to files elsewhere."
    if home.in_history:
        text += " The history counts it, so this scan is left out of the history."
    text += f" To scan it too, put this under [harnesses.{home.harness}] in your settings: more_roots = {line}"
    return Advice(home.harness, home.path, home.size_bytes, text)


def _places(harness: str, table: ProcessTable, env: Environment) -> Iterator[str]:
    """Yield where a home may be, also by the variables of the harness's processes that have this user's HOME."""
    views = [env]
    for process in table.programs(*source_named(harness).agent.programs):
        theirs = replace(env, variables=process.read_variables())
        if process.ours and os.path.realpath(theirs.path_variable("HOME") or env.home) == env.home:
            views.append(theirs)
    for view, location in product(views, HOMES[harness].locations):
        with suppress(OSError):
            yield from expand([location], view)


def _is_home(harness: str, path: str) -> bool:
    return any(any(glob.iglob(mark, root_dir=path)) for mark in HOMES[harness].marks)


def _measure(path: str, reader: Reader) -> tuple[int, int]:
    """Return a home's own and shared bytes. It is walked once a day, or sooner if something near its top changes."""

    def build() -> Found:
        measured = reader.own_tree(path, path)
        return Found(facts=(measured.target.size_bytes, measured.shared_bytes) if measured else (0, 0))

    own, shared = reader.reuse(path, repr(combined(map(stamp_of, near_top(path, reader.mounts)))), build).facts
    return own, shared
