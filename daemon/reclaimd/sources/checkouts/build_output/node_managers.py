"""Finds which package manager installed a `node_modules`, in which workspace, and what its lock file names."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from reclaimd.host.cache import read_stamp
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.records import dig, parse_record
from reclaimd.model import is_within
from reclaimd.sources.checkouts.build_output.proof import read_text


class Manager(NamedTuple):
    mark: str  # It writes this file at the end of an install. The path starts at the top of the workspace.
    locks: tuple[str, ...]
    install: str
    member: str  # A regular expression that finds the directories of a workspace's members in the mark.
    listings: tuple[str, ...] = ()  # The files that list the members, if the mark does not.


_JSON_KEY = r'"([^"]+?)(?:/node_modules/[^"]+)?": ?\{'
PNPM = Manager(
    "node_modules/.modules.yaml",
    ("pnpm-lock.yaml",),
    "pnpm install",
    r"""(?m)(?:^  ['"]?|"(?=/))([^\s:'"][^\n:'"]*)['"]?:""",
    ("node_modules/.pnpm/lock.yaml", "node_modules/.pnpm-workspace-state-v1.json"),
)
NPM = Manager("node_modules/.package-lock.json", ("package-lock.json", "npm-shrinkwrap.json"), "npm ci", _JSON_KEY)
BERRY = Manager("node_modules/.yarn-state.yml", ("yarn.lock",), "yarn install", r'- "(.+?)(?:/node_modules/.+)?"')
BUN = Manager("bun.lock", ("bun.lock",), "bun install", _JSON_KEY)  # Bun leaves no mark but its lock file.
YARN = Manager("node_modules/.yarn-integrity", ("yarn.lock",), "yarn install", r'"([^"]+)/node_modules"')
MANAGERS = (PNPM, NPM, YARN, BERRY, BUN)
# A name before its version or, in Bun's file, as the key of its entry.
_LOCKED_NAME = re.compile(r"""[\s"'/]((?:@[\w.~-]+/)?[\w.~-]+)(?:@|": \[)""")
# The path in npm's `"resolved": "file:PATH"`, in `NAME@file:PATH` or `NAME@./PATH`, or in Bun's `["NAME@PATH.tgz"`.
# Yarn 2+ adds the member from which the path starts.
_LOCAL_SOURCE = re.compile(
    r"""(?:(?:"resolved": ?"|@)(?:git\+)?file:|@(?<=\w@)(?=\.{0,2}/)|\["@?[\w./-]+@(?=[^":]+\.t(?:gz|ar\.gz)"))"""
    r"""([^"'#(:,\n]+)(?:[^"\n]*locator=[^"\n]*workspace%3A([^"&,\n]+))?"""
)
_BUN_MEMBER = re.compile(r'(?m)^    "([^"]*)": \{\n((?:      .*\n)*)')


def find_install(path: str, checkout: str) -> tuple[Manager, str] | None:
    """Return the manager that installed a `node_modules`, and the top of the workspace or project where it ran."""
    project = os.path.dirname(path)
    for top in (each for each in ancestors(project) if is_within(each, checkout)):
        for manager in (each for each in MANAGERS if os.path.isfile(f"{top}/{each.mark}")):
            listings = (f"{top}/{name}" for name in manager.listings or [manager.mark])
            members = (_members(each, read_stamp(each), manager.member) for each in listings)
            if top == project or any(project in each or project[len(top) + 1 :] in each for each in members):
                return manager, top
    return None


def workspace_modules(path: str, checkout: str) -> str:
    """Return the `node_modules` at the top of the workspace that this one belongs to."""
    install = find_install(path, checkout)
    return f"{install[1]}/node_modules" if install else path


def locked_names(lock: str) -> Collection[str]:
    return _locked_names(lock, read_stamp(os.path.realpath(lock)))


def local_sources(*files: str) -> Collection[str]:
    """List the tarballs, folders and repositories on this machine that marks or lock files say packages came from."""
    return [each for file in files for each in _local_sources(file, read_stamp(os.path.realpath(file)))]


def replaced_packages(mark: str, lock: str) -> Iterator[str]:
    """Yield the packages that npm installed in another version, or from another source, than the lock file gives."""
    installed, locked = (dig(parse_record(os.fsencode(read_text(each))), "packages") for each in (mark, lock))
    for key in installed if isinstance(installed, dict) else ():
        ours, theirs = dig(installed, key), dig(locked, key)
        source = "integrity" if dig(ours, "integrity") and dig(theirs, "integrity") else "resolved"
        if any(dig(theirs, field) not in (None, dig(ours, field)) for field in ("version", source)):
            yield f"this copy of {key.rpartition('node_modules/')[2]}@{dig(ours, 'version') or 'link'}"


def is_from_pnpm_lock(workspace: str, lock: str) -> bool:
    """Say whether pnpm installed from this lock file. Where pnpm's own version is pinned, that comes first in it."""
    used, text = read_text(f"{workspace}/node_modules/.pnpm/lock.yaml"), read_text(lock)
    return bool(used) and (text == used or text.endswith(f"\n---\n{used}"))


# Each of a workspace's hundreds of members asks about the same large files, so these remember them by their stamps.
@lru_cache(maxsize=4)
def _members(listing: str, _stamp: int, pattern: str) -> Collection[str]:
    return set(re.findall(pattern, read_text(listing)))


@lru_cache(maxsize=2)
def _local_sources(file: str, _stamp: int) -> Collection[str]:
    text = read_text(file)
    # Bun's path starts from whichever member asks for the package.
    members = _BUN_MEMBER.findall(text) if file.endswith(BUN.mark) else []
    return [
        f"file:{os.path.join(start, path)}"
        for path, member in _LOCAL_SOURCE.findall(text)
        for start in [name for name, wants in members if f'"{path}"' in wants.replace("file:", "")] or [unquote(member)]
    ]


@lru_cache(maxsize=1)
def _locked_names(lock: str, _stamp: int) -> Collection[str]:
    text = read_text(lock)
    if not lock.endswith(".json"):
        return set(_LOCKED_NAME.findall(f" {text}"))
    with suppress(KeyError, TypeError):
        document = parse_record(os.fsencode(text)) or {}
        return {str(key).rpartition("node_modules/")[2] for key in document.get("packages") or document["dependencies"]}
    return ()
