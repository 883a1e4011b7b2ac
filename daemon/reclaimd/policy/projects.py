"""Says whether an item belongs, or may belong, to a project that the user has named."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from reclaimd.kinds import KINDS, Kind
from reclaimd.model import CaselessPath, Item, folded, is_within
from reclaimd.ordering import group_by
from reclaimd.shapes import Shape


def lies_in(place: str, path: str) -> bool:
    """Say whether `place` is at or under a path that the user typed, whose filesystem may ignore letter case."""
    return is_within(folded(place), folded(path)) if isinstance(path, CaselessPath) else is_within(place, path)


def touches(item: Item, paths: Sequence[str]) -> bool:
    """Say whether the item's project is under one of the paths, or its own files are under or above one."""
    if not paths:
        return False
    own = [target.path for target in item.targets if target.shape is not Shape.EMPTY_DIRECTORY]  # Databases count too.
    own += item.pinned_places
    places = [*own, *filter(None, (item.project, item.real_project, item.main_project, *item.directories))]
    for spell, starts, above in _prepared(*paths):
        if any(f"{spell(each)}/".startswith(starts) for each in places) or not above.isdisjoint(map(spell, own)):
            return True
    return bool(item.project_hint) and any(is_refiled_under(item, path) for path in paths)


@lru_cache(typed=True)
def _prepared(*paths: str) -> list[tuple[Callable[[str], str], tuple[str, ...], set[str]]]:
    """Group paths by how they are compared. Give each group's paths with a final slash, and the folders above them."""
    groups = []
    for spell, alike in group_by(paths, _spelling).items():
        starts = tuple(f"{spell(path).rstrip('/')}/" for path in alike)
        above = {start[: slash.start()] or "/" for start in starts for slash in re.finditer("/", start)}
        groups.append((spell, starts, above))
    return groups


def _spelling(path: str) -> Callable[[str], str]:
    return folded if isinstance(path, CaselessPath) else str


def is_refiled_under(item: Item, path: str) -> bool:
    """Say whether a session's folder is named after a place under `path` and not its project, as after a rename."""
    return bool(item.project and item.project_hint) and _is_refiled(item.project_hint, item.project, path)


@lru_cache(maxsize=4096, typed=True)
def _is_refiled(folder: str, project: str, path: str) -> bool:
    filed, recorded, kept = (re.findall("[A-Za-z0-9]+", _spelling(path)(text)) for text in (folder, project, path))
    return filed != recorded and filed[: len(kept)] == kept


def has_unknown_project(item: Item) -> bool:
    return item.project is None and (KINDS[item.kind].always_has_project or item.project_hint is not None)


def may_be_in(item: Item, path: str) -> bool:
    """Say whether an item whose project is unknown could belong to a project under `path`."""
    if item.project_hint is None:
        # For a scratchpad of no session, such as an own pile's match, a pin on another match is no project.
        is_loose = item.kind is Kind.SCRATCHPAD and not (item.session or item.group)
        return not (is_loose and lies_in(path, item.targets[-1].root))
    hint, start = (re.sub("[^A-Za-z0-9]", "", text) for text in (item.project_hint, path))
    if isinstance(path, CaselessPath):
        # An accented letter is left out of the hint in one Unicode form, and is a plain letter in the other.
        before_accents = re.split(r".?[^\0-\x7f]", folded(path))[0]
        hint, start = hint.lower(), re.sub("[^a-z0-9]", "", before_accents)
    # The hint may have been cut short, or be of a directory above.
    return hint.startswith(start) or start.startswith(hint)
