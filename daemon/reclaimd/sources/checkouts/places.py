"""Where agents put checkouts, and the checkouts that are there."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product

from reclaimd.host.aside import set_aside_in
from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import (
    Checkout,
    Form,
    checkouts_around,
    may_have_refs,
    readable_checkouts,
    registered_worktrees,
)
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.model import Root, is_within, item_id
from reclaimd.sources.base import Search, is_own, paths_of, root_at
from reclaimd.sources.checkouts.temp_clones import clones_in, originals_of
from reclaimd.sources.checkouts.work import last_git_activity

HARNESS = "worktrees"
# The roles of roots.
WORKTREES = "worktrees"
REGISTERED = "registered"  # A worktree that a repository lists, wherever it is.
REPOSITORY = "repository"  # Nothing in it is offered. It may have registered a checkout, or depend on one.
PROJECT = "project"  # One that is no repository. It may link to build output.
TEMP = "temp-clones"  # A temporary directory with clones in it.
MAIN_CHECKOUT = "main checkout"  # Its build output is offered.
IDLE_PROJECT = "idle project"  # A main checkout whose build output is only measured.
_CLONE_OF = "clone of "  # One of those. The path of the known repository follows.
BUILD_OUTPUT = "build-output"  # Says only that build output is an item of its own, so that an apply looks the same way.

AGENT_REFS = ("refs/codex/", "refs/cline/")

_IN_REPOSITORY = ("worktrees", ".worktrees", ".claude/worktrees", ".gemini/worktrees", ".qwen/worktrees", ".conductor")
_IN_HOME = (
    *(".claude-worktrees", "conductor/workspaces"),
    *(
        f".{tool}/worktrees"
        for tool in ("cursor", "claude-squad", "windsurf", "cline", "roo", "openclaw", "superset", "t3")
    ),
)
_IN_TEMP = ("amplihack-workstreams", "vibe-kanban/worktrees")
# amplihack makes a level for each "/" in a branch's name.
_DEEPEST = 5


def checkout_id(path: str) -> str:
    return item_id(HARNESS, "checkout", path)


def locate_places(search: Search) -> list[Root]:
    """Return the places of checkouts and the projects around them. Return nothing if there is nothing to report."""
    around = checkouts_around(search.projects)
    shared = (each.repository.common_dir for each in readable_checkouts(around))
    repositories = sorted({*around, *(os.path.dirname(each) for each in shared if each.endswith("/.git"))})
    if search.configured:
        roots = [root for path in search.configured for root in root_at(WORKTREES, path, owned=False)]
    else:
        roots = [*_agents_roots(search), *(root for each in repositories for root in _roots_near(each, search.env))]
        roots += _registered_elsewhere(roots, repositories, search.env)
        if repositories and not search.for_cleanup:
            roots += _temp_clones(paths_of(roots, WORKTREES), repositories, search.env)
    roots += _main_checkouts(repositories, search)
    if not roots and not any(
        may_have_refs(each, *AGENT_REFS) or set_aside_in(each) for each in common_dirs_of(repositories)
    ):
        return []
    roots += (Root(REPOSITORY, each, owned=False) for each in repositories)
    roots += (Root(PROJECT, each, owned=False) for each in search.projects if each not in repositories)
    if not search.for_cleanup:
        roots.append(Root(BUILD_OUTPUT, roots[0].path, owned=False))
    return roots


def _main_checkouts(repositories: Sequence[str], search: Search) -> list[Root]:
    """Return every main checkout if the user asked for them, and else those that seem idle at a glance."""

    def is_wanted(checkout: Checkout) -> bool:
        path = checkout.path
        # A home that is kept in git is no project, and a checkout in a harness's store belongs to that harness.
        if is_within(search.env.home, path) or any(is_within(path, store) for store in search.stores):
            return False
        with suppress(OSError):
            used_at = max(search.worked_at.get(path, 0.0), last_git_activity(checkout))
            return checkout.form is Form.CLONE and (search.offers_projects or used_at < search.idle_before)
        return False

    if search.for_cleanup:
        return []
    role = MAIN_CHECKOUT if search.offers_projects else IDLE_PROJECT
    return [Root(role, each.path, owned=False) for each in filter(is_wanted, readable_checkouts(repositories))]


def _registered_elsewhere(roots: Sequence[Root], repositories: Sequence[str], env: Environment) -> list[Root]:
    """Return the worktrees outside the roots that a known repository, or that of a found checkout, has registered."""
    places = find_places(roots, Reader())
    listed: set[str] = set()
    for common_dir in common_dirs_of([*repositories, *(each for each in places if not os.path.islink(each))]):
        with suppress(OSError):
            listed.update(registered_worktrees(common_dir))

    def is_worktree(path: str) -> bool:
        try:
            # A home that is kept in git is no agent's worktree.
            wanted = may_visit(path, env) and not is_within(env.home, path)
            return wanted and not is_absent(f"{path}/.git") and is_own(path, env.uid)
        except OSError:
            return False

    return [Root(REGISTERED, path, owned=False) for path in sorted(listed - places.keys()) if is_worktree(path)]


def _temp_clones(agents_roots: Sequence[str], repositories: Sequence[str], env: Environment) -> list[Root]:
    """Return the clones of known repositories in the temporary directories, and those directories."""

    def is_agents(path: str) -> bool:
        return any(is_within(path, root) for root in agents_roots)

    temp_of = {path: temp for temp in env.temp_dirs for path in clones_in(temp, env) if not is_agents(path)}
    if not temp_of:
        return []
    # A worktree of a clone must not make that clone its own original.
    lasting = (each.path for each in readable_checkouts(repositories) if each.repository.main_checkout not in temp_of)
    originals = originals_of(sorted(temp_of), sorted(lasting, key=is_agents), Git(env))
    return [
        root
        for path, original in originals.items()
        for root in (Root(TEMP, temp_of[path], owned=False), Root(_CLONE_OF + original, path, owned=False))
    ]


def temp_clones(roots: Iterable[Root]) -> dict[str, str]:
    """Map each clone in a temporary directory to the known repository that it is a clone of."""
    return {root.path: root.role.removeprefix(_CLONE_OF) for root in roots if root.role.startswith(_CLONE_OF)}


def common_dirs_of(checkouts: Iterable[str]) -> list[str]:
    """Return the repositories of these checkouts, as far as they can be read and are the user's own."""
    found = {each.repository.common_dir for each in readable_checkouts(set(checkouts))}
    return sorted(each for each in found if is_own(each, os.getuid()))


