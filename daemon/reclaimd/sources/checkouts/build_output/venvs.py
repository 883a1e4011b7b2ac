"""Proves that a virtual environment contains only installed packages, unedited."""

import base64
import csv
import glob
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from reclaimd.host.gitfiles import read_lines
from reclaimd.host.records import dig, open_regular, parse_record, text_at
from reclaimd.host.walk import Entries
from reclaimd.model import is_within
from reclaimd.sources.checkouts.build_output.proof import (
    SLACK_NS,
    Proof,
    Store,
    Unproven,
    files_in,
    find_upwards,
    hash_of,
    read_text,
    why_source_is_unsafe,
)

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
_REQUIREMENTS = ("pylock*.toml", "*requirements*.txt", "requirements*.lock")
_SEEDS = frozenset({"pip", "setuptools", "wheel"})  # A new environment comes with these.
_MARKS = frozenset({"CACHEDIR.TAG", ".gitignore", ".lock", ".DS_Store"})
_INTERPRETER = re.compile(r"lib64|bin/(python|pypy|𝜋thon)[0-9.t]*")
_SCRIPT = re.compile(
    r"pyvenv\.cfg|bin/([Aa]ctivate(\.\w+|_this\.py)?|deactivate\.(bat|csh|nu)|pydoc\.bat)"
    r"|lib/[^/]+/site-packages/(_virtualenv\.(py|pth)|[^/]+\.virtualenv)"
)
_INCLUDE = re.compile(r"^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)
# A name and its exact version, in a requirements file, a lock file in TOML, or Pipfile.lock.
_PIN = re.compile(r"""\b(\w+)(?:(?:\[.*\])? *== *|"\nversion = "|": \{[^{}]*"version": "==)(\d[\w!+]*+)(?!\*)""")
# An index or a folder of wheels: an option in a requirements file, or a source in a lock file.
_INDEX = re.compile(
    r"""(?:^ *(?:-[fi]|--find-links|--(?:extra-)?index-url)[ =]*|\bregistry = |\b(?:url|index)(?: =|":) (?="file:))"""
    r"""(?:"([^"\n]+)"|'([^'\n]+)'|(\S+))|^(?:sdist =| +) \{ path = "([^"\n]+)""",
    re.MULTILINE,
)
# What tox and nox write around and in their environments. Tests may leave results in `log` and `tmp`.
_RUNNERS_FILE = re.compile(
    r"CACHEDIR\.TAG|\.gitignore|\.DS_Store|(\.tmp/package/\d+|\.pkg[^/]*/dist)/[^/]+\.(tar\.gz|whl)"
    r"|[^/]+/(\.tox-info\.json|file\.lock|log/\d+-[^/]+\.log)"
)
# People add their keys to `activate` later. `venv` writes all its scripts at once, but only after it has installed pip.
_CREATION_NS, _SCRIPTS_NS = 60 * 10**9, 2 * 10**9
# A script adds a key sooner than that. These are all that the `activate` of venv, virtualenv and uv exports.
_OWN_EXPORT = re.compile(
    r"^[ \t]*export ++(?!(?:(?:SCRIPT_|PKG_CONFIG_)?PATH|PS1|PYTHONHOME|T(?:CL|K)_LIBRARY|VIRTUAL_ENV\w*)\b)",
    re.MULTILINE,
)

_Recorded = tuple[str, str, os.stat_result]  # A file's hash and size, which may be empty, and the status of its RECORD.


def prove_venv(path: str, checkout: str) -> Proof:
    if not (lock := find_upwards(os.path.dirname(path), checkout, (*_LOCKS, *_REQUIREMENTS))):
        raise Unproven("there is no lock or requirements file to install it from")
    sources = [*map(_origin_of, _packages_in(path)), *_local_indexes(os.path.dirname(lock))]
    if reason := why_source_is_unsafe(path, sources, checkout):
        raise Unproven(reason)
    by_uv = any(line.startswith("uv =") for line in read_lines(f"{path}/pyvenv.cfg"))
    name = os.path.basename(lock)
    unlisted = ", ".join(_not_named_in(lock, _packages_in(path), checkout))
    return Proof(
        f"an install from {name}",
        _Records(path).edits,
        Store("uv's cache", "uv cache clean") if by_uv else None,
        unlisted and f"that file does not name {unlisted}",
    )


def prove_environments(path: str, checkout: str) -> Proof:
    """Prove the directory in which tox or nox keeps a virtual environment for each session."""
    records = {
        name: _Records(f"{path}/{name}") for name in os.listdir(path) if os.path.isfile(f"{path}/{name}/pyvenv.cfg")
    }
    origins = [_origin_of(package) for name in records for package in _packages_in(f"{path}/{name}")]
    origins += _local_indexes(os.path.dirname(path))
    # tox installs the project from an archive that it builds in here, and deletes afterwards.
    if reason := why_source_is_unsafe(path, (each for each in origins if f"{path}/" not in each), checkout):
        raise Unproven(reason)

    def edits(directory: str, entries: Entries) -> Iterator[str]:
        prefix = f"{directory}/"[len(path) + 1 :]
        others = [entry for entry in entries if not _RUNNERS_FILE.fullmatch(prefix + entry[0])]
        if (environment := prefix.partition("/")[0]) in records:
            return (f"in {environment}, {reason}" for reason in records[environment].edits(directory, others))
        return (f"{name} is not part of a virtual environment" for name, _status in files_in(path, directory, others))

    return Proof(f"`{os.path.basename(path).removeprefix('.')}`", edits)


def _packages_in(environment: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(environment)}/lib/*/site-packages/*.dist-info"))


def _origin_of(package: str, own: str = "/") -> str:
    """Return the address of a package that came from no index, unless it is editable and its source lies in `own`.

    An editable one has no files here to lose.
    """
    origin = parse_record(os.fsencode(read_text(f"{package}/direct_url.json")))
    url = unquote(text_at(origin, "url") or "")
    return "" if dig(origin, "dir_info", "editable") and is_within(url.removeprefix("file://"), own) else url


def _local_indexes(project: str) -> Iterator[str]:
    """Yield the local indexes that lock and requirements files name, and the files that uv.lock takes from them."""
    for name in sorted(name for each in (*_LOCKS, *_REQUIREMENTS) for name in glob.glob(each, root_dir=project)):
        index = ""
        for *spellings, file in _INDEX.findall(_with_included(f"{project}/{name}")):
            index = "".join(spellings) or index
            if index and not re.search(r"^(?!file:)\w+://|\$", index):
                folder = unquote(index.removeprefix("file:")) if index.startswith("file:") else index
                yield os.path.join(project, os.path.expanduser(folder), file)


def _with_included(lock: str) -> str:
    """Read a lock or requirements file, and those that it includes with `-r` or `-c`."""
    paths, texts = [lock], []
    for path in paths:
        texts.append(text := read_text(path))
        included = (os.path.realpath(os.path.join(os.path.dirname(path), name)) for name in _INCLUDE.findall(text))
        paths += [each for each in included if each not in paths]
    return "\n".join(texts)


def _not_named_in(lock: str, packages: list[str], checkout: str) -> Iterator[str]:
    """Yield the packages whose name, version or address the lock file lacks, as after an install by hand."""

    def normal(text: str) -> str:
        return re.sub("[-.]", "_", text.lower())

    # Poetry installs the project itself, but leaves it out of its lock file.
    project = read_text(f"{os.path.dirname(lock)}/pyproject.toml") if lock.endswith("/poetry.lock") else ""
    text = normal(unquote(f"{_with_included(lock)}\n{project}"))
    words, pins = set(re.findall(r"\w+", text)) | _SEEDS, defaultdict(set)
    for name, version in _PIN.findall(text):
        pins[name].add(re.sub("(_0)+$", "", version))
    for package in packages:
        title, origin = os.path.basename(package).removesuffix(".dist-info"), _origin_of(package, checkout)
        name, _, version = map(normal, title.partition("-"))
        source = origin.removeprefix("file://")
        spellings = (source, os.path.relpath(source, os.path.dirname(lock))) if source[:1] == "/" else (source,)
        if name not in words or (name in pins and re.sub("(_0)+$", "", version) not in pins[name]):
            yield title
        elif not any(normal(each) in text for each in spellings):
            yield f"this copy of {title}"


class _Records:
    """The files that the packages' RECORDs list."""

    def __init__(self, top: str) -> None:
        self._top = top
        ends = [os.lstat(path).st_mtime_ns + _SCRIPTS_NS for path in glob.glob(f"{glob.escape(top)}/bin/activate.*")]
        self._created_ns = min([os.lstat(f"{top}/pyvenv.cfg").st_mtime_ns + _CREATION_NS, *ends])
        # By path. Two packages may have installed the same file, and then it is the later one's.
        self._files: defaultdict[str, list[_Recorded]] = defaultdict(list)
        for package in _packages_in(top):
            site, record = os.path.dirname(package), f"{package}/RECORD"
            if not (lines := read_lines(record)):
                continue
            written = os.lstat(record)
            try:
                for name, digest, size in csv.reader(lines):
                    path = os.path.normpath(os.path.join(site, name)) if name[:1] in "./" else f"{site}/{name}"
                    self._files[path].append((digest, size, written))
            except (csv.Error, ValueError):
                raise Unproven(f"{os.path.relpath(record, top)} is damaged") from None

    def edits(self, directory: str, entries: Entries) -> Iterator[str]:
        """Yield each file that no package brought, or that differs from its record."""
        is_bytecode = directory.endswith("/__pycache__")
        for name, status in entries:
            path = f"{directory}/{name}"
            if stat.S_ISDIR(status.st_mode) or (is_bytecode and name.endswith(".pyc")):
                continue
            if known := self._files.get(path):
                if not any(_is_as_recorded(path, status, each) for each in known):
                    yield f"{path[len(self._top) + 1 :]} changed after the install"
            elif reason := self._why_foreign(path[len(self._top) + 1 :], status):
                yield reason

    def _why_foreign(self, name: str, status: os.stat_result) -> str | None:
        if name in _MARKS:
            return None
        if _INTERPRETER.fullmatch(name):
            if stat.S_ISLNK(status.st_mode):
                return None
            with open_regular(f"{self._top}/{name}") as file:  # `venv --copies` puts a program here.
                if file.read(2) == b"#!":
                    return f"{name} was replaced by a script"
        elif not _SCRIPT.fullmatch(name):
            return f"no package installed {name}"
        has_own_export = name == "bin/activate" and _OWN_EXPORT.search(read_text(f"{self._top}/{name}"))
        return f"{name} changed after the install" if has_own_export or status.st_mtime_ns > self._created_ns else None


def _is_as_recorded(path: str, status: os.stat_result, recorded: _Recorded) -> bool:
    """Compare a file with its line in a RECORD. It is hashed only if it was written, or moved in, after that."""
    digest, size, record = recorded
    if size and size != str(status.st_size):
        return False
    if not digest:
        return status.st_mtime_ns <= record.st_mtime_ns + SLACK_NS
    # An install elsewhere moves the ctime of a file that is linked to a cache.
    was_moved = status.st_nlink == 1 and status.st_ctime_ns > record.st_ctime_ns
    return (status.st_mtime_ns <= record.st_mtime_ns and not was_moved) or _has_digest(path, digest)


def _has_digest(path: str, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    if algorithm not in ("sha256", "sha384", "sha512") or os.path.islink(path):
        return False
    return base64.urlsafe_b64encode(hash_of(path, algorithm)).rstrip(b"=").decode() == expected
