"""Where agents put checkouts, and the checkouts that are there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import enclosing_checkouts, open_checkout
from reclaimd.host.reader import Reader
from reclaimd.model import Root
from reclaimd.sources.base import Search, is_own, paths_of, root_at

WORKTREES = "worktrees"
REPOSITORY = "repository"  # Nothing in it is offered. It may have registered a checkout, or depend on one.

_IN_REPOSITORY = ("worktrees", ".worktrees", ".claude/worktrees", ".gemini/worktrees")
_IN_HOME = (".claude-worktrees", ".cursor/worktrees", ".claude-squad/worktrees", "conductor/workspaces")
_IN_TEMP = ("amplihack-workstreams", "vibe-kanban/worktrees")
# amplihack makes a level for each "/" in a branch's name.
_DEEPEST = 5


def repositories_of(projects: Sequence[str]) -> list[str]:
    """The checkout that each project lies in."""
    return sorted({found for project in projects if (found := next(enclosing_checkouts(project), None))})


def locate_places(search: Search) -> list[Root]:
    """Nothing if there is no worktree root, since then no repository matters."""
    repositories = repositories_of(search.projects)
    repositories = sorted({*repositories, *filter(None, map(_main_checkout, repositories))})
    if search.configured:
        roots = [root for path in search.configured for root in root_at(WORKTREES, path, owned=False)]
    else:
        roots = [*_agents_roots(search.env), *(root for each in repositories for root in _roots_near(each, search.env))]
    return roots and [*roots, *(Root(REPOSITORY, each, owned=False) for each in repositories)]


def _main_checkout(path: str) -> str | None:
    with suppress(OSError, ValueError):
        if (checkout := open_checkout(path)) and checkout.repository.common_dir.endswith("/.git"):
            return os.path.dirname(checkout.repository.common_dir)
    return None


def _agents_roots(env: Environment) -> Iterator[Root]:
    codex = env.path_variable("CODEX_HOME") or f"{env.home}/.codex"
    for path in (f"{codex}/worktrees", f"{env.data_home}/opencode/worktree", *(f"{env.home}/{x}" for x in _IN_HOME)):
        yield from root_at(WORKTREES, path, owned=False)
    for name in _IN_TEMP:
        # Anyone can make a name in /tmp.
        if is_own(f"{env.temp_dir}/{name.partition('/')[0]}", env.uid):
            yield from _unresolved(os.path.realpath(env.temp_dir), name, env)


def _roots_near(repository: str, env: Environment) -> Iterator[Root]:
    for name in _IN_REPOSITORY:
        yield from _unresolved(repository, name, env)
    yield from _unresolved(os.path.dirname(repository).rstrip("/"), "worktrees", env)
    above, found, _rest = repository.rpartition("/worktrees/")
    if found:
        yield from _unresolved(above, "worktrees", env)


def _unresolved(directory: str, name: str, env: Environment) -> Iterator[Root]:
    """A repository can commit a link called `worktrees`. It is left as it is, and a scan then refuses to follow it."""
    path = f"{directory}/{name}"
    if is_own(path, env.uid) and os.path.isdir(path):
        yield Root(WORKTREES, path, owned=False)


def find_places(roots: Sequence[Root], reader: Reader) -> dict[str, tuple[str, OSError | None]]:
    """Each checkout, and each link or directory that stands where one belongs, with its root and any error."""
    places: dict[str, tuple[str, OSError | None]] = {}
    for root in sorted(set(paths_of(roots, WORKTREES))):
        if os.path.lexists(f"{root}/.git"):
            continue  # A project that happens to be called `worktrees`.
        for path, error in _places_in(root, root, reader, _DEEPEST):
            places.setdefault(path, (root, error))
    return places


def _places_in(root: str, directory: str, reader: Reader, depth: int) -> list[tuple[str, OSError | None]]:
    try:
        paths = [f"{directory}/{name}" for name in reader.names(root, directory)]
    except OSError as error:
        return [(directory, error)]
    found: list[tuple[str, OSError | None]] = []
    for path in paths:
        if os.path.islink(path) or os.path.lexists(f"{path}/.git"):
            found.append((path, None))
        elif os.path.isdir(path):
            below = _places_in(root, path, reader, depth - 1) if depth > 1 else [(path, None)]
            if any(error or os.path.lexists(f"{each}/.git") for each, error in below):
                found += below
            elif below or any(not entry.is_dir() for entry in os.scandir(path)):
                found.append((path, None))
    return found
