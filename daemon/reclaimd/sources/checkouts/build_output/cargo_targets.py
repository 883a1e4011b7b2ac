"""Proves that a `target` directory contains only what Cargo made."""

import filecmp
import os
import re
from collections.abc import Iterator

from reclaimd.host.gitfiles import read_lines
from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.proof import (
    CACHE_TAG,
    SLACK_NS,
    Proof,
    Unproven,
    files_in,
    has_cache_tag,
    written_at,
)

_LOCKS = (".cargo-lock", ".cargo-build-lock", ".cargo-artifact-lock")
_LIBRARY = r"\.(?:d|rlib|rmeta|so|a|dylib|dwp|wasm|exe|dll|pdb|lib|exp)"
_COMPILED = (
    rf"[\w-]+-[0-9a-f]{{16}}(?:\.(?:s|ll|bc|mir|long-type-\d+\.txt)|(?:{_LIBRARY})*)"
    r"|[\w.-]+\.(?:o|dwo)|[\w-]+\.dSYM/Contents/.+|(?:rmeta|rustc)\w{6}/[\w.-]+"
)
_FINGERPRINT = r"invoked\.timestamp|(?:dep|output|lib|bin|test|bench|example|doc|run|build)-[\w-]+(?:\.json)?"
_SCRIPT_RUN = r"invoked\.timestamp|output|root-output|stdout|stderr"

# By their paths from the top of a target. Tests may write anything into `tmp`, so it must be empty.
_IN_TARGET = re.compile(
    r"CACHEDIR\.TAG|\.rustc_info\.json|\.rustdoc_fingerprint\.json|\.future-incompat-report\.json"
    r"|cargo-timings/cargo-timing[\w.-]*\.html|flycheck\d+/std(?:out|err)|package/(?:tmp-crate/)?[\w.+-]+\.crate"
    r"|(?P<package>package/[\w.+-]+)/.+"
    r"|(?P<doc>doc)/(?:\.lock|(?:help|settings)\.html|[\w-]+\.js|static\.files/[\w.-]+|[^/]+/.+\.(?:html|js))"
)
# By their paths from the top of a profile, such as `debug`. The last two lines are for Cargo's newer layout.
_IN_PROFILE = re.compile(
    rf"\.cargo(?:-build|-artifact)?-lock|(?:deps|examples)/(?:{_COMPILED})|\.fingerprint/[\w-]+/(?:{_FINGERPRINT})"
    rf"|deps/(?P<crate>[\w-]+)(?:{_LIBRARY})+|incremental/[\w-]+/s-[\w-]+(?:\.lock|/[\w.-]+\.(?:bin|o|dwo|bc|rmeta))"
    rf"|build/[\w-]+/(?:{_SCRIPT_RUN}|build-script-[\w-]+|{_COMPILED})|(?P<script>build/[\w-]+)/out/.+"
    rf"|build/[\w-]+/[0-9a-f]+/(?:\.lock|fingerprint/(?:{_FINGERPRINT})|run/(?:{_SCRIPT_RUN}))"
    r"|(?P<unit>build/[\w-]+/[0-9a-f]+)/out/.+"
)
# Files in these named groups may have any name. So they must not be newer than this, which Cargo writes after them.
_ENDS = {
    "package": "{}.crate",
    "doc": "{}/crates.js",
    "script": "{}/output",
    "unit": "{}/fingerprint",
}
_RUSTDOC_FOLDERS = ("src", "static.files", "search.index", "search.desc", "trait.impl", "type.impl", "implementors")
_BY_PRODUCTS = (".d", ".dSYM", ".dwp", ".pdb")
_COPY = re.compile(rf"(?P<folder>examples/)?(?P<stem>[\w-]+)(?P<suffix>{_LIBRARY}|\.dSYM(?:/Contents/.+)?)?")


def prove_target(path: str, _checkout: str) -> Proof:
    if not has_cargo_tag(path):
        raise Unproven("it has no CACHEDIR.TAG from Cargo, so it may contain files that Cargo did not make")
    return Proof("`cargo build`", _Target(path).edits)


def has_cargo_tag(directory: str) -> bool:
    """Say whether a directory has Cargo's CACHEDIR.TAG, which Cargo writes only into a directory that it made."""
    return has_cache_tag(directory, saying="created by cargo")


def cargo_locks(directory: str) -> Iterator[str]:
    """Yield a target's lock files. Cargo holds one with flock while it builds."""
    for path in filter(_is_directory, (f"{directory}/{name}" for name in sorted(os.listdir(directory)))):
        if locks := list(filter(os.path.isfile, (f"{path}/{lock}" for lock in _LOCKS))):
            yield from locks
        elif has_cargo_tag(path):
            yield from cargo_locks(path)


