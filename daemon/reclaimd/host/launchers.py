"""The links among the user's own commands. Whatever one of them leads to is in use."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.model import is_within

_IN_HOME = (".local/bin", "bin", ".bin", ".cargo/bin", ".bun/bin", "go/bin")
_SHARED = "/usr/local/bin"
_MOST_LINKS = 40


def launcher_links(env: Environment, mounts: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield each link in the usual folders of commands and the user's own on PATH, with where it leads.

    Each such folder is yielded too, since it may itself lie in an item or lead into one.
    """
    own = (env.home, env.path_variable("HOME") or env.home, _SHARED)  # HOME may lead through a link.
    on_path = (each for each in env.variables.get("PATH", "").split(":") if any(is_within(each, top) for top in own))
    for folder in dict.fromkeys([*(f"{env.home}/{name}" for name in _IN_HOME), *on_path]):
        links = []
        with suppress(OSError), os.scandir(real := resolve(folder, mounts)) as entries:
            yield folder, real
            links = sorted(entry.path for entry in entries if entry.is_symlink())
        for link in links:
            with suppress(OSError):
                yield from ((link, place) for place in destinations(link, mounts))


def destinations(link: str, mounts: Container[str]) -> Iterator[str]:
    """Yield each step of a chain of links. A link to an environment's `python` ends at the system's, but needs both."""
    for _step in range(_MOST_LINKS):
        written = os.path.join(os.path.dirname(link), os.readlink(link)).rstrip("/")
        link = os.path.normpath(f"{resolve(os.path.dirname(written), mounts).rstrip('/')}/{os.path.basename(written)}")
        yield link
        if resolve(link, mounts) == link:
            return
