"""Says whether an item belongs, or may belong, to a project that the user has named."""

import re

from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import CaselessPath, Item, folded, is_within


def lies_in(place: str, path: str) -> bool:
    """Say whether `place` is at or under a path that the user typed, whose filesystem may ignore letter case."""
    return is_within(folded(place), folded(path)) if isinstance(path, CaselessPath) else is_within(place, path)


def touches(item: Item, path: str) -> bool:
    """Say whether the item's project is under `path`, or its own files are under or above `path`."""
    projects = (item.project, item.real_project, item.main_project, *item.directories)
    if any(project and lies_in(project, path) for project in projects) or is_refiled_under(item, path):
        return True
    spell = folded if isinstance(path, CaselessPath) else str
    paths = [target.path for target in item.targets] if item.kind in SHRINKS else item.paths
    paths += [each for each in item.pinned_as if each.startswith("/")]
    return any(lies_in(own, path) or is_within(spell(path), spell(own)) for own in paths)


def is_refiled_under(item: Item, path: str) -> bool:
    """Say whether a session's folder is named after a place under `path` and not its project, as after a rename."""
    if not (item.project and item.project_hint):
        return False
    spell = folded if isinstance(path, CaselessPath) else str
    filed, recorded, kept = (
        re.findall("[A-Za-z0-9]+", spell(text)) for text in (item.project_hint, item.project, path)
    )
    return filed != recorded and filed[: len(kept)] == kept


def has_unknown_project(item: Item) -> bool:
    return item.project is None and KINDS[item.kind].always_has_project


def may_be_in(item: Item, path: str) -> bool:
    """Say whether an item whose project is unknown could belong to a project under `path`."""
    if item.project_hint is None:
        return True
    hint, start = (re.sub("[^A-Za-z0-9]", "", text) for text in (item.project_hint, path))
    if isinstance(path, CaselessPath):
        # An accented letter is left out of the hint in one Unicode form, and is a plain letter in the other.
        before_accents = re.split(r".?[^\0-\x7f]", folded(path))[0]
        hint, start = hint.lower(), re.sub("[^a-z0-9]", "", before_accents)
    # The hint may have been cut short, or be of a directory above.
    return hint.startswith(start) or start.startswith(hint)
