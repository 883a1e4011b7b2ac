"""The links among the user's own commands. Whatever one of them leads to is in use."""

import glob
import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import read_lines
from reclaimd.host.mounts import check_answering, resolve, resolve_or_keep
from reclaimd.host.records import dig, open_regular, read_document, text_at
from reclaimd.model import is_within
from reclaimd.text import expand_home

_IN_HOME = (".local/bin", "bin", ".bin", ".cargo/bin", ".bun/bin", "go/bin")
_SHARED = ("/usr/local", "/opt/homebrew", "/home/linuxbrew/.linuxbrew")  # Users install their own commands there too.
# Version managers give each release of Node its own global packages. The service's PATH may have another release.
_NODE_RELEASES = (
    *(".nvm/versions/node/*", ".config/nvm/versions/node/*", ".volta/tools/image/node/*", ".asdf/installs/nodejs/*"),
    *(".local/share/mise/installs/node/*", ".local/share/fnm/node-versions/*/installation"),
    "Library/Application Support/fnm/node-versions/*/installation",
)
_MOST_LINKS, _SCRIPT_BYTES = 40, 16 * 1024
_HOME = re.compile(r"""(?<![\w/])~(?=/)|"\$\{?HOME\}?"(?=/)|\$HOME\b|\$\{HOME\}|/(?:home|Users)/\$\{?USER\b\}?""")
_FULL_PATH = re.compile("/[^\0]*")
_COMMENT = re.compile(r"\n\s*#(?! cmd-shim-target=).*|\0")  # pnpm names a command's target only in such a line.
# What is quoted may be one path with spaces, or a whole command line.
_PATHS_IN_SCRIPT = re.compile(r"""(?<=["'])/[^"'\n:$]+"""), re.compile(r"""(?<![\w./}])/[^\s"':;$()<>|&}]+""")
# As in `~/My\ Projects/run` or `~/"My Projects"/run`. Matches overlap, since a quote may be a closing one.
_PARTLY_QUOTED = re.compile(r"""(?<![\w./}"'])(?=["']?/)(?=((?:[^\s"':;$()<>|&}\\]|\\.|"[^"\n$]*"|'[^'\n]*')+))""")


def own_folders_on_path(env: Environment) -> tuple[str, ...]:
    homes = (env.home, env.path_variable("HOME") or env.home)  # HOME may lead through a link.
    on_path = (expand_home(each, env.home) for each in env.variables.get("PATH", "").split(":"))  # As bash does.
    return tuple(each for each in on_path if any(is_within(each, home) for home in homes))


def launcher_links(env: Environment, mounts: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield each link in the usual folders of commands and the user's own on PATH, with where it leads.

    A small script counts as a link to each path that it names. Each such folder is yielded too, since it may itself
    lie in an item or lead into one. So is the source of each editable Python package that is beside a command, and
    each package that `npm link` has made global.
    """
    on_path = [each for each in env.variables.get("PATH", "").split(":") if each.startswith("/")]
    own = [f"{env.home}/{name}" for name in _IN_HOME]
    own += own_folders_on_path(env)
    own += filter(None, (env.system_path(f"{top}/bin") for top in _SHARED))
    prefixes = [os.path.dirname(folder.rstrip("/")) for folder in (*own, *on_path)]
    for above, _star, below in (each.partition("/*") for each in _NODE_RELEASES):
        with suppress(OSError):
            top = resolve(f"{env.home}/{above}", mounts)
            prefixes += [f"{top}/{name}{below}" for name in os.listdir(top)]
    for prefix in dict.fromkeys(prefixes):
        yield from linked_packages(f"{prefix}/lib/node_modules", mounts)
    commands: dict[str, str] = {}  # By the folder that it lies in, or leads into.
    for folder in dict.fromkeys(own):
        links, files = list[str](), list[str]()
        with suppress(OSError), os.scandir(real := resolve(folder, mounts)) as entries:
            yield folder, real
            commands.setdefault(real, folder)
            for entry in sorted(entries, key=lambda entry: entry.name):
                (links if entry.is_symlink() else files).append(entry.path)
        scripts = {each: each for each in files} | {each: resolve_or_keep(each, mounts) for each in links}
        named = ((command, path) for command, script in scripts.items() for path in _named_by_script(script, env.home))
        found = [(command, place) for command, path in named for place in places_on_the_way(path, mounts)]
        for link in links:
            with suppress(OSError):
                found += ((link, place) for place in destinations(link, mounts))
        yield from found
        for command, place in found:
            for beside in {os.path.dirname(place), *command_folders([place])}:
                commands.setdefault(beside, command)
    for folder, command in commands.items():
        yield from ((command, source) for source in editable_sources(folder, mounts))


def _named_by_script(path: str, home: str) -> set[str]:
    with suppress(OSError):
        check_answering(path)
        if (status := os.lstat(path)).st_size <= _SCRIPT_BYTES:
            with open_regular(path) as file:
                text = os.fsdecode(file.read())
            if text.startswith("#!") or (status.st_mode & 0o111 and "\0" not in text):  # A shell runs that too.
                text = _HOME.sub(lambda _: home, _COMMENT.sub(" ", text))
                found = [each for pattern in _PATHS_IN_SCRIPT for each in pattern.findall(text)]
                found += (re.sub(r"""["'\\]""", "", each) for each in _PARTLY_QUOTED.findall(text))
                return set(map(os.path.normpath, found))
    return set()


