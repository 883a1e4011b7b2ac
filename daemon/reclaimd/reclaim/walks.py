"""Limits an apply to two walks of each approved tree: one to compare it with the plan, and one to delete it.

Discovery skips the approved trees, and each has its first walk just before an item that depends on it is deleted.
Only build output is walked by discovery too, since its links may be what keeps another item.
"""

import time
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from reclaimd.kinds import CONVERSATIONS, KINDS
from reclaimd.model import Item, Target
from reclaimd.reclaim.targets import files
from reclaimd.shapes import Shape

# A tree is walked again unless its removal begins within this time.
_FRESH_SECONDS = 0.25


def trees_to_skip(approved: Sequence[Item]) -> dict[str, Target]:
    """Return, by path, the approved trees for which discovery may use the plan's measurements.

    Discovery still walks a conversation's record, whose time decides what else is read. It also walks a tree that
    contains another approved target, whose removal will change the tree, or that shares files with a conversation.
    """
    shared = {share.key for item in approved for share in item.shares if item.kind in CONVERSATIONS}
    sharing = {share.path for item in approved for share in item.shares if share.key in shared}
    trees = {
        target.path: target
        for item in approved
        if not KINDS[item.kind].used_by_project
        for target in (item.targets[:-1] if KINDS[item.kind].is_conversation else item.targets)
        # A plan that has no ctime for a tree may be too old to list the git checkouts in it.
        if target.shape is Shape.TREE and target.changed_ns and target.path not in sharing
    }
    for path, following in pairwise(sorted(f"{target.path}/" for item in approved for target in item.targets)):
        if following.startswith(path):
            trees.pop(path[:-1], None)
    return trees


class Walks:
    """Makes the first walk of each tree that one discovery skipped."""

    def __init__(self, skipped: Mapping[str, Target]) -> None:
        self._skipped = dict(skipped)
        self._recent: OrderedDict[str, tuple[float, set[int]]] = OrderedDict()  # By path: when, and the entries.

    def confirm(self, items: Iterable[Item], mounts: Collection[str], *, remember: bool = False) -> bool:
        """Walk the items' trees that nothing has walked yet, and say whether all are as planned.

        With `remember`, these walks also serve `verify` for a moment.
        """
        walks = {}
        for tree in (tree for item in items for each in (item, *item.inner) for tree in each.targets):
            # A source may have walked the tree all the same. If it saw a change, its verdict is already right.
            if (planned := self._skipped.pop(tree.path, None)) and planned.fingerprint == tree.fingerprint:
                try:
                    entries = files.verify(planned._replace(may_unlock=tree.may_unlock), mounts)
                except (files.Changed, OSError):
                    return False
                if remember:
                    walks[tree.path] = entries
        now = time.monotonic()
        self._recent.update((path, (now, entries)) for path, entries in walks.items())
        self._drop_stale()
        return True

    def verify(self, target: Target, mounts: Collection[str]) -> set[int]:
        """Do what `files.verify` does, without a walk if an earlier one can serve."""
        self._drop_stale()
        if target.path in self._recent:
            return self._recent.pop(target.path)[1]
        entries = files.verify(target, mounts)
        self._skipped.pop(target.path, None)
        return entries

    def forget_recent(self) -> None:
        self._recent.clear()

    def _drop_stale(self) -> None:
        while self._recent and time.monotonic() - next(iter(self._recent.values()))[0] > _FRESH_SECONDS:
            self._recent.popitem(last=False)
