"""Finds where one checkout uses the files of another, as when it links to the other's `node_modules`."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.launchers import destinations, launcher_links
from reclaimd.host.mounts import resolve
from reclaimd.model import Classification, Verdict, is_within


class Link(NamedTuple):
    checkout: str  # The one that it lies in.
    path: str
    destination: str
    verb: str = "links to"


def links_out_of(
    checkout: str, symlinks: Iterable[str], mounts: Container[str], *, walked: bool = True
) -> Iterator[Link]:
    """Yield the links that lead out of a checkout. One that is not `walked` may hold worktrees, so there all count."""
    for path in symlinks:
        with suppress(OSError):
            written = os.path.join(os.path.dirname(path), os.readlink(path))
            if not (walked and is_within(os.path.normpath(written), checkout)):
                yield from (Link(checkout, path, each) for each in destinations(path, mounts))


def links_near_top(checkout: str, folders: Iterable[str], mounts: Container[str]) -> Iterator[Link]:
    """Yield the links at the top of a checkout that is not walked, and directly in these folders of it."""
    for folder in {checkout, *(f"{checkout}/{each}" for each in folders if each)}:
        with suppress(OSError):
            if resolve(folder, mounts) == folder:
                with os.scandir(folder) as entries:
                    symlinks = [entry.path for entry in entries if entry.is_symlink()]
                yield from links_out_of(checkout, symlinks, mounts, walked=False)


def launchers(env: Environment, mounts: Container[str]) -> Iterator[Link]:
    """Yield the links among the user's own commands, which may lead to a program that a worktree built."""
    return (Link("", path, destination) for path, destination in launcher_links(env, mounts))


class IncomingLinks:
    """The links that lead into each of some checkouts from another."""

    def __init__(self, checkouts: Container[str], links: Iterable[Link]) -> None:
        self._into: defaultdict[str, list[Link]] = defaultdict(list)
        for link in links:
            for place in ancestors(link.destination):
                if place in checkouts and place != link.checkout:
                    self._into[place].append(link)

    def veto(self, checkout: str, path: str) -> Verdict | None:
        """Return a veto if another checkout links into `path`, or to a directory of this checkout that holds it."""
        for link in self._into.get(checkout, ()):
            if is_within(link.destination, path) or is_within(path, link.destination):
                return Verdict(Classification.PROTECTED, f"{link.path} {link.verb} {link.destination}")
        return None
