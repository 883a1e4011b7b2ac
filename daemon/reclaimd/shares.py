"""Counts hard-linked files truly: their bytes come back to the disk only when every name is deleted."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from reclaimd.kinds import KINDS, LOSS_RANKS
from reclaimd.model import Classification, Item, Share, Verdict

# Beside its files, a conversation has a few index rows and folders. They are no reason to delete it.
NEGLIGIBLE_BYTES = 64 * 1024

Holders = Sequence[tuple[Item, Share]]


def holders_by_key(items: Iterable[Item]) -> Mapping[str, Holders]:
    """Collect, for each set of shared files, the items that have names for them."""
    holders = defaultdict(list)
    for item in items:
        for share in item.shares:
            holders[share.key].append((item, share))
    return holders


def own_bytes(item: Item) -> int:
    """Return the bytes that deleting the item frees, whichever other items are kept."""
    return item.size_bytes - sum(share.counted_bytes for share in item.shares)


def recounted(items: Sequence[Item], kept: Container[str] = ()) -> list[Item]:
    """Give each item the size that it frees if all these items are deleted, except those whose ids are `kept`.

    Shared files count for one item: one that is kept, or else the one with the greatest loss, since a plan with less
    loss would not free them. They count for none if they have a name outside these items, and all of these are deleted.
    """
    counted_by = {}
    for key, holders in holders_by_key(items).items():
        item, share = max(holders, key=lambda each: (each[0].id in kept, LOSS_RANKS[each[0].loss], each[1].path))
        if item.id in kept or len(holders) == share.holders:
            counted_by[key] = share.path
    return [_counting(item, counted_by) if item.shares else item for item in items]


def _counting(item: Item, counted_by: Mapping[str, str]) -> Item:
    sizes, shares = {target.path: target.size_bytes for target in item.targets}, []
    for share in item.shares:
        counted = share.size_bytes if counted_by.get(share.key) == share.path else 0
        sizes[share.path] += counted - share.counted_bytes
        shares.append(share._replace(counted_bytes=counted))
    targets = (each._replace(size_bytes=max(0, sizes[each.path])) if each.linked else each for each in item.targets)
    return item._replace(targets=tuple(targets), shares=tuple(shares))


def gainless_conversations(items: Sequence[Item], going: Container[str]) -> Iterator[tuple[Item, Verdict]]:
    """Yield, with a veto, each conversation among `going` whose record would stay on the disk under another name.

    One that depends on another item among `going` is left out, since keeping it would keep that item too.
    """
    holders = holders_by_key(items)
    freed = {key for key, each in holders.items() if sum(item.id in going for item, _ in each) == each[0][1].holders}
    for item in items:
        if item.id not in going or not KINDS[item.kind].is_conversation or any(k in going for k in item.requirements):
            continue
        gain = own_bytes(item) + sum(share.size_bytes for share in item.shares if share.key in freed)
        staying = [share for share in item.shares if share.key not in freed and share.path in item.paths[-1:]]
        if staying and gain < NEGLIGIBLE_BYTES:
            other = next((share.path for twin, share in holders[staying[0].key] if twin.id not in going), None)
            place = f"at {other}" if other else "outside this scan"
            reason = f"deleting it frees no space, since a hard link {place} keeps its data"
            yield item, Verdict(Classification.PROTECTED, reason)
