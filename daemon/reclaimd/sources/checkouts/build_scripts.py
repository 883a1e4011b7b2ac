"""Tells whether a project's build script writes its `dist`. That proves no file in it, so only advice relies on it."""

import glob
import os
import re
from collections.abc import Iterable

from reclaimd.host.records import HEAD_BYTES, dig, open_regular, read_document, text_at

# Each writes `dist` unless it is told another place.
_BUNDLER = re.compile(
    r"\b(?:(?:vite|astro|parcel|ng|vue-cli-service|rsbuild|rslib) build"
    r"|tsup|tsdown|webpack|unbuild|microbundle|pkgroll|bunchee)\b"
)
_SETTINGS = {"tsc": "tsconfig*.json", "ng": "angular.json", "vue-cli-service": "vue.config.*"}  # Else TOOL.config.*.
_OUTPUT = r"""(?:\b(?:out|dist)-?(?:dir|file|path)|\boutput-?(?:dir|path)|--output|\s-[do])\b"""
_MOVED = re.compile(rf"{_OUTPUT}|\boutput\s*:\s*\{{[^}}]*\bpath\b", re.IGNORECASE)
_DIST = r"(?<![\w./-])(?:\./)?dist(?![\w.-])"
_NAMED_AS_OUTPUT = re.compile(rf"(?:{_OUTPUT}|\b(?:dir|file|path)\b)[^\n]{{0,60}}?{_DIST}", re.IGNORECASE)
_SCRIPT_FILE = re.compile(r"[\w./-]+\.(?:[cm]?[jt]s|sh)")


def is_built_dist(path: str) -> bool:
    """Say whether a directory is called `dist`, and the `build` script in the package.json beside it writes there."""
    project, name = os.path.split(path)
    if name != "dist" or not os.path.isdir(path):
        return False
    try:
        commands = _build_commands(dig(read_document(f"{project}/package.json"), "scripts"))
        words = set(re.findall(r"[\w./-]+", commands))
        settings = _read(project, (_SETTINGS.get(word, f"{word}.config.*") for word in words))
        scripts = _read(project, filter(_SCRIPT_FILE.fullmatch, words))
    except (OSError, ValueError):
        return False
    if re.search(_DIST, f"{commands}\n{scripts}") or _NAMED_AS_OUTPUT.search(settings):
        return True
    return bool(_BUNDLER.search(commands)) and not _MOVED.search(f"{commands}\n{settings}")


def _build_commands(scripts: object) -> str:
    """Return the `build` script, and the other scripts that it runs."""
    names = ["build"]
    for name in names:
        words = dict.fromkeys((text_at(scripts, name) or "").split())
        names += [word for word in words if text_at(scripts, word) and word not in names]
    return "\n".join(text_at(scripts, name) or "" for name in names)


def _read(project: str, patterns: Iterable[str]) -> str:
    """Return the start of each file in the project that matches a pattern."""
    texts = []
    for name in (name for pattern in patterns for name in glob.glob(pattern, root_dir=project)):
        with open_regular(os.path.join(project, name)) as file:
            texts.append(file.read(HEAD_BYTES).decode(errors="replace"))
    return "\n".join(texts)
