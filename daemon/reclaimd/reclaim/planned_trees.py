"""Lets an apply walk an approved tree twice, not three times: just before its item goes, and as it is unlinked.

The apply's discovery takes such a tree as the plan saw it. No verdict that rests on the tree is acted on until the
tree has been compared with its fingerprint.
"""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise

from reclaimd.kinds import KINDS
from reclaimd.model import Item, Target
from reclaimd.reclaim.targets import files
from reclaimd.shapes import Shape

# A walk also serves the tree's removal if that begins within this time. Otherwise the tree is walked again.
_AT_ONCE_SECONDS = 0.25


def trees_to_assume(approved: Sequence[Item]) -> dict[str, Target]:
    """Return, by path, the approved trees that a discovery need not walk.

    It still walks a conversation's record, whose time decides what else is read, and a tree that holds another
    approved target, whose removal will change it.
    """
    trees = {
        target.path: target
        for item in approved
        for target in (item.targets[:-1] if KINDS[item.kind].is_conversation else item.targets)
        # A plan that has no ctime for a tree may be too old to list the git checkouts in it.
        if target.shape is Shape.TREE and target.changed_ns
    }
    for path, following in pairwise(sorted(f"{target.path}/" for item in approved for target in item.targets)):
        if following.startswith(path):
            trees.pop(path[:-1], None)
    return trees


class PlannedTrees:
    """Tracks which of the trees that one discovery assumed have yet to be verified."""

    def __init__(self, assumed: Mapping[str, Target], found: Iterable[Item]) -> None:
        self._unverified: set[str] = set()
        self._sessions: defaultdict[str, list[Item]] = defaultdict(list)  # By harness.
        self._walks: OrderedDict[str, tuple[float, set[int]]] = OrderedDict()  # By path: when, and what was seen.
        for item in found:
            for tree in _targets(item):
                # A source may have walked it all the same. If it found a change, its look cannot vouch for the plan's.
                if tree.path in assumed and tree.fingerprint == assumed[tree.path].fingerprint:
                    self._unverified.add(tree.path)
            if item.session and not KINDS[item.kind].as_young_as_owner:
                self._sessions[item.harness].append(item)

    def verify(self, items: Iterable[Item], mounts: Container[str]) -> bool:
        """Return whether the items' assumed trees are as planned. Each is walked only the first time."""
        return all(self._walk(item, mounts) is not None for item in items)

    def verify_sessions(self, harness: str, mounts: Container[str]) -> bool:
        """Like `verify`, for all of a harness's sessions."""
        return self.verify(self._sessions.pop(harness, ()), mounts)

    def verify_for_removal(self, items: Iterable[Item], mounts: Container[str]) -> bool:
        """Like `verify`, and keep what was seen for `take_walks`."""
        walks: dict[str, set[int]] = {}
        for item in items:
            if (walked := self._walk(item, mounts)) is None:
                return False
            walks |= walked
        now = time.monotonic()
        while self._walks and not _is_recent(next(iter(self._walks.values()))[0], now):
            self._walks.popitem(last=False)
        self._walks.update((path, (now, seen)) for path, seen in walks.items())
        return True

    def take_walks(self, item: Item) -> dict[str, set[int]]:
        """Return, by path, the entries of each of the item's trees that was verified a moment ago."""
        now = time.monotonic()
        walks = ((target.path, self._walks.pop(target.path, None)) for target in item.targets)
        return {path: walk[1] for path, walk in walks if walk and _is_recent(walk[0], now)}

    def mark_removed(self, item: Item) -> None:
        self._unverified.difference_update(target.path for target in item.targets)

    def _walk(self, item: Item, mounts: Container[str]) -> dict[str, set[int]] | None:
        """Return the entries of each tree that was still unverified, or None if one is not as planned."""
        walks = {}
        for target in _targets(item):
            if target.path in self._unverified:
                try:
                    walks[target.path] = files.verify(target, mounts)
                except (files.Changed, OSError):
                    return None
                self._unverified.remove(target.path)
        return walks


def _targets(item: Item) -> Sequence[Target]:
    return [target for each in (item, *item.inner) for target in each.targets] if item.inner else item.targets


def _is_recent(walked_at: float, now: float) -> bool:
    return now - walked_at <= _AT_ONCE_SECONDS
