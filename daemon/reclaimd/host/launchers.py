"""The links among the user's own commands. Whatever one of them leads to is in use."""

import glob
import os
from collections.abc import Container, Iterator
from contextlib import suppress
from urllib.parse import unquote

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve, resolve_or_keep
from reclaimd.host.records import dig, read_document, text_at
from reclaimd.model import is_within

_IN_HOME = (".local/bin", "bin", ".bin", ".cargo/bin", ".bun/bin", "go/bin")
_SHARED = "/usr/local/bin"
_MOST_LINKS = 40


def launcher_links(env: Environment, mounts: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield each link in the usual folders of commands and the user's own on PATH, with where it leads.

    Each such folder is yielded too, since it may itself lie in an item or lead into one. So is the source of each
    editable Python package that is installed beside a command.
    """
    own = (env.home, env.path_variable("HOME") or env.home, _SHARED)  # HOME may lead through a link.
    on_path = (each for each in env.variables.get("PATH", "").split(":") if any(is_within(each, top) for top in own))
    commands: dict[str, str] = {}  # By the folder that it lies in, or leads into.
    for folder in dict.fromkeys([*(f"{env.home}/{name}" for name in _IN_HOME), *on_path]):
        links = []
        with suppress(OSError), os.scandir(real := resolve(folder, mounts)) as entries:
            yield folder, real
            commands.setdefault(real, folder)
            links = sorted(entry.path for entry in entries if entry.is_symlink())
        for link in links:
            with suppress(OSError):
                for place in destinations(link, mounts):
                    yield link, place
                    commands.setdefault(os.path.dirname(place), link)
    for folder, command in commands.items():
        yield from ((command, source) for source in _editable_sources(folder, mounts))


def _editable_sources(folder: str, mounts: Container[str]) -> Iterator[str]:
    with suppress(OSError):
        library = glob.escape(resolve(f"{folder}/../lib", mounts))
        for path in glob.glob(f"{library}/python*/site-packages/*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError):
                if dig(origin := read_document(path), "dir_info", "editable") and (url := text_at(origin, "url")):
                    yield resolve_or_keep(unquote(url.removeprefix("file://")), mounts)


def destinations(link: str, mounts: Container[str]) -> Iterator[str]:
    """Yield each step of a chain of links. A link to an environment's `python` ends at the system's, but needs both."""
    for _step in range(_MOST_LINKS):
        written = os.path.join(os.path.dirname(link), os.readlink(link)).rstrip("/")
        link = os.path.normpath(f"{resolve(os.path.dirname(written), mounts).rstrip('/')}/{os.path.basename(written)}")
        yield link
        if resolve(link, mounts) == link:
            return
