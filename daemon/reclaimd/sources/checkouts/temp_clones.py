"""Reports the clones of known repositories that lie directly in the temporary directory."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from reclaimd.host.git import Git, Repository, subsections
from reclaimd.host.gitfiles import open_checkout, repository_at
from reclaimd.host.reader import Reader
from reclaimd.model import Advice
from reclaimd.sources.base import is_own
from reclaimd.sources.checkouts.advice import size_without
from reclaimd.sources.checkouts.commits import local_remotes
from reclaimd.sources.checkouts.contents import read_contents
from reclaimd.sources.checkouts.crates import crates_in
from reclaimd.sources.checkouts.places import HARNESS, clones_in
from reclaimd.sources.checkouts.work import Inspector


def temp_clone_advice(
    temp: str, repositories: Iterable[str], places: Container[str], git: Git, reader: Reader
) -> Iterator[Advice]:
    """Yield advice on each clone. It has no command, since the user may have made the clone."""
    known: dict[str, str] = {}  # By each of its addresses.
    repositories = list(repositories)
    for path in (each for each in repositories if os.path.dirname(each) != temp):
        with suppress(OSError, ValueError):
            if (checkout := open_checkout(path)) and is_own(checkout.repository.common_dir, os.getuid()):
                known |= dict.fromkeys(_addresses(git, checkout.repository), path)
    for path in clones_in(temp, os.getuid()):
        with suppress(OSError, ValueError):
            if path in places or not (clone := open_checkout(path)):
                continue
            if original := next((known[each] for each in _addresses(git, clone.repository) if each in known), None):
                loss = (contents := read_contents(temp, path, reader)) and Inspector(git).loss(clone, contents)
                state = f"It may hold work: {loss.reason}." if loss else "Its files are committed and pushed."
                text = f"This clone of {original} is in the temporary directory. {state} Delete it when you are done."
                # A known project's Cargo targets are items.
                targets = {f"{crate}/target" for crate in crates_in(path) if path in repositories}
                yield Advice(HARNESS, path, size_without(temp, path, (places, targets), reader), text)


def _addresses(git: Git, repository: Repository) -> Iterator[str]:
    """Yield a repository's own directory and its remotes, each spelt in one way."""
    yield repository.common_dir
    for _name, path in local_remotes(git, repository):
        if path and (remote := repository_at(path)):
            yield remote.common_dir
    for _name, key, urls in subsections(git.config(repository), "remote"):
        for url in urls if key == "url" else ():
            if match := re.fullmatch(r"(?:\w+://)?(?:[^@/]+@)?([^:/.][^:/]*)(?::\d+/|:/?|/)(.+?)(?:\.git)?/?", url):
                yield f"{match[1]}/{match[2]}".lower()
