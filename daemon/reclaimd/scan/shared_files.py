"""Tells each item which of its files have a hard link outside it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from reclaimd.host.fingerprints import digest
from reclaimd.host.hardlinks import Links, enclosed
from reclaimd.model import Item, Share
from reclaimd.sources.base import Findings

_NOTE = "hard links count only if every name is deleted"


def with_shares(findings: Mapping[str, Findings], links: Links) -> Mapping[str, Findings]:
    """Set `Item.shares`. `links` has the hard-linked files that were found while the items were measured."""
    if not links.sizes and not any(links.bundles.values()):
        return findings
    items = (item for each in findings.values() for item in each.items)
    shares = _shares_by_path(links, {target.path for item in items for target in item.targets if target.linked})

    def sharing(item: Item) -> Item:
        if not (own := tuple(share for each in item.targets if each.linked for share in shares.get(each.path, ()))):
            return item
        return item._replace(shares=own, details=item.details._replace(note=item.details.note or _NOTE))

    return {name: replace(each, items=list(map(sharing, each.items))) for name, each in findings.items()}


def _shares_by_path(links: Links, targets: set[str]) -> Mapping[str, list[Share]]:
    # By the targets that have a name of the files, and the number of places that do: the bytes that each path counted.
    groups: defaultdict[tuple[tuple[str, ...], int], Counter[str]] = defaultdict(Counter)
    for (number, names), size_bytes in links.sizes.items():
        inside = {path: times for path, times in names if path in targets}
        holders = len(inside) + (sum(inside.values()) < number)
        groups[tuple(sorted(inside)), holders][names[0][0]] += size_bytes
    for paths, size_bytes in _between_build_trees(links, targets):
        groups[paths, len(paths)][""] += size_bytes  # No tree has counted them yet.
    shares = defaultdict(list)
    for (paths, holders), counted in groups.items():
        key = digest([*paths, str(holders)])
        for path in paths:
            if (holders > 1 and counted.total()) or counted[path] < counted.total():
                shares[path].append(Share(key, holders, counted.total(), path, counted[path]))
    return shares


def _between_build_trees(links: Links, targets: set[str]) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield the build trees that together have every name of some files, with the size of those files."""
    bundles = {path: links.bundles[path] for path in sorted(targets & links.bundles.keys())}
    keys, paths = enclosed(bundles), defaultdict(list)
    for path, of_tree in bundles.items():
        for key, size_bytes, _links, _inside in of_tree:
            if key in keys:
                paths[key, size_bytes].append(path)
    return ((tuple(each), size_bytes) for (_key, size_bytes), each in paths.items())