class _Target:
    def __init__(self, top: str) -> None:
        self._top = top
        # By directory: the target or profile that it lies in, and what that may hold.
        self._within = {os.path.dirname(top): (top, _IN_TARGET)}
        self._compiled: dict[tuple[str, bool], set[str]] = {}
        self._documented: dict[str, set[str]] = {}

    def edits(self, directory: str, entries: Entries) -> Iterator[str]:
        base, pattern = self._within[directory] = self._place_of(directory, {name for name, _status in entries})
        for name, status in files_in(base, directory, entries):
            if (match := pattern.fullmatch(name)) and match.lastgroup == "crate":  # It has no hash, as a cdylib.
                crates = (match["crate"], match["crate"].removeprefix("lib"))
                is_cargos = any(os.path.isfile(f"{directory}/{crate}.d") for crate in crates)
            elif match:
                is_cargos = not match.lastgroup or _precedes_end(base, match, status)
                is_cargos = is_cargos and (match.lastgroup != "doc" or self._is_rustdocs(base, name))
            else:
                is_cargos = pattern is _IN_PROFILE and self._is_copy(base, name, status)
            if not is_cargos:
                yield f"Cargo did not make {f'{base}/{name}'[len(self._top) + 1 :]}"

    def _place_of(self, directory: str, names: set[str]) -> tuple[str, re.Pattern[str]]:
        """Tell a profile by its entries. A cross build, or an editor's, makes a target within the target."""
        above = self._within[os.path.dirname(directory)]
        if above[1] is _IN_TARGET and directory != self._top:
            if not names.isdisjoint((".fingerprint", *_LOCKS)):
                return directory, _IN_PROFILE
            if CACHE_TAG in names and has_cargo_tag(directory):
                return directory, _IN_TARGET
        return above

    def _is_rustdocs(self, target: str, name: str) -> bool:
        """Say whether a page lies in one of rustdoc's own folders, or in that of a crate which it lists."""
        if target not in self._documented:
            listed = re.findall(r'"(\w+)"', "".join(read_lines(f"{target}/doc/crates.js")))
            self._documented[target] = {*listed, *_RUSTDOC_FOLDERS}
        _doc, folder, *below = name.split("/")
        return not below or folder in self._documented[target]

    def _is_copy(self, profile: str, name: str, status: os.stat_result) -> bool:
        """Say whether a file is Cargo's copy, under its plain name, of something that it compiled."""
        if not (match := _COPY.fullmatch(name)):
            return False
        if (key := (profile, bool(match["folder"]))) not in self._compiled:
            self._compiled[key] = set(_compiled_paths(profile, examples=key[1]))
        stem, suffix = match["stem"].replace("-", "_"), match["suffix"] or ""
        originals = [each for each in self._compiled[key] if re.split("[-.]", os.path.basename(each))[0] == stem]
        if suffix.partition("/")[0] in _BY_PRODUCTS:
            return bool(originals)
        # A program may keep `config` or `log` beside itself, and a library or a test may have that name too.
        alike = {each: os.lstat(each) for each in originals if os.path.splitext(each)[1] == suffix}
        # `cargo test` compiles a library again, and leaves the earlier build's copies. Its rlib dates that build.
        built_at = written_at(f"{profile}/{name.removesuffix(suffix)}.rlib") if suffix else None
        is_of_that_build = built_at is not None and abs(built_at - status.st_mtime_ns) <= SLACK_NS
        if is_of_that_build and any(each.st_mtime_ns > status.st_mtime_ns for each in alike.values()):
            return True
        # filecmp reads the files only if their times differ.
        return any(filecmp.cmp(each, f"{profile}/{name}") for each in alike if alike[each].st_size == status.st_size)


def _precedes_end(base: str, match: re.Match[str], status: os.stat_result) -> bool:
    end = written_at(f"{base}/" + _ENDS[match.lastgroup or ""].format(match[match.lastgroup or ""]))
    return end is not None and status.st_mtime_ns <= end + SLACK_NS


def _compiled_paths(profile: str, *, examples: bool) -> Iterator[str]:
    """Yield the paths of rustc's output, whose names have underscores and may have a hash."""
    if examples:
        yield from (path for path in _paths_in(f"{profile}/examples") if re.search("-[0-9a-f]{16}[^/]*$", path))
    else:
        yield from _paths_in(f"{profile}/deps")
    for package in _paths_in(f"{profile}/build"):
        for unit in _paths_in(package):
            # Beside run/, out/ holds what a build script wrote, under any name.
            if _is_directory(f"{unit}/fingerprint") and not _is_directory(f"{unit}/run"):
                yield from _paths_in(f"{unit}/out")


def _paths_in(path: str) -> list[str]:
    return [f"{path}/{name}" for name in os.listdir(path)] if _is_directory(path) else []


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
