"""Finds the clones of known repositories in the temporary directories."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from reclaimd.host.aside import is_set_aside
from reclaimd.host.environment import Environment
from reclaimd.host.git import Git, Repository, subsections
from reclaimd.host.gitfiles import Checkout, readable_checkouts, repository_at
from reclaimd.host.mounts import read_mounts
from reclaimd.model import is_within
from reclaimd.sources.base import is_own, remote_address
from reclaimd.sources.checkouts.commits import local_remotes, plain_address

_MOST_BESIDE_A_CLONE = 20  # A folder with more entries was not made to contain a clone.


def own_directories(directory: str, uid: int) -> list[str]:
    """List the user's own directories in one that users share, without links and mounts."""
    return _own_directories(directory, uid, read_mounts())


def _own_directories(directory: str, uid: int, mounts: frozenset[str], most: int | None = None) -> list[str]:
    with suppress(OSError), os.scandir(directory) as listing:
        entries = list(islice(listing, most))
        folders = [entry.path for entry in entries if entry.path not in mounts and entry.is_dir(follow_symlinks=False)]
        if len(entries) != most:
            return sorted(folder for folder in folders if is_own(folder, uid) and not is_set_aside(folder))
    return []


def clones_in(temp: str, env: Environment) -> Iterator[str]:
    """Yield the user's clones in a temporary directory, and one level down, where `mktemp -d` puts them."""
    mounts, contains_home = read_mounts(), is_within(env.home, temp)
    for folder in _own_directories(temp, env.uid, mounts):
        is_checkout = os.path.lexists(f"{folder}/.git")
        for path in [folder] if is_checkout else _own_directories(folder, env.uid, mounts, _MOST_BESIDE_A_CLONE):
            # The home is not temporary, wherever it lies.
            is_home = contains_home and (is_within(path, env.home) or is_within(env.home, path))
            if not is_home and os.path.isdir(f"{path}/.git"):
                yield path


def originals_of(clones: Sequence[str], repositories: Sequence[str], git: Git) -> dict[str, str]:
    """Map each clone of one of these repositories to that repository's main checkout. Earlier ones are preferred."""
    known = [each for each in readable_checkouts(repositories) if is_own(each.repository.common_dir, os.getuid())]
    by_address = {each.repository.common_dir: each.repository.main_checkout for each in known}
    for checkout in known:
        for address in remote_addresses(git, checkout.repository):
            by_address.setdefault(address, checkout.repository.main_checkout)
    return {
        clone.path: original
        for clone in readable_checkouts(clones)
        if (original := next(filter(None, map(by_address.get, remote_addresses(git, clone.repository))), None))
    }


def origin_note(git: Git, clone: Checkout, original: str) -> str:
    """Say where a clone came from. That is often not the known checkout, but a server that both use."""
    remotes = subsections(git.config(clone.repository), "remote")
    urls = {name: remote_address(values[0]) for name, key, values in remotes if key == "url"}
    url = urls.pop("origin", None)
    others = "".join(f"; its remote {name} is {each}" for name, each in urls.items())  # A branch may be only there.
    if not url or url.rstrip("/").removesuffix("/.git") == original:
        return f"a clone of {original}{others}"
    return f"a clone of {url}, the same project as {original}{others}"


def remote_addresses(git: Git, repository: Repository) -> Iterator[str]:
    """Yield the addresses of a repository's remotes, each spelt in one way, as far as they can be read."""
    with suppress(OSError, ValueError):
        for _name, key, urls in subsections(git.config(repository), "remote"):
            if key == "url":
                yield from filter(None, map(plain_address, urls))
        for _name, path in local_remotes(git, repository):
            if remote := repository_at(path):
                yield remote.common_dir
