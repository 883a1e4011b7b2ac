"""The directories that may be build output, and how each is proven to be. A name alone proves nothing."""

import os
from collections.abc import Callable, Mapping
from functools import partial

from reclaimd.sources.checkouts.build_output.cargo_targets import prove_target
from reclaimd.sources.checkouts.build_output.next_builds import prove_next
from reclaimd.sources.checkouts.build_output.node_modules import prove_node_modules
from reclaimd.sources.checkouts.build_output.proof import Proof, Unproven, find_upwards, has_cache_tag, only_files
from reclaimd.sources.checkouts.build_output.venvs import prove_venv

CARGO_TARGET = "target"
# A checkout has many of these, and each is small. Together they make one item.
SMALL_CACHES = frozenset({"__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".turbo"})

# What each tool writes, by the paths from the top of its directory.
_TAG_FILES = r"CACHEDIR\.TAG|\.gitignore|README\.md"
_PYTEST = r"v/.+/[^./]+"
_RUFF = r"(?:[0-9.]+|content)/\w+"
_MYPY = r"missing_stubs|[0-9.]+/.+\.(?:json|ff|db(?:-\w+)?)"
_TURBO = (
    r"turbo-[^/]+\.log|cache/[0-9a-f]+(?:\.tar\.zst|-\w+\.json)|cookies/[^/]+\.cookie"
    r"|daemon/[^/]+\.log[^/]*|runs/\w+\.json|preferences/tui\.json"
)
_GRADLE = (
    r"file-system\.probe|(?:buildOutputCleanup|configuration-cache|vcs-1|noVersion|\d+\.[^/]+)/"
    r"(?:.+/)?(?:(?:gc|cache)\.properties|[^/]*\.(?:bin|lock|work|tmp)|(?:RootProject|Libraries)[^/]*\.(?:java|class))"
)


def _prove_bytecode(path: str, _checkout: str) -> Proof:
    return Proof("", only_files(path, r"[^/]+\.pyc", "{} is not bytecode"))


def _prove_tagged_cache(files: str, path: str, _checkout: str) -> Proof:
    if not (has_cache_tag(path) and os.path.isfile(f"{path}/.gitignore")):
        raise Unproven("it lacks a CACHEDIR.TAG or a .gitignore")
    return Proof("", only_files(path, f"{_TAG_FILES}|{files}", "{} is no part of the cache"))


def _prove_by_project(project_files: tuple[str, ...], files: str, path: str, checkout: str) -> Proof:
    if not find_upwards(os.path.dirname(path), checkout, project_files):
        raise Unproven(f"its project has no {project_files[0]}")
    return Proof("", only_files(path, files, "{} is no part of the cache"))


# By name. Each takes the directory and its checkout, and raises Unproven or OSError.
PROVERS: Mapping[str, Callable[[str, str], Proof]] = {
    "node_modules": prove_node_modules,
    ".venv": prove_venv,
    "venv": prove_venv,
    CARGO_TARGET: prove_target,
    "__pycache__": _prove_bytecode,
    ".pytest_cache": partial(_prove_tagged_cache, _PYTEST),
    ".ruff_cache": partial(_prove_tagged_cache, _RUFF),
    ".mypy_cache": partial(_prove_tagged_cache, _MYPY),
    ".next": prove_next,
    ".turbo": partial(_prove_by_project, ("turbo.json",), _TURBO),
    ".gradle": partial(_prove_by_project, ("build.gradle*", "settings.gradle*"), _GRADLE),
}
