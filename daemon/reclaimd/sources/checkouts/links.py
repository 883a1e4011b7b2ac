"""Finds where one checkout uses the files of another, as when it links to the other's `node_modules`."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.gitfiles import ancestors
from reclaimd.host.guarded import avoided_folder
from reclaimd.host.launchers import destinations, editable_sources, linked_packages
from reclaimd.host.mounts import resolve
from reclaimd.model import Classification, Verdict, is_within

_ENVIRONMENTS = (".venv", "venv", "env", ".env")  # The usual names of virtual environments.


class Link(NamedTuple):
    path: str
    destination: str
    checkout: str = ""  # The one that it lies in. One of the user's own commands lies in none.
    verb: str = "links to"

    def veto(self) -> Verdict:
        return Verdict(Classification.PROTECTED, f"{self.path} {self.verb} {self.destination}")


def links_at(checkout: str, symlinks: Iterable[str], mounts: Container[str]) -> Iterator[Link]:
    """Yield each step of the chains that start at these symbolic links."""
    for path in symlinks:
        with suppress(OSError):
            yield from (Link(path, each, checkout) for each in destinations(path, mounts))


def links_near_top(checkout: str, folders: Iterable[str], mounts: Container[str]) -> Iterator[Link]:
    """Yield the links at the top of a checkout that is not walked, and directly in these folders of it.

    Links that stay inside the checkout count too, since a main checkout may contain worktrees.
    """
    for folder in {checkout, *(f"{checkout}/{each}" for each in folders if each)}:
        with suppress(OSError):
            if resolve(folder, mounts) == folder:
                with os.scandir(folder) as entries:
                    symlinks = [entry.path for entry in entries if entry.is_symlink()]
                yield from links_at(checkout, symlinks, mounts)


def installed_links(checkout: str, mounts: Container[str]) -> Iterator[Link]:
    """Yield the packages that a checkout has installed by link, as with `npm install PATH` or `pip install -e`."""
    folders = _folders_in(checkout, mounts)
    for folder in (checkout, *(each for each in folders if os.path.lexists(f"{each}/node_modules"))):
        yield from (Link(*each, checkout) for each in linked_packages(f"{folder}/node_modules", mounts))
    found = [each for each in folders if os.path.lexists(f"{each}/pyvenv.cfg")]
    found += filter(os.path.lexists, (f"{each}/{name}" for each in folders for name in _ENVIRONMENTS))
    for environment in dict.fromkeys((*(f"{checkout}/{name}" for name in _ENVIRONMENTS), *found)):
        for source in editable_sources(f"{environment}/bin", mounts):
            yield Link(environment, source, checkout, "has an editable install of")


def _folders_in(checkout: str, mounts: Container[str]) -> list[str]:
    """List the folders at the top of a git checkout that can be entered without hanging on a mount or a prompt."""
    with suppress(OSError), os.scandir(top := resolve(checkout, mounts)) as entries:
        folders = [each.path for each in entries if each.path not in mounts and each.is_dir(follow_symlinks=False)]
        return sorted(each for each in folders if not avoided_folder(each)) if os.path.lexists(f"{top}/.git") else []
    return []


class IncomingLinks:
    """The links that lead into each of some checkouts from another."""

    def __init__(self, checkouts: Container[str], links: Iterable[Link]) -> None:
        self._into: defaultdict[str, list[Link]] = defaultdict(list)
        for link in links:
            for place in ancestors(link.destination):
                if place in checkouts and place != link.checkout:
                    self._into[place].append(link)

    def veto(self, checkout: str, path: str) -> Verdict | None:
        """Return a veto if another checkout links into `path`, or to a directory of this checkout above it."""
        for link in self._into.get(checkout, ()):
            if is_within(link.destination, path) or is_within(path, link.destination):
                return link.veto()
        return None
