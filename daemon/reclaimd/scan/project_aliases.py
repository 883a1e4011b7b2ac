"""Lets a project's keep cover its other places: where a link to it leads or once led, and agents' clones of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from reclaimd.host.environment import may_visit
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, ancestors, checkouts_around, readable_checkouts
from reclaimd.model import Item, is_within
from reclaimd.scan.gone_worktrees import AGENTS_FOLDER, GoneWorktrees
from reclaimd.scan.known_projects import present_projects
from reclaimd.sources.base import other_directories
from reclaimd.sources.checkouts.places import HARNESS
from reclaimd.sources.checkouts.temp_clones import originals_of
from reclaimd.state.context import Context
from reclaimd.state.worktrees import ALIASES, remember_pairs

_USERS_WORKSPACES = re.compile(
    r"(?:/(?!\.|conductor/)[^/]+)*?/workspaces/"
)  # Dev Containers put a main checkout there.


def alias_finder(
    context: Context, items: Sequence[Item], gone: GoneWorktrees, mounts: Container[str]
) -> Callable[[Item], Item]:
    """Return a function that adds, to an item's directories, the paths that its places stand for.

    A session's clone is remembered even while nothing is kept, since its project may be pinned once it is gone.
    """
    kept = gone.kept_folders
    pairs = {(real, path) for path, real in kept.items() if real != path}
    pairs |= {(item.project, item.real_project) for item in items if kept and item.project and item.real_project}
    places = {place for item in items if kept or item.session for place in _places(item)}
    pairs |= _clones(context, places, [*gone.kept_repositories, *gone.repositories], mounts)
    with suppress(OSError, ValueError):  # `GoneWorktrees` keeps the sessions that the file might have explained.
        pairs = remember_pairs(context.env, ALIASES, pairs)
    aliases = defaultdict(list)
    for alias, path in sorted(pairs):
        aliases[alias].append(path)

    @cache
    def meant_by(place: str) -> list[str]:
        return [path + place[len(top) :] for top in ancestors(place) for path in aliases.get(top, ())]

    def with_aliases(item: Item) -> Item:
        meant = [path for place in (*_places(item), *item.pinned_places) for path in meant_by(place)]
        meant += [path for place in meant for path in meant_by(place)]  # A clone's original may lie behind a link.
        return item._replace(directories=other_directories(item.project, *item.directories, *meant)) if meant else item

    return with_aliases if aliases else lambda item: item


def _places(item: Item) -> Iterator[str]:
    return filter(None, (item.project, item.real_project, item.main_project, *item.directories))


def _clones(
    context: Context, places: Iterable[str], repositories: Iterable[str], mounts: Container[str]
) -> set[tuple[str, str]]:
    """Pair each clone in a temporary directory or a folder for worktrees with the repository that it copies."""
    env, roots = context.env, context.settings.harness(HARNESS)

    def is_agents(path: str) -> bool:
        # The home is not temporary, wherever it lies.
        temps = (each for each in env.temp_dirs if not (is_within(env.home, each) and is_within(path, env.home)))
        is_listed = any(is_within(path, each) for each in (*temps, *roots.roots, *roots.more_roots))
        folder = AGENTS_FOLDER.match(path)
        return is_listed or bool(folder and not _USERS_WORKSPACES.fullmatch(path[: folder.start(2)]))

    present = present_projects((each for each in places if is_agents(each) and may_visit(each, env)), mounts)
    found = readable_checkouts(filter(is_agents, checkouts_around(present)))
    if not (clones := [each.path for each in found if each.form is Form.CLONE]):
        return set()
    return set(originals_of(clones, [each for each in repositories if not is_agents(each)], Git(env)).items())