def command_folders(paths: Iterable[str]) -> set[str]:
    """Return each `bin` folder that is one of these paths, or has one directly in it. It may be an environment's."""
    return {folder for path in paths for folder in (path, os.path.dirname(path)) if folder.endswith("/bin")}


def editable_sources(folder: str, mounts: Container[str]) -> Iterator[str]:
    """Yield the sources of the editable packages in the Python environment whose commands are in this folder."""
    with suppress(OSError):
        library = glob.escape(resolve(f"{folder}/../lib", mounts))
        for path in glob.glob(f"{library}/python*/*-packages/*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError):
                if dig(origin := read_document(path), "dir_info", "editable") and (url := text_at(origin, "url")):
                    yield resolve_or_keep(unquote(url.removeprefix("file://")), mounts)
        for path in glob.glob(f"{library}/python*/*-packages/*.pth"):  # Older releases of pip record it only there.
            with suppress(OSError):
                yield from (resolve_or_keep(line, mounts) for line in read_lines(path) if _FULL_PATH.fullmatch(line))


def linked_packages(node_modules: str, mounts: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield each package that is a link out of a `node_modules`, with each step of where it leads."""
    with suppress(OSError):
        packages = resolve(node_modules, mounts)
        for folder in (packages, *glob.glob(f"{glob.escape(packages)}/@*/")):
            with os.scandir(folder) as entries:
                links = [each.path for each in entries if each.is_symlink() and leads_out(each.path, packages)]
            for link in links:
                with suppress(OSError):
                    yield from ((link, place) for place in destinations(link, mounts))


def leads_out(symlink: str, top: str) -> bool:
    """Say whether a link, as it is written, names a path outside a directory."""
    with suppress(OSError):
        return not is_within(os.path.normpath(os.path.join(os.path.dirname(symlink), os.readlink(symlink))), top)
    return False


def places_on_the_way(path: str, mounts: Container[str]) -> set[str]:
    """Return a path, where it leads, and each link between. `.venv/bin/python` leads out of its environment."""
    places = {os.path.normpath(path), resolve_or_keep(path, mounts)}
    with suppress(OSError):  # Most are no links.
        resolve(path, mounts)
        places.add(os.path.normpath(os.path.join(resolve(os.path.dirname(path), mounts), os.path.basename(path))))
        places.update(destinations(path, mounts))
    return places


def destinations(link: str, mounts: Container[str]) -> Iterator[str]:
    """Yield each step of a chain of links. A link to an environment's `python` ends at the system's, but needs both."""
    for _step in range(_MOST_LINKS):
        written = os.path.join(os.path.dirname(link), os.readlink(link)).rstrip("/")
        link = os.path.normpath(f"{resolve(os.path.dirname(written), mounts).rstrip('/')}/{os.path.basename(written)}")
        yield link
        if resolve(link, mounts) == link:
            return
