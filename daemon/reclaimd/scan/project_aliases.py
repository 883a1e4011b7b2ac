"""Lets a project's keep cover its other places: where a link to it leads or once led, and agents' clones of it."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import itemgetter

from reclaimd.host.environment import may_visit
from reclaimd.host.fingerprints import digest
from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Form, ancestors, checkouts_around, readable_checkouts
from reclaimd.kinds import Kind
from reclaimd.model import Item, is_within
from reclaimd.ordering import group_by
from reclaimd.scan.gone_worktrees import AGENTS_FOLDER, GoneWorktrees, remote_key
from reclaimd.scan.known_projects import present_projects
from reclaimd.sources.base import other_directories
from reclaimd.sources.checkouts.places import HARNESS
from reclaimd.sources.checkouts.temp_clones import remote_addresses
from reclaimd.state.context import Context
from reclaimd.state.worktrees import ALIASES, remember_pairs

# Dev Containers put a main checkout there.
_USERS_WORKSPACES = re.compile(r"(?:/(?!\.|conductor/)[^/]+)*?/workspaces/")


def alias_finder(
    context: Context, items: Sequence[Item], gone: GoneWorktrees, mounts: Container[str]
) -> Callable[[Item], Item]:
    """Return a function that adds, to an item's directories, the paths that its places stand for.

    A clone stands for its remotes, and a remote for each repository that has it. A session's clone is remembered
    even while nothing is kept, since its project may be pinned once the clone is gone.
    """
    kept, git, is_agents = gone.kept_folders, Git(context.env), partial(_is_agents, context)
    places = {place for item in items if kept or item.session for place in _places(item)}
    present = present_projects((each for each in places if is_agents(each) and may_visit(each, context.env)), mounts)
    clones = (each for each in readable_checkouts(checkouts_around(present)) if each.form is Form.CLONE)
    pairs = {(each.path, key) for each in clones if is_agents(each.path) for key in _remotes(git, each.repository)}
    cloned = {key for _clone, key in pairs}
    for main, common_dir in ((gone.repositories if cloned else {}) | gone.kept_repositories).items():
        if not is_agents(main):  # A pin on one clone does not cover the others.
            keys = (common_dir, *_remotes(git, Repository.bare(common_dir)))
            pairs |= {(key, main) for key in keys if key in cloned or main in gone.kept_repositories}
    pairs |= {(real, path) for path, real in kept.items() if real != path}
    pairs |= {(item.project, item.real_project) for item in items if kept and item.project and item.real_project}
    with suppress(OSError, ValueError):  # `GoneWorktrees` keeps the sessions that the file might have explained.
        pairs = remember_pairs(context.env, ALIASES, pairs)
    aliases = group_by(sorted(pairs), itemgetter(0))

    @cache
    def meant_by(place: str, steps: int = 3) -> list[str]:  # From a clone to its remote, to a project, to a link.
        meant = [path + place[len(top) :] for top in ancestors(place) for _top, path in aliases.get(top, ())]
        return meant + [path for each in meant if steps > 1 for path in meant_by(each, steps - 1)]

    def with_aliases(item: Item) -> Item:
        meant = [path for place in (*_places(item), *item.pinned_places) for path in meant_by(place) if path[0] == "/"]
        return item._replace(directories=other_directories(item.project, *item.directories, *meant)) if meant else item

    return with_aliases if kept and aliases else lambda item: item


def _remotes(git: Git, repository: Repository) -> list[str]:
    """List a repository's remotes. A server's is a digest, since it is stored and an odd address may hold a token."""
    return [each if each[0] == "/" else digest(remote_key(each)) for each in remote_addresses(git, repository)]


def _places(item: Item) -> Iterator[str]:
    own = item.path if item.kind is Kind.WORKTREE else None
    return filter(None, (own, item.project, item.real_project, item.main_project, *item.directories))


def _is_agents(context: Context, path: str) -> bool:
    """Say whether a path lies in a temporary directory or a folder for worktrees."""
    env, settings = context.env, context.settings.harness(HARNESS)
    # The home is not temporary, wherever it lies.
    temps = (each for each in env.temp_dirs if not (is_within(env.home, each) and is_within(path, env.home)))
    is_listed = any(is_within(path, each) for each in (*temps, *settings.roots, *settings.more_roots))
    folder = AGENTS_FOLDER.match(path)
    return is_listed or bool(folder and not _USERS_WORKSPACES.fullmatch(path[: folder.start(2)]))
