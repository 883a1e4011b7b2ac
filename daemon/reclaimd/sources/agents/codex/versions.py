"""The releases that Codex's installer and its daemon keep. Neither ever removes one."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.model import Lock, Root, Verdict
from reclaimd.sources.base import Search, paths_of, root_at, running
from reclaimd.sources.piles.extensions import locate_extensions, obsolete_extensions
from reclaimd.sources.piles.row import About, Version
from reclaimd.sources.piles.versions import (
    NUMBER,
    PRERELEASE,
    measure_version,
    unpacked_at,
    version_names,
    why_launched_or_highest,
)

_EXTENSION = "openai.chatgpt"
_INSTALLED = "installed releases"
_NAME = re.compile(rf"{NUMBER}{PRERELEASE}-(?:x86_64|aarch64)-[\w-]+")


def locate_versions(search: Search) -> Iterator[Root]:
    """Yield the home that the installer uses, if the settings name other homes, and the editors' folders."""
    usual = search.env.path_variable("CODEX_HOME") or f"{search.env.home}/.codex"
    if search.configured and os.path.isdir(f"{usual}/packages"):
        yield from root_at(_INSTALLED, usual, owned=False)
    yield from locate_extensions(search, _EXTENSION)


def find_versions(roots: Sequence[Root], reader: Reader, env: Environment) -> Iterator[Version]:
    for home in dict.fromkeys([*paths_of(roots, "home"), *paths_of(roots, _INSTALLED)]):
        yield from _releases(home, "standalone", "Codex", [f"{env.home}/.local/bin/codex"], reader)
        yield from _releases(home, "app-server-daemon", "Codex daemon", [], reader)
    yield from obsolete_extensions(roots, reader, _EXTENSION)


def _releases(home: str, package: str, label: str, launchers: Sequence[str], reader: Reader) -> Iterator[Version]:
    folder = f"{home}/packages/{package}"
    lock = Lock(home, f"{folder}/install.lock")
    for match in filter(None, map(_NAME.fullmatch, version_names(home, f"{folder}/releases", reader))):
        for target in measure_version(home, f"{folder}/releases/{match[0]}", reader):
            about = About(
                title=f"{label} {'-'.join(filter(None, match.group('number', 'prerelease')))}",
                why_kept=partial(why_launched_or_highest, target.path, [f"{folder}/current", *launchers], _NAME),
                in_use=partial(_installer_veto, lock.path),
                programs=("codex",),
                locks=(lock,),
                last_activity=unpacked_at(target.path),
            )
            yield target, about


def _installer_veto(lock: str, table: ProcessTable) -> Verdict | None:
    """Return a veto while the installer holds its lock. Where it has no `flock`, the lock is a directory."""
    if table.is_locked(lock):
        return running(f"Codex's installer holds {lock}")
    return None if is_absent(f"{lock}.d") else running(f"Codex's installer holds {lock}.d")
