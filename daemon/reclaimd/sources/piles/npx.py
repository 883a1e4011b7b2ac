"""The copies of packages that `npx` and `pnpm dlx` install in order to run them, as for an MCP server."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from glob import glob

from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import dig, list_at, read_document, text_at
from reclaimd.host.walk import Entries
from reclaimd.model import Verdict, is_within
from reclaimd.sources.base import running
from reclaimd.sources.checkouts.build_output.node_managers import PNPM
from reclaimd.sources.checkouts.build_output.node_modules import Install
from reclaimd.sources.checkouts.build_output.proof import why_source_is_unsafe
from reclaimd.sources.checkouts.work import dirty
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.offers import regular_files
from reclaimd.sources.piles.row import About, Offer, Strangers
from reclaimd.sources.piles.versions import newest_of, number_in, why_not_superseded

_NPX_NAME = "[0-9a-f]{16}"
_RUNNERS = {"npx": {"npx", "exec", "x"}, "pnpm dlx": {"dlx", "pnpx", "pnx"}}  # Words on their command lines.
# The first of these that exists was written as the install ended.
_MARKS = ("node_modules/.package-lock.json", PNPM.mark, "package.json")
# These lie beside `node_modules`, and may be written just after the mark.
_RUNNERS_FILES = ("package.json", "package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml")
_SLACK_SECONDS = 10


def _dependencies(install: str) -> dict[str, str]:
    """Read the packages that were asked for, each with its range of versions. Raises OSError or ValueError."""
    found = dig(read_document(f"{install}/package.json"), "dependencies")
    if not isinstance(found, dict) or not found:
        raise ValueError("its package.json names no package")
    return {name: str(wanted) for name, wanted in found.items()}


def _installed(install: str, name: str, wanted: str) -> str:
    with suppress(OSError, ValueError):
        return text_at(read_document(f"{install}/node_modules/{name}/package.json"), "version") or wanted
    return wanted.lstrip("^~")


def _describe(runner: str, install: str) -> About:
    packages = _dependencies(install)
    specs = [each for each in list_at(read_document(f"{install}/package.json"), "_npx", "packages") if text_at(each)]
    titles = ", ".join(f"{name}@{_installed(install, name, wanted)}" for name, wanted in packages.items())
    return About(
        f"{titles} ({runner})",
        lambda: dirty(reason) if (reason := why_source_is_unsafe(install, packages.values(), install)) else None,
        partial(_runner_veto, runner, specs, () if specs else packages),
        note="its next start installs it again",
    )


def _runner_veto(runner: str, specs: Collection[str], names: Collection[str], table: ProcessTable) -> Verdict | None:
    """Find the npx or pnpm that started one of these specs, or any version of these packages.

    A server may overwrite its own command line with a title, and then only its parent's shows what runs.
    """
    for process in table.processes:
        words = [word.removeprefix("--package=") for argument in process.arguments for word in argument.split()]
        asks = any(word in specs or word in names or word.rpartition("@")[0] in names for word in words)
        if asks and not _RUNNERS[runner].isdisjoint(map(os.path.basename, words)):
            return running(f"{process} is running it")
    return None


def _describe_dlx(_look: Look, path: str) -> About:
    """An entry has a folder for each install, and `pkg` links to the latest."""
    installs = sorted(glob("*/package.json", root_dir=path)) or ["pkg/package.json"]
    return _describe("pnpm dlx", os.path.dirname(f"{path}/{installs[-1]}"))


def _describe_in_zed(look: Look, path: str) -> About:
    about = _describe("npx", path)
    newest = look.once(_newest_copies, os.path.dirname(path)).get(tuple(_dependencies(path)), {path})
    return about._replace(why_kept=lambda: about.why_kept() or why_not_superseded(path, newest))


def _newest_copies(folder: str) -> Mapping[tuple[str, ...], set[str]]:
    """Return, by the names of their packages, the newest entries in an `_npx` folder."""
    copies: defaultdict[tuple[str, ...], dict[str, tuple[int, ...]]] = defaultdict(dict)
    for name in glob("*", root_dir=folder):
        with suppress(OSError, ValueError):
            packages = _dependencies(path := f"{folder}/{name}")
            copies[tuple(packages)][path] = number_in(_installed(path, *next(iter(packages.items()))))
    return {names: newest_of(versions) for names, versions in copies.items()}


def _find_mark(install: str) -> tuple[str, os.stat_result]:
    """Return the name and status of the file that was written as an install ended, or else of its folder."""
    mark = next((each for each in _MARKS if os.path.lexists(f"{install}/{each}")), ".")
    return mark, os.lstat(f"{install}/{mark}")


def _written_after_install(top: str) -> Strangers:
    """Find a fix that the user made, or data that a server keeps beside its code, as MCP's memory server does."""
    installs: dict[str, Install] = {}  # By the path of their `node_modules`.

    def check(folder: str, entries: Entries) -> Iterator[str]:
        if folder.endswith("/__pycache__"):
            return
        files = regular_files(entries)  # A folder's time also moves when a tool makes a cache in it.
        if modules := next((each for each in installs if is_within(folder, each)), None):
            yield from installs[modules].edits(folder, files)
        elif os.path.basename(folder) == "node_modules":
            mark, end = _find_mark(os.path.dirname(folder))
            installs[folder] = Install(folder, end.st_mtime_ns, end.st_ctime_ns, PNPM if mark == PNPM.mark else None)
            yield from installs[folder].edits(folder, files)
        else:
            for name, status in files:
                if name not in _RUNNERS_FILES or status.st_mtime > _find_mark(folder)[1].st_mtime + _SLACK_SECONDS:
                    yield f"{os.path.relpath(f'{folder}/{name}', top)} changed after the install"

    return check


NPX = Offer("_npx", _NPX_NAME, lambda _look, path: _describe("npx", path), strangers=_written_after_install)
DLX = Offer("dlx", "[0-9a-z]{26,64}", _describe_dlx, strangers=_written_after_install)
ZED_AGENTS = NPX._replace(folders="cache/_npx", describe=_describe_in_zed)
