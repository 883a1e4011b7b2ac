"""The versions that Copilot CLI unpacks. It has no link to one: it runs the highest that it finds in any place."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.model import Root, Verdict
from reclaimd.sources.agents.copilot.liveness import PROGRAMS, processes_without_locks
from reclaimd.sources.base import Search, paths_of, root_at, running
from reclaimd.sources.piles.row import About, Version
from reclaimd.sources.piles.versions import (
    HIGHEST,
    NUMBER,
    PRERELEASE,
    is_superseded,
    measure_version,
    unpacked_at,
    version_names,
)

_NAME = re.compile(NUMBER + PRERELEASE)
_PLATFORM = re.compile(r"universal|(linux|linuxmusl|darwin|win32)-\w+")
_UNPACKED_MARK = ".extraction-complete"


def locate_packages(search: Search) -> Iterator[Root]:
    """Yield every `pkg` directory that the program looks in. Its variables add places, and replace none."""
    env = search.env
    moved = filter(None, map(env.path_variable, ("COPILOT_PKG_CACHE_HOME", "COPILOT_CACHE_HOME", "COPILOT_HOME")))
    caches = [f"{env.home}/Library/Caches", env.cache_home] if env.is_macos else [env.cache_home]
    for path in [*search.configured, *moved, *(f"{cache}/copilot" for cache in caches), f"{env.home}/.copilot"]:
        yield from root_at("packages", f"{path}/pkg", owned=False)


def find_versions(roots: Sequence[Root], reader: Reader, system: str) -> Iterator[Version]:
    found = [
        (root, platform, name)
        for root in paths_of(roots, "packages")
        for platform in filter(_PLATFORM.fullmatch, version_names(root, root, reader))
        for name in filter(_NAME.fullmatch, version_names(root, f"{root}/{platform}", reader))
    ]
    for root, platform, name in found:
        # A home that two machines share holds a platform for each, and each runs its own highest.
        rivals = [
            "/".join(other)
            for other in found
            if other[1] in (platform, "universal") or (platform == "universal" and other[1].startswith(system))
        ]
        for target in measure_version(root, f"{root}/{platform}/{name}", reader):
            # Only the mark's mtime was written on this machine. The others came out of an archive.
            at = 0.0 if os.path.lexists(f"{target.path}/{_UNPACKED_MARK}") else unpacked_at(target.path)
            why_kept, in_use = partial(_why_kept, name, rivals), partial(_process_veto, name)
            yield target, About(f"Copilot CLI {name}", why_kept, in_use, PROGRAMS, last_activity=at)


def _why_kept(name: str, rivals: Sequence[str]) -> Verdict | None:
    usable = (path for path in rivals if any(os.path.isfile(f"{path}/{each}") for each in (_UNPACKED_MARK, "app.js")))
    return None if is_superseded(name, map(os.path.basename, usable), _NAME) else HIGHEST


def _process_veto(name: str, table: ProcessTable) -> Verdict | None:
    """Return a veto if a process asked for this version, or does not show which one it runs.

    Newer releases hold a `.hold` file open in their directory, which keeps it like any open file.
    """
    processes = table.programs(*PROGRAMS)
    for process in processes:
        if {name, f"--prefer-version={name}"} & set(process.arguments):
            return running(f"{process} was started with it")
    silent = next(iter(processes_without_locks(processes)), None)
    return running(f"{silent} may be using it, and does not name its version") if silent else None