def _agents_roots(search: Search) -> Iterator[Root]:
    env = search.env
    codex = env.path_variable("CODEX_HOME") or f"{env.home}/.codex"
    for path in (f"{codex}/worktrees", f"{env.data_home}/opencode/worktree", *(f"{env.home}/{x}" for x in _IN_HOME)):
        yield from root_at(WORKTREES, path, owned=False)
    temps = [env.temp_dir] if search.for_cleanup else env.temp_dirs
    for temp, name in product(filter(None, (*temps, env.lasting_temp_dir)), _IN_TEMP):
        # Anyone can make a name in /tmp.
        if is_own(f"{temp}/{name.partition('/')[0]}", env.uid):
            yield from _unresolved(os.path.realpath(temp), name, env)


def _roots_near(repository: str, env: Environment) -> Iterator[Root]:
    for name in _IN_REPOSITORY:
        yield from _unresolved(repository, name, env)
    for name in ("worktrees", f"{os.path.basename(repository)}.worktrees"):
        yield from _unresolved(os.path.dirname(repository).rstrip("/"), name, env)
    above, found, _rest = repository.rpartition("/worktrees/")
    if found:
        yield from _unresolved(above, "worktrees", env)


def _unresolved(directory: str, name: str, env: Environment) -> Iterator[Root]:
    """Yield a root without resolving it. A repository can commit a link called `worktrees`, which is not followed."""
    path = f"{directory}/{name}"
    if is_own(path, env.uid) and os.path.isdir(path):
        yield Root(WORKTREES, path, owned=False)


def find_places(roots: Sequence[Root], reader: Reader) -> dict[str, tuple[str, OSError | None]]:
    """Map each checkout, and each link or directory that stands where one belongs, to its root and any error."""
    places: dict[str, tuple[str, OSError | None]] = {}
    for root in sorted(set(paths_of(roots, WORKTREES))):
        if os.path.lexists(f"{root}/.git"):
            continue  # A project that happens to be called `worktrees`.
        for path, error in _places_in(root, root, reader, _DEEPEST):
            places.setdefault(path, (root, error))
    for path in paths_of(roots, REGISTERED):
        places.setdefault(path, (os.path.dirname(path), None))
    for temp, path in product(paths_of(roots, TEMP), temp_clones(roots)):
        if is_within(path, temp):
            places.setdefault(path, (temp, None))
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
