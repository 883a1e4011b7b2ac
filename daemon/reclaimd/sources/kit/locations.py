"""Locations: where a harness keeps something, written as text.

A location starts with `~`, a `$VARIABLE`, or one of the folders below. Of several that are joined by ` | `, the first
whose variable is set counts: `$VIBE_HOME | ~/.vibe`.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import IO

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import read_lines
from reclaimd.host.mounts import read_mounts, resolve
from reclaimd.host.presence import names_in
from reclaimd.host.records import overlapping_blocks, parse_record, path_at, read_tail
from reclaimd.model import is_within
from reclaimd.sources.session import Session
from reclaimd.text import expand_home

SEARCHED_BYTES = 8 * 2**20  # A scan searches so much of a transcript's end for the directories that it worked in.
_WORKING_DIRECTORY = re.compile(rb'"cwd":\s*"(?:[^"\\]++|\\.)*+"')
_MACOS_APPS = "~/Library/Application Support"
_FOLDERS: Mapping[str, Callable[[Environment], str | None]] = {
    "~": lambda env: env.home,
    "<config>": lambda env: env.config_home,
    "<data>": lambda env: env.data_home,
    "<cache>": lambda env: env.cache_home,
    "<apps>": lambda env: expand_home(_MACOS_APPS, env.home) if env.is_macos else env.config_home,
    "<var tmp>": lambda env: env.var_tmp,
    "<npm cache>": lambda env: _path_setting(f"{env.home}/.npmrc", "cache", env),
    "<uv cache>": lambda env: _path_setting(f"{env.config_home}/uv/uv.toml", "cache-dir", env),
}


def expand(locations: Iterable[str], env: Environment) -> Iterator[str]:
    """Yield the paths that the locations stand for. A name with `*` gives each directory that matches."""
    # The place that macOS has for an application is looked at on every system.
    forms = (
        form for each in locations for form in (each, each if env.is_macos else each.replace("<apps>", _MACOS_APPS))
    )
    for location in dict.fromkeys(forms):
        for choice in location.split(" | "):
            start, slash, rest = choice.partition("/")
            if base := env.path_variable(start[1:]) if start.startswith("$") else _FOLDERS[start](env):
                path = f"{base}{slash}{rest}"
                yield from _matching(base, rest) if "*" in rest else [path]
                break


def split_pattern(pattern: str, home: str) -> tuple[str, list[str]]:
    """Divide a glob into the directory before its first wildcard, and the names below. There is at least one name."""
    start, names = home if pattern[0] == "~" else "", [name for name in pattern.split("/")[1:] if name not in ("", ".")]
    if not names:
        start, _, name = start.rpartition("/")
        return start or "/", [glob.escape(name) or "*"]
    while len(names) > 1 and not glob.has_magic(names[0]):
        start += f"/{names.pop(0)}"
    return start or "/", [*names, "*"] if names[-1] == "**" else names


def variables_in(locations: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for location in locations for name in re.findall(r"\$(\w+)", location)))


def folder_name(project: str) -> str:
    """Return the name of a project's folder in Claude Code and Qwen Code.

    They replace each UTF-16 unit that is no ASCII letter or digit, so some characters make two dashes.
    """
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if match[0] > "\uffff" else "-", project)


def blocks_to_search(stream: IO[bytes], whole_since: float) -> Iterable[bytes]:
    """Return the parts of a transcript to search for directories. See `Reader.whole_since`."""
    whole = os.fstat(stream.fileno()).st_mtime >= whole_since
    return overlapping_blocks(stream) if whole else [read_tail(stream, SEARCHED_BYTES)]


def working_directories(block: bytes) -> set[str]:
    """Return each `cwd` in a part of a transcript, without parsing its records, which can be large."""
    paths = (path_at(parse_record(b"{%s}" % found), "cwd") for found in set(_WORKING_DIRECTORY.findall(block)))
    return set(filter(None, paths))


def entered_worktrees(project: str | None, records: Iterable[object]) -> Session:
    """Read Claude Code's or Qwen Code's records of the worktrees that it made for a session."""
    pairs = [(path_at(each, "originalCwd"), path_at(each, "worktreePath")) for each in records]
    origins = (origin for origin, worktree in pairs if project and worktree and is_within(project, worktree))
    return Session(directories=tuple(chain(*pairs)), came_from=next(origins, None))


def _path_setting(file: str, key: str, env: Environment) -> str | None:
    """Read `key = PATH` from an INI or TOML file."""
    setting = re.compile(rf"""\s*{key}\s*=\s*["']?((?:/|~/|\$\{{HOME\}}/)[^"'#;\0]*)""")
    with suppress(OSError):
        for match in filter(None, map(setting.match, read_lines(resolve(file)))):
            return expand_home(match[1].strip().replace("${HOME}", "~"), env.home)
    return None


def find(folder: str, patterns: Iterable[str], mounts: Container[str], *, lenient: bool = False) -> Iterator[str]:
    """Yield the matches of some globs. Raises OSError for an unreadable folder. `lenient` skips one under a wildcard.

    `glob` would follow every link in a folder, also one to a mount that does not answer.
    """
    resolve(folder, mounts)
    try:
        names = sorted(names_in(folder))
    except NotADirectoryError:
        return
    for first, _slash, rest in (pattern.partition("/") for pattern in patterns):
        for name in (name for name in fnmatch.filter(names, first) if name[0] != "." or first[0] == "."):
            try:
                yield from find(f"{folder}/{name}", [rest], mounts, lenient=lenient) if rest else [f"{folder}/{name}"]
            except OSError:
                if not (lenient and "*" in first):
                    raise


def _matching(base: str, rest: str) -> Iterator[str]:
    parent, mounts = base + f"/{rest}".partition("*")[0].rpartition("/")[0], read_mounts()
    resolve(parent, mounts)
    with suppress(OSError):
        for path in find(parent, [f"{base}/{rest}"[len(parent) + 1 :]], mounts, lenient=True):
            with suppress(OSError):
                yield from [path] if os.path.isdir(resolve(path, mounts)) else []
