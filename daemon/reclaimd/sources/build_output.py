"""What a build leaves behind and can make again. `build/` and `dist/` are not here: people keep things in them."""

import os
from collections.abc import Iterator

from reclaimd.host.gitfiles import read_lines

_DIRECTORIES = frozenset(
    {
        *("node_modules", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"),
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"),
    }
)
_TAG = "CACHEDIR.TAG"
_VENV_ENTRIES = frozenset({"bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore", ".lock", _TAG})
_TAG_SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55"
_TARGET_FILES = (_TAG, ".rustc_info.json", ".rustdoc_fingerprint.json", ".future-incompat-report.json", ".DS_Store")
_TARGET_DIRECTORIES = ("doc", "package", "tmp", "cargo-timings", "flycheck0")
_PROFILE_DIRECTORIES = (".fingerprint", "build", "deps", "examples", "incremental")
_LOCKS = (".cargo-lock", ".cargo-build-lock", ".cargo-artifact-lock")
_ARTIFACT_SUFFIXES = ("", ".d", ".rlib", ".rmeta", ".so", ".a", ".dylib", ".dSYM", ".dwp", ".wasm", ".exe", ".dll")


def is_build_output(path: str) -> bool:
    """Whether an ignored path may go with a clean clone. To go alone it needs a proof: see worktrees/provers.py."""
    name = os.path.basename(path)
    if not _is_directory(path):
        return is_litter(path)
    if name in (".venv", "venv"):
        return os.path.isfile(f"{path}/pyvenv.cfg") and set(os.listdir(path)) <= _VENV_ENTRIES
    return name in _DIRECTORIES or (has_cargo_tag(path) and not any(foreign_to_cargo(path)))


def is_litter(path: str) -> bool:
    """Whether it is a single file that a tool drops, and that nobody misses."""
    return path.endswith(("/.DS_Store", ".pyc")) and not _is_directory(path)


def has_cache_tag(directory: str) -> bool:
    return read_lines(f"{directory}/{_TAG}")[:1] == [_TAG_SIGNATURE]


def has_cargo_tag(directory: str) -> bool:
    """Say whether a directory has Cargo's CACHEDIR.TAG.

    Many tools write the signature. Cargo writes its name too, and only into a directory that it made itself.
    """
    lines = read_lines(f"{directory}/{_TAG}")
    return lines[:1] == [_TAG_SIGNATURE] and any("created by cargo" in line for line in lines)


def foreign_to_cargo(directory: str, *, tagged: bool = True) -> Iterator[str]:
    """Yield what Cargo did not put in a target, down to the entries of each profile. A cross build adds a level."""
    for name in sorted(os.listdir(directory)):
        path = f"{directory}/{name}"
        if not _is_directory(path):
            if name not in _TARGET_FILES:
                yield path
        elif _is_profile(path):
            yield from _foreign_to_profile(path)
        elif name not in _TARGET_DIRECTORIES:
            yield from foreign_to_cargo(path, tagged=tagged) if has_cargo_tag(path) or not tagged else [path]


def cargo_locks(directory: str) -> Iterator[str]:
    """Yield a target's lock files. Cargo holds one with flock while it builds."""
    for path in filter(_is_directory, (f"{directory}/{name}" for name in sorted(os.listdir(directory)))):
        if _is_profile(path):
            yield from filter(os.path.isfile, (f"{path}/{lock}" for lock in _LOCKS))
        elif has_cargo_tag(path):
            yield from cargo_locks(path)


def _is_profile(path: str) -> bool:
    return os.path.isdir(f"{path}/.fingerprint") or os.path.isfile(f"{path}/.cargo-lock")


def _foreign_to_profile(profile: str) -> Iterator[str]:
    """Yield the entries that are neither Cargo's own nor a copy of something that it compiled."""
    compiled = list(_compiled_names(profile))
    # The original's name has underscores, and may have a hash.
    built = {name.partition(".")[0].partition("-")[0] for name in compiled}
    # A program may keep `config` or `log` beside itself, and those are libraries' names too.
    programs = {name.partition("-")[0] for name in compiled if "." not in name}
    for name in sorted(os.listdir(profile)):
        stem, suffix = os.path.splitext(name)
        is_artifact = (
            suffix in _ARTIFACT_SUFFIXES
            and stem.replace("-", "_") in (built if suffix else programs)
            and (suffix == ".dSYM" or not _is_directory(f"{profile}/{name}"))
        )
        if not is_artifact and name not in (*_PROFILE_DIRECTORIES, *_LOCKS, ".DS_Store"):
            yield f"{profile}/{name}"


def _compiled_names(profile: str) -> Iterator[str]:
    """Yield the names of rustc's output: in deps/, or in build/PACKAGE/HASH/out/ with Cargo's new layout."""
    yield from _names_in(f"{profile}/deps")
    for package in _names_in(f"{profile}/build"):
        for unit in (f"{profile}/build/{package}/{name}" for name in _names_in(f"{profile}/build/{package}")):
            # Beside run/, out/ holds what a build script wrote, under any name.
            if _is_directory(f"{unit}/fingerprint") and not _is_directory(f"{unit}/run"):
                yield from _names_in(f"{unit}/out")


def _names_in(path: str) -> list[str]:
    return os.listdir(path) if _is_directory(path) else []


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
