"""The user's own piles, from `[[piles]]` in the settings. `sources/protected.py` has refused the unsafe patterns."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import ancestors, enclosing_checkouts, open_checkout
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Root, Verdict, is_within
from reclaimd.ordering import group_by
from reclaimd.settings import PILE_KINDS
from reclaimd.sources import OWN_PILES
from reclaimd.sources.base import Findings, Search, Source, is_own, root_at
from reclaimd.sources.checkouts.outputs import git_vetoes
from reclaimd.sources.checkouts.work import cannot_tell
from reclaimd.sources.kit.locations import split_pattern
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.offers import Offered, offered_at, with_offered
from reclaimd.sources.piles.row import About

_BY_CARE = (Kind.CACHE, Kind.LOG, Kind.SCRATCHPAD)
_PRECIOUS = re.compile(
    r"\.env(\..*)?|\.(netrc|npmrc|pypirc|ssh|gnupg|aws)|id_(rsa|dsa|ecdsa|ed25519).*|.*\.(pem|key|p12|pfx|kdbx)"
    r"|\.?(auth|oauth\w*|credentials?|secrets?|tokens?|settings(\.local)?|config|mcp)(\.(json|jsonc|toml|ya?ml|ini))?"
    r"|memory|(memory|claude|agents|gemini|qwen)(\.local|\.override)?\.md",
    re.IGNORECASE,
)


def _locate(search: Search) -> Iterator[Root]:
    """Yield the directory in which each pattern starts. Its role carries the rest, so that a plan remembers it."""
    for pile in () if search.for_cleanup else search.piles():
        for pattern in pile.paths:
            start, segments = split_pattern(pattern, search.env.home)
            role = json.dumps([pile.name, pile.kind, segments, pattern.endswith("/")])
            roots = list(root_at(role, start, owned=False, mounts=search.mounts))
            # Anyone can make a link in /tmp, and point it at this user's files.
            if all(os.lstat(each).st_uid in (0, search.env.uid) for each in filter(os.path.islink, ancestors(start))):
                yield from roots


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    look, found = Look(OWN_PILES, roots, reader, env), dict[str, tuple[str, str, Kind]]()
    for root in roots:
        name, kind, segments, only_folders = json.loads(root.role)
        for path in _matches(look, root.path, segments, Kind(kind)):
            if not only_folders or os.path.isdir(path):
                found.setdefault(path, (root.path, name, Kind(kind)))
    # A match inside another is deleted with it, so it gives that one its checks and its kind, if that is stricter.
    outer = group_by(found, lambda path: min((each for each in ancestors(path) if each in found), key=len))
    offered: list[Offered] = []
    for folder, paths in group_by(outer, lambda path: look.once(_checkout_around, os.path.dirname(path))).items():
        project = folder if folder and not is_within(env.home, folder) else None
        vetoes = _git_vetoes(folder, paths, env, ignored=bool(project)) if folder else {}
        for path in paths:
            root_path, name, _kind = found[path]
            kind = max((found[each][2] for each in outer[path]), key=_BY_CARE.index)
            title, why_kept = f"{name}: {path[len(root_path) + 1 :]}", partial(_why_kept, outer[path], vetoes.get(path))
            about = About(title, why_kept, project=project, in_project=project is not None)
            offered += offered_at(look, root_path, path, kind, about) if is_own(path, env.uid) else ()
    return with_offered(Findings(items=look.lister.failures), offered)


def _matches(look: Look, root: str, segments: Sequence[str], kind: Kind) -> Collection[str]:
    """Expand a pattern as a shell does, but never through a link or a mount. `*` and `**` skip hidden names."""

    def children(folder: str, pattern: str) -> list[str]:
        names = [each for each in look.lister.names(root, folder, kind) if each[0] != "." or pattern[0] == "."]
        return [f"{folder}/{name}" for name in names if fnmatchcase(name, pattern)]

    paths = [root]
    for segment in segments:
        folders = list(filter(os.path.isdir, paths))
        if segment == "**":
            for folder in folders:
                folders += [each for each in children(folder, "*") if not os.path.islink(each) and os.path.isdir(each)]
        paths = sorted({*folders} if segment == "**" else {each for top in folders for each in children(top, segment)})
    return paths


def _checkout_around(folder: str) -> str | None:
    return next(enclosing_checkouts(folder), None)


def _git_vetoes(top: str, paths: Sequence[str], env: Environment, *, ignored: bool) -> Mapping[str, Verdict]:
    """Keep what git tracks and, if all must be `ignored`, what may be work that was never committed."""
    try:
        checkout = open_checkout(top)
    except (OSError, ValueError) as error:
        return dict.fromkeys(paths, cannot_tell(error))
    return git_vetoes(Git(env), checkout.repository, paths, ignored=ignored) if checkout else {}


def _why_kept(matches: Sequence[str], git_veto: Verdict | None) -> Verdict | None:
    """Keep a part of a repository, and what has the name of settings, credentials or memory, or has such at its top."""
    path = min(matches, key=len)  # The others lie inside it.
    folders = (each for each in matches if os.path.isdir(each) and not os.path.islink(each))
    names = sorted({*map(os.path.basename, matches), *(name for each in folders for name in os.listdir(each))})
    name = next(filter(_PRECIOUS.fullmatch, names), None)
    reason = name and f"{name} looks like settings, credentials or memory"
    if folder := re.search("/(memory|memories)/", path, re.IGNORECASE):
        reason = f"it is in a folder called {folder[1]}"
    if any(each.endswith(".git") and os.path.lexists(f"{each}/HEAD") for each in ancestors(path)):
        reason = "it is part of a git repository"
    return Verdict(Classification.PROTECTED, reason) if reason else git_veto


SOURCE = Source(label="Your piles", kinds=frozenset(PILE_KINDS), locate=_locate, discover=_discover)
