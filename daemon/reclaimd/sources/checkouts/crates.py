"""Where a checkout's Cargo projects are, and where they build."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular
from reclaimd.model import Verdict
from reclaimd.sources.base import doubt


def crates_in(top: str) -> Iterator[str]:
    """Yield the top of a checkout, and the crates one level down, where a repository's Rust part often is."""
    yield top
    with suppress(OSError), os.scandir(top) as entries:
        folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        yield from (folder for folder in folders if os.access(f"{folder}/Cargo.toml", os.F_OK))


def builds_elsewhere(crate: str, env: Environment) -> set[str]:
    """Return the other directories that a project builds in. Raise OSError or ValueError for unreadable settings."""
    places = [f"{crate}/target"]
    for folder in (f"{crate}/.cargo", env.path_variable("CARGO_HOME") or f"{env.home}/.cargo"):
        if not is_absent(path := f"{folder}/config.toml"):
            with open_regular(os.path.realpath(path)) as file:
                settings = tomllib.loads(file.read().decode("utf-8-sig"))
            with suppress(KeyError, TypeError):
                places.append(os.path.join(os.path.dirname(folder), settings["build"]["target-dir"]))
    places += filter(None, [env.path_variable("CARGO_TARGET_DIR")])
    return set(map(resolve_or_keep, places)) - {f"{crate}/target"}


def may_build_anywhere(crate: str) -> Verdict:
    reason = f"cannot tell whether {crate} builds in it: its .cargo/config.toml, or your own, cannot be read"
    return doubt(reason)._replace(failed_read=True)
