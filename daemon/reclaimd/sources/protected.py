"""Refuses a pattern of `[[piles]]` that could match a place that must never be deleted."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from reclaimd.errors import InvalidSettings
from reclaimd.host.mounts import check_answering, read_mounts, resolve, resolve_or_keep
from reclaimd.model import folded, is_within
from reclaimd.settings import OwnPile
from reclaimd.sources import NAMES, OWN_PILES, source_named
from reclaimd.sources.base import Search
from reclaimd.sources.homes import HOMES
from reclaimd.sources.kit.locations import expand, split_pattern
from reclaimd.state.context import Context, default_config_file
from reclaimd.text import plain, shorten_home


def _each(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for name in names.split())


# These are refused whether or not they exist yet. Every root that a source finds is refused too.
_PLACES = {
    "credentials": (
        *_each("~", ".ssh .gnupg .aws .azure .kube .docker .password-store .pki Library/Keychains"),
        *_each("~/.cache/huggingface", "token stored_tokens"),
        *_each("<config>", "gh gcloud github-copilot op rclone sops"),
        "<data>/keyrings",
    ),
    "settings": (*_each("<config>", "git systemd"), *_each("~/Library", "Preferences LaunchAgents")),
    "a harness's store or settings": (
        *_each("~", ".claude .codex .gemini .copilot .qwen .pi .cline .aider .amplihack .agents .kiro/settings"),
        *_each("<config>", "opencode kilo goose amp crush zed"),
        *_each("<data>", "opencode kilo goose claude"),
        *_each("<apps>", "Claude orca"),
    ),
}
_ANY = "\0"  # In a place's path, it stands for any one name.
_SETTINGS_FILES = ("settings.json", "config.toml", "config.yaml")  # They stand for the files in a program's folder.


class _Place(NamedTuple):
    path: str
    what: str
    with_contents: bool = True  # Otherwise only the place itself, and the directories above it, are protected.


def checked_piles(context: Context) -> Sequence[OwnPile]:
    """Return the user's piles. Raises InvalidSettings if one of their patterns could match a protected place."""
    home, mounts, mistakes = context.env.home, read_mounts(), []
    places = list(_with_links(context, mounts)) if context.settings.piles else []
    for name, pattern in ((pile.name, each) for pile in context.settings.piles for each in pile.paths):
        start, segments = split_pattern(pattern, home)
        # Links are followed only up to the first wildcard.
        real = resolve_or_keep(start, mounts)
        for written in dict.fromkeys((start, real)):
            parts = [*filter(None, glob.escape(written).split("/")), *segments]
            if place := next((each for each in places if _could_match(parts, each)), None):
                way = "" if written == start else f" leads through a link to {shorten_home(real, home)}, and"
                where = shorten_home(place.path.partition(f"/{_ANY}")[0], home)
                mistake = f"{pattern!r}{way} could match {place.what} ({where}): name a narrower or another place"
                mistakes.append(plain(f"{context.config_file}: piles.paths of {name!r}: {mistake}"))
                break
    if mistakes:
        raise InvalidSettings(mistakes)
    return context.settings.piles


def _could_match(parts: Sequence[str], place: _Place) -> bool:
    """Say whether a pattern could match a place or a directory above it, or something in it. Letter case is ignored."""
    names = list(filter(None, place.path.split("/")))
    for part, name in zip(parts, names, strict=False):
        if part == "**":
            return name not in _SETTINGS_FILES or fnmatchcase(name, parts[-1])
        if not (name == _ANY or fnmatchcase(name, part) or fnmatchcase(folded(name), folded(part))):
            return False
    return place.with_contents or len(parts) <= len(names)


def _with_links(context: Context, mounts: frozenset[str]) -> Iterator[_Place]:
    """Yield each protected place, where it really lies, and where the links at its top lead, as to dotfiles."""
    for place in dict.fromkeys(_places(context)):
        top = place.path.partition(f"/{_ANY}")[0]
        real = resolve_or_keep(top, mounts)
        yield from (place, place._replace(path=real + place.path[len(top) :]))
        links = []
        with suppress(OSError):
            check_answering(real)
            with os.scandir(real) as entries:
                links = sorted(entry.path for entry in entries if entry.is_symlink())
        for destination in (resolve_or_keep(link, mounts) for link in links):
            yield place._replace(path=destination)


def _places(context: Context) -> Iterator[_Place]:
    env = context.env
    yield _Place(f"{env.home}/{_ANY}", "the home or its own entries", with_contents=False)
    settings = os.path.dirname(default_config_file(env))
    data = (context.data_directory, env.default_data_directory)
    for path in (context.state.directory, *data, settings, context.config_file):
        yield _Place(path, "reclaimd's own files")
    for what, locations in _PLACES.items():
        yield from (_Place(path, what) for path in expand(locations, env))
    for homes in HOMES.values():
        for path in expand(homes.locations, env):
            with suppress(OSError):
                if homes.is_at(resolve(path)):
                    yield _Place(path, "a harness's store or settings")
    yield from _stores(context)
    for folder, name in product(expand(["<config>", "<apps>"], env), _SETTINGS_FILES):
        yield _Place(f"{folder}/{_ANY}/{name}", "a program's settings", with_contents=False)
    yield from (_Place(path, "the system's settings") for path in filter(None, [env.system_path("/etc")]))


def _stores(context: Context) -> Iterator[_Place]:
    """Yield every source's roots, the usual and the configured, also of one that is not enabled."""
    env = context.env
    common = env.temp_dirs
    for name in (name for name in NAMES if name != OWN_PILES):
        source, settings = source_named(name), context.settings.harness(name)
        configured = (*settings.roots, *settings.more_roots)
        paths = [*configured, *expand(source.layout.locations, env)]
        for roots in () if source.per_project else {(), configured}:
            with suppress(OSError, ValueError):  # A scan reports it, and the usual places are listed above.
                paths += [root.path for root in source.locate(Search(env=env, configured=roots))]
        what = f"a pile that `--harness {name}` covers" if source.shared else f"the store of {source.label}"
        yield from (_Place(path, what) for path in paths if path not in common and not is_within(env.home, path))
