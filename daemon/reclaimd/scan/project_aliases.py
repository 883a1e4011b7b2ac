"""Lets a project's keep cover its other places: where a link to it leads or once led, and agents' clones of it."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from reclaimd.host.environment import may_visit
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import ancestors, checkouts_around
from reclaimd.model import Item, is_within
from reclaimd.scan.gone_worktrees import AGENTS_FOLDER
from reclaimd.scan.known_projects import kept_projects, present_projects
from reclaimd.scan.projects import locate_projects
from reclaimd.sources.base import other_directories
from reclaimd.sources.checkouts.places import HARNESS
from reclaimd.sources.checkouts.temp_clones import originals_of
from reclaimd.state.context import Context
from reclaimd.state.worktrees import ALIASES, remember_pairs


def alias_finder(
    context: Context, items: Sequence[Item], kept_repositories: Iterable[str], mounts: Container[str]
) -> Callable[[Item], Item]:
    """Return a function that adds, to an item's directories, the paths that its places stand for."""
    if not (kept := kept_projects(context)):
        return lambda item: item
    pairs = {(real, typed) for typed, real in locate_projects(kept, mounts).real.items() if real != typed}
    pairs |= {(item.project, item.real_project) for item in items if item.project and item.real_project}
    pairs |= _clones(context, {place for item in items for place in _places(item)}, kept_repositories, mounts)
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

    return with_aliases


def _places(item: Item) -> Iterator[str]:
    return filter(None, (item.project, item.real_project, item.main_project, *item.directories))


def _clones(
    context: Context, places: Iterable[str], repositories: Iterable[str], mounts: Container[str]
) -> set[tuple[str, str]]:
    """Pair each clone in a temporary directory or a folder for worktrees with the repository that it copies."""
    env, roots = context.env, context.settings.harness(HARNESS)

    def is_agents(path: str) -> bool:
        is_temporary = not is_within(path, env.home) and any(is_within(path, each) for each in env.temp_dirs)
        is_listed = any(is_within(path, each) for each in (*roots.roots, *roots.more_roots))
        return is_temporary or is_listed or bool(AGENTS_FOLDER.match(path))

    present = present_projects((each for each in places if is_agents(each) and may_visit(each, env)), mounts)
    clones = list(filter(is_agents, checkouts_around(present)))
    originals = [each for each in repositories if not is_agents(each)]
    return set(originals_of(clones, originals, Git(env)).items()) if clones else set()
