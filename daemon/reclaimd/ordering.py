"""Groups things, and orders things that depend on each other."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def group_by(values: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Collect the values that share a key, in their order. Unlike `itertools.groupby`, this needs no sorting."""
    groups: defaultdict[K, list[T]] = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return dict(groups)


def dependants_first(needs: Mapping[str, Iterable[str | None]]) -> list[str]:
    """Order the keys so that each comes before all that it needs, and otherwise as they are given.

    Keys that need each other, which only a damaged store holds, come last.
    """
    keys = list(needs)
    positions = {key: position for position, key in enumerate(keys)}
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(keys)), ()))
    for key, needed in needs.items():
        for each in needed:
            if each is not None and each in positions:
                sorter.add(positions[each], positions[key])
    with suppress(CycleError):  # The sorter still gives all that the cycle does not hold up.
        sorter.prepare()
    ready, ordered = sorted(sorter.get_ready()), []
    while ready:
        position = heapq.heappop(ready)
        ordered.append(keys[position])
        sorter.done(position)
        for freed in sorter.get_ready():
            heapq.heappush(ready, freed)
    return list(dict.fromkeys([*ordered, *keys]))
