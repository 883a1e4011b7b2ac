"""Locations: where a harness keeps something, written as text.

A location starts with `~`, a `$VARIABLE`, or one of the folders below. Of several that are joined by ` | `, the first
whose variable is set counts: `$VIBE_HOME | ~/.vibe`.
"""

import glob
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve

_FOLDERS: Mapping[str, Callable[[Environment], str]] = {
    "~": lambda env: env.home,
    "<config>": lambda env: env.config_home,
    "<data>": lambda env: env.data_home,
    "<cache>": lambda env: env.cache_home,
    "<apps>": lambda env: f"{env.home}/Library/Application Support" if env.is_macos else env.config_home,
}


def expand(locations: Iterable[str], env: Environment) -> Iterator[str]:
    """Yield the paths that the locations stand for. A last name with `*` gives each directory that matches."""
    for location in locations:
        for choice in location.split(" | "):
            start, slash, rest = choice.partition("/")
            if base := env.path_variable(start[1:]) if start.startswith("$") else _FOLDERS[start](env):
                path = f"{base}{slash}{rest}"
                yield from _matching(path) if "*" in rest else [path]
                break


def variables_in(locations: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for location in locations for name in re.findall(r"\$(\w+)", location)))


def folder_name(project: str) -> str:
    """Return the name of a project's folder in Claude Code and Qwen Code.

    They replace each UTF-16 unit that is no ASCII letter or digit, so some characters make two dashes.
    """
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if match[0] > "\uffff" else "-", project)


def _matching(path: str) -> list[str]:
    parent, _, pattern = path.rpartition("/")
    return [f"{parent}/{name.rstrip('/')}" for name in sorted(glob.glob(f"{pattern}/", root_dir=resolve(parent)))]
