"""The directories that may be build output, and how each is proven to be. A name alone proves nothing."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from reclaimd.host.walk import Entries
from reclaimd.sources.build_output import foreign_to_cargo, has_cache_tag, has_cargo_tag
from reclaimd.sources.worktrees.node_modules import prove_node_modules
from reclaimd.sources.worktrees.proof import Proof, Unproven, find_upwards
from reclaimd.sources.worktrees.venvs import prove_venv

CARGO_TARGET = "target"
# A checkout has many of these, and each is small. Together they make one item.
SMALL_CACHES = frozenset({"__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".turbo"})
_IN_TOOL_CACHE = re.compile(r"CACHEDIR\.TAG|\.gitignore|README\.md|\.DS_Store|missing_stubs|content|[vd]|[0-9.]+")


def _prove_target(path: str, _checkout: str) -> Proof:
    if not has_cargo_tag(path):
        raise Unproven("it has no CACHEDIR.TAG from Cargo")
    foreign = [f"Cargo did not make {os.path.relpath(each, path)}" for each in foreign_to_cargo(path)]
    return Proof("`cargo build`", lambda _directory, _entries: foreign)


def _prove_bytecode(_path: str, _checkout: str) -> Proof:
    def edits(_directory: str, entries: Entries) -> Iterator[str]:
        for name, status in entries:
            if not (name.endswith(".pyc") and stat.S_ISREG(status.st_mode)):
                yield f"{name} is not bytecode"

    return Proof("", edits)


def _prove_tool_cache(path: str, _checkout: str) -> Proof:
    if not (has_cache_tag(path) and os.path.isfile(f"{path}/.gitignore")):
        raise Unproven("it lacks a CACHEDIR.TAG or a .gitignore")
    foreign = [f"{name} is no part of the cache" for name in os.listdir(path) if not _IN_TOOL_CACHE.fullmatch(name)]
    return Proof("", lambda _directory, _entries: foreign)


def _prove_by_project(patterns: tuple[str, ...], path: str, checkout: str) -> Proof:
    if not find_upwards(os.path.dirname(path), checkout, patterns):
        raise Unproven(f"its project has no {patterns[0]}")
    return Proof("")


def _prove_gradle(path: str, checkout: str) -> Proof:
    if any(os.path.lexists(f"{path}/{name}") for name in ("gradle.properties", "init.gradle", "init.d")):
        raise Unproven("it is a Gradle home, which holds settings and keys")
    return _prove_by_project(("build.gradle*", "settings.gradle*"), path, checkout)


# By name. Each takes the directory and its checkout, and raises Unproven or OSError.
PROVERS: Mapping[str, Callable[[str, str], Proof]] = {
    "node_modules": prove_node_modules,
    ".venv": prove_venv,
    "venv": prove_venv,
    CARGO_TARGET: _prove_target,
    "__pycache__": _prove_bytecode,
    ".pytest_cache": _prove_tool_cache,
    ".ruff_cache": _prove_tool_cache,
    ".mypy_cache": _prove_tool_cache,
    ".next": partial(_prove_by_project, ("package.json",)),
    ".turbo": partial(_prove_by_project, ("turbo.json",)),
    ".gradle": _prove_gradle,
}
