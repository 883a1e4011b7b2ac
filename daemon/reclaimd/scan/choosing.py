"""Chooses the items that free an amount with the least loss. It does no I/O."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

from reclaimd.kinds import LOSS_RANKS, RANKS, Loss
from reclaimd.model import Item
from reclaimd.ordering import dependants_first
from reclaimd.scan.totals import less_their_shrinks, without_superseded
from reclaimd.shares import NEGLIGIBLE_BYTES, own_bytes


def choose(candidates: Sequence[Item], size_bytes: int, first: Container[str] = ()) -> list[Item] | None:
    """Return the candidates that free `size_bytes` with the least loss, or None if all of them free less.

    Those whose ids are in `first` are all chosen. The rest go by loss, then oldest first. An item is chosen only after
    everything that depends on it.
    """
    # Every shrink is chosen before any conversation, whose deletion then adds only the rest of its bytes.
    ranked = sorted(
        less_their_shrinks(useful := worth_deleting(candidates, first), useful),
        key=lambda item: (LOSS_RANKS[item.loss], RANKS[item.kind], item.last_activity, item.id),
    )
    by_id, chosen = {item.id: item for item in ranked if item.id not in first}, _Chosen()
    chosen.add(item for item in ranked if item.id in first)
    for key in dependants_first({key: item.requirements for key, item in by_id.items()}):
        if chosen.freed_bytes >= size_bytes:
            break
        chosen.add([by_id[key]])
    if chosen.freed_bytes < size_bytes:
        return None
    _spare_conversations(chosen, size_bytes, first)
    return without_superseded([item for item in candidates if item.id in chosen.items])


def worth_deleting(candidates: Sequence[Item], first: Container[str] = ()) -> list[Item]:
    """Leave out the items that are mostly rows whose space cannot come back now, unless their ids are in `first`."""
    return with_dependants(candidates, lambda item: item.waiting_bytes <= item.size_bytes or item.id in first)


def with_dependants(items: Sequence[Item], is_wanted: Callable[[Item], bool]) -> list[Item]:
    """Return the items that are wanted, and those that must be deleted before them."""
    ids = {item.id for item in items if is_wanted(item)}
    while more := {item.id for item in items if item.id not in ids and not ids.isdisjoint(item.requirements)}:
        ids |= more
    return [item for item in items if item.id in ids]


class _Chosen:
    """Some items, and what deleting them frees. A hard-linked file counts while all its names are among them."""

    def __init__(self) -> None:
        self.items: dict[str, Item] = {}
        self.freed_bytes = 0
        self._holders: Counter[str] = Counter()  # By the key of a share.

    def add(self, items: Iterable[Item]) -> None:
        for item in items:
            self.items[item.id] = item
            self.freed_bytes += _sure_bytes(item)
            for share in item.shares:
                self._holders[share.key] += 1
                self.freed_bytes += share.size_bytes if self._holders[share.key] == share.holders else 0

    def remove(self, item: Item) -> None:
        del self.items[item.id]
        self.freed_bytes -= _sure_bytes(item)
        for share in item.shares:
            self.freed_bytes -= share.size_bytes if self._holders[share.key] == share.holders else 0
            self._holders[share.key] -= 1


def _sure_bytes(item: Item) -> int:
    """Return what an item frees by itself. Policy keeps a conversation whose hard links leave it almost nothing."""
    if not item.shares:
        return item.size_bytes
    own = own_bytes(item)
    return 0 if item.loss is Loss.HISTORY and own < NEGLIGIBLE_BYTES else own


def _spare_conversations(chosen: _Chosen, size_bytes: int, first: Container[str]) -> None:
    """Drop the conversations that are not needed to reach the size. Start with the smallest, to keep the most."""

    def order(item: Item) -> tuple[int, float]:
        return _sure_bytes(item) + sum(share.size_bytes for share in item.shares), -item.last_activity

    added = (item for item in chosen.items.values() if item.id not in first)
    conversations = sorted((item for item in added if item.loss is Loss.HISTORY), key=order)
    # Dropping a conversation can leave its twin with nothing to free, so those get a second turn.
    for item in (*conversations, *(each for each in conversations if each.shares)):
        spared, pending = [], [item.id]
        while pending and chosen.freed_bytes >= size_bytes:
            if each := chosen.items.get(pending.pop()):
                chosen.remove(each)
                spared.append(each)
                pending += each.requirements  # Keeping a conversation keeps everything that it depends on.
        if chosen.freed_bytes < size_bytes:
            chosen.add(spared)
