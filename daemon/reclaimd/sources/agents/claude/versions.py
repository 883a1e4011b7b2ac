"""Claude Code's own versions, and the versions of its plugins that an update has left behind."""

import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent, names_in
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import FINDER_FILE, path_at, read_document
from reclaimd.model import Classification, Root, Verdict, is_within
from reclaimd.sources.base import Search, paths_of, root_at
from reclaimd.sources.piles.extensions import locate_extensions, obsolete_extensions
from reclaimd.sources.piles.row import About, Version
from reclaimd.sources.piles.versions import (
    NUMBER,
    PRERELEASE,
    has_content,
    measure_version,
    pid_files_veto,
    pids_veto,
    version_names,
    why_launched_or_highest,
)
from reclaimd.units import HOUR

_EXTENSION = "anthropic.claude-code"
_NAME = re.compile(NUMBER + PRERELEASE)
_ORPHAN_MARK = ".orphaned_at"
# A plugin installs its own dependencies when it first runs.
_MADE_BY_TOOLS = frozenset(
    {_ORPHAN_MARK, FINDER_FILE, ".in_use", ".git", ".venv", "__pycache__", "node_modules"}
    | {"package-lock.json", "bun.lock", "uv.lock", ".install-version"}
)
_USERS_FILE = re.compile(r"(?:^|/)\.env$|\.local(?:\.\w+)?$")
_INSTALL_SECONDS = 60


def locate_versions(search: Search) -> Iterator[Root]:
    env = search.env
    for root in root_at("versions", f"{env.data_home}/claude/versions"):
        yield root
        # Even where it does not exist yet: the first lock may come between a plan and its approval.
        yield Root("version locks", f"{env.state_home}/claude/locks", owned=False)
    yield from locate_extensions(search, _EXTENSION)


def find_versions(
    roots: Sequence[Root], reader: Reader, env: Environment, programs: tuple[str, ...]
) -> Iterator[Version]:
    for root in paths_of(roots, "versions"):
        for name in filter(_NAME.fullmatch, version_names(root, root, reader)):
            target = reader.file(root, f"{root}/{name}")
            if target and (target.problem or has_content(target.path)):
                why_kept = partial(why_launched_or_highest, target.path, [f"{env.home}/.local/bin/claude"], _NAME)
                in_use = partial(_lock_veto, paths_of(roots, "version locks"), name)
                yield target, About(f"Claude Code {name}", why_kept, in_use, programs)
    for root in paths_of(roots, "config"):
        yield from _orphaned_plugins(root, reader)
    yield from obsolete_extensions(roots, reader, _EXTENSION)


def _lock_veto(folders: Sequence[str], version: str, table: ProcessTable) -> Verdict | None:
    """Each process writes `<version>#<pid>.lock`. The first also writes `<version>.lock`, with its pid inside."""
    pids = []
    for folder in folders:
        for name in names_in(folder):
            if name.startswith(f"{version}#"):
                pids.append(name.removeprefix(f"{version}#").removesuffix(".lock"))
            elif name == f"{version}.lock" and not os.path.isdir(f"{folder}/{name}"):
                pids.append(str(read_document(f"{folder}/{name}").get("pid")))
    return pids_veto(pids, table)


def _orphaned_plugins(root: str, reader: Reader) -> Iterator[Version]:
    cache = f"{root}/plugins/cache"
    # The temp_ directories are downloads, and items of their own.
    paths = [f"{cache}/{name}" for name in version_names(root, cache, reader) if not name.startswith("temp_")]
    for _level in ("plugin", "version"):
        paths = [f"{path}/{name}" for path in paths for name in version_names(root, path, reader)]
    for path in paths:
        if os.path.lexists(f"{path}/{_ORPHAN_MARK}"):
            marketplace, plugin, name = path.split("/")[-3:]
            why_kept, in_use = partial(_why_plugin_is_kept, root, path), partial(pid_files_veto, f"{path}/.in_use")
            for target in measure_version(root, path, reader):
                yield target, About(f"Plugin {plugin}@{marketplace} {name}", why_kept, in_use)


def _why_plugin_is_kept(root: str, path: str) -> Verdict | None:
    # The list may have been written where this directory has another path, as in a container.
    tail = path.removeprefix(f"{root}/plugins")
    if any(f"{tail}/" in f"{each}/" or is_within(resolve(each), path) for each in _installed_plugins(root)):
        return Verdict(Classification.PROTECTED, "installed_plugins.json lists it as installed")
    if is_absent(f"{path}/{_ORPHAN_MARK}"):
        return Verdict(Classification.PROTECTED, "Claude Code no longer marks it as an orphan")
    if added := next(_added_files(path), None):
        return Verdict(Classification.DIRTY, f"{added} was added or edited after the install")
    return None


def _added_files(plugin: str) -> Iterator[str]:
    """Yield the files in a plugin's version that a new install would not bring back, such as the user's `.env`."""
    written = {}
    for directory, folders, names in os.walk(plugin):
        for tree in sorted({"node_modules", ".venv"}.intersection(folders)):
            yield from (os.path.relpath(path, plugin) for path in _written_among_packages(f"{directory}/{tree}"))
        folders[:] = [name for name in folders if name not in _MADE_BY_TOOLS]
        for path in (f"{directory}/{name}" for name in names if name not in _MADE_BY_TOOLS):
            written[os.path.relpath(path, plugin)] = os.lstat(path).st_mtime
    times, folder = sorted(written.values()), os.path.dirname(plugin)
    current = [f"{folder}/{name}" for name in os.listdir(folder) if is_absent(f"{folder}/{name}/{_ORPHAN_MARK}")]
    for name, at in sorted(written.items()):
        # A file that was moved in keeps its time, and may be older than most.
        is_added = max(at - times[0], times[len(times) // 2] - at) > _INSTALL_SECONDS or _USERS_FILE.search(name)
        if is_added and not any(filecmp.cmpfiles(plugin, other, [name], shallow=False)[0] for other in current):
            yield name


def _written_among_packages(tree: str) -> list[str]:
    """List the files from well after a tree's last package was installed. An MCP server may keep its data there."""
    written: dict[str, float] = {}
    for directory, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name not in (".cache", "__pycache__")]
        written |= {f"{directory}/{name}": os.lstat(f"{directory}/{name}").st_mtime for name in names}
    packages = (at for path, at in written.items() if path.endswith(("/package.json", "/RECORD")))
    end = max([os.lstat(tree).st_mtime, *packages]) + HOUR  # An install script may build or download for long.
    return sorted(path for path, at in written.items() if at > end and os.path.basename(path) != FINDER_FILE)


def _installed_plugins(root: str) -> list[str]:
    """Read every `installPath`, of every scope. Raises OSError or ValueError."""
    file = f"{root}/plugins/installed_plugins.json"
    try:
        document = read_document(os.path.realpath(file))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    plugins = document.get("plugins")
    if document.get("version") == 2 and isinstance(plugins, dict):
        scopes = [scope for each in plugins.values() for scope in (each if isinstance(each, list) else [None])]
        if all(paths := [path_at(scope, "installPath") for scope in scopes]):
            return list(filter(None, paths))
    raise ValueError(f"{file} has an unknown format")
