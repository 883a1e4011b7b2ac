"""Installs and removes the agent skill. A file that the user wrote or edited is left as it is."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.fingerprints import digest
from reclaimd.host.records import open_regular
from reclaimd.sources import NAMES, source_named
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.ownership import check_home
from reclaimd.text import shorten_home

_SKILL = "SKILL.md"
_DIGEST = ".reclaimd-digest"  # Of the skill as it was written, so that a later release can tell if it was edited.
_LONGEST_BYTES = 1024 * 1024


class Step(NamedTuple):
    text: str
    ok: bool = True


def skill_text() -> str:
    return Path(__file__).with_name(_SKILL).read_text(encoding="utf-8")


def install(env: Environment) -> list[Step]:
    return list(_in_each_folder(env, _install))


def remove(env: Environment) -> list[Step]:
    return list(_in_each_folder(env, _remove)) or [Step("The skill is not installed.")]


def _in_each_folder(env: Environment, change: Callable[[str], str | None]) -> Iterator[Step]:
    """Make the change wherever the skill is absent or is reclaimd's own. `change` returns the verb that reports it."""
    check_home(env)
    for folder in _folders(env):
        name = shorten_home(f"{folder}/{_SKILL}", env.home)
        try:
            if _is_the_users(folder):
                yield Step(f"Kept {name}, which you wrote, edited or linked.", ok=False)
            elif verb := change(folder):
                yield Step(f"{verb} {name}")
        except OSError as error:
            yield Step(f"Could not change {name}: {cause_of(error)}.", ok=False)


def _folders(env: Environment) -> list[str]:
    """List the folder that most harnesses read, and that of each installed harness which does not. Links count once."""
    homes = filter(None, (source_named(name).agent.skills_home(env) for name in NAMES))
    folders = [f"{home}/skills/reclaimd" for home in (f"{env.home}/.agents", *filter(os.path.isdir, homes))]
    by_place: dict[str, str] = {}
    for folder in sorted(folders, key=os.path.islink):
        by_place.setdefault(os.path.realpath(folder), folder)
    return list(by_place.values())


def _is_the_users(folder: str) -> bool:
    file = f"{folder}/{_SKILL}"
    if os.path.islink(folder) or os.path.islink(file):
        return True
    if not os.path.lexists(file):
        return False
    text = _read(file)
    return text != skill_text() and digest([text]) != _read(f"{folder}/{_DIGEST}")


def _read(path: str) -> str:
    with suppress(FileNotFoundError), open_regular(path) as file:
        return file.read(_LONGEST_BYTES).decode(errors="surrogateescape")
    return ""


def _install(folder: str) -> str:
    text, file = skill_text(), f"{folder}/{_SKILL}"
    os.makedirs(folder, exist_ok=True)
    if is_outdated := _read(file) != text:
        write_atomically(file, text)
    write_atomically(f"{folder}/{_DIGEST}", digest([text]))
    return "Wrote" if is_outdated else "Up to date:"


def _remove(folder: str) -> str | None:
    was_there = os.path.lexists(f"{folder}/{_SKILL}")
    for name in (_SKILL, _DIGEST):
        discard(f"{folder}/{name}")
    if not was_there:
        return None
    with suppress(OSError):  # The user may have put other files there.
        os.rmdir(folder)
    return "Removed"
