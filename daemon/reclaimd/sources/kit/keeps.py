"""Extends what keeps a session in its harness to the session's parts, and to its twins.

A twin is the same session in another of the harness's homes, which shares its files by a hard or symbolic link.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.mounts import resolve
from reclaimd.kinds import CONVERSATIONS, SHRINKS, Kind
from reclaimd.model import Classification, Item, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.base import other_directories


def spread_keeps(items: Sequence[Item]) -> Sequence[Item]:
    """Give each session the keeps of its twins, and each subagent and scratchpad the `listed` vetoes of its session."""
    return _passed_down(_shared_with_borrowed(_shared_with_twins(items)))


def with_keeps_of(item: Item, other: Item) -> Item:
    """Add what keeps another item: its pin, its id and paths, and the vetoes that are `listed` or could hide a pin."""
    vetoes = (veto for veto in other.vetoes if veto.listed or veto.failed_read)
    return item._replace(
        named=item.named or other.named,
        vetoes=tuple(dict.fromkeys((*item.vetoes, *vetoes))),
        pinned_as=(*item.pinned_as, other.id, *other.paths),
    )


def _shared_with_borrowed(items: Sequence[Item]) -> Sequence[Item]:
    """Give a session's keeps to the scratchpads and subagents of other sessions that it names, as a fork does.

    The session then no longer lists those in its `outputs`, or they would stay for as long as it does. A scratchpad
    is only made as young as the session.
    """
    parts = {item.id: item for item in items if item.kind in (Kind.SCRATCHPAD, Kind.SUBAGENT)}
    changed: dict[str, Item] = {}
    for session in (item for item in items if not parts.keys().isdisjoint(item.outputs)):
        outputs = tuple(key for key in session.outputs if key not in parts)
        changed[session.id] = changed.get(session.id, session)._replace(outputs=outputs)
        for key in parts.keys() & session.outputs:
            shared = with_keeps_of(changed.get(key, parts[key]), session)
            places = other_directories(shared.project, *shared.directories, session.project, *session.directories)
            used_at = session.last_activity if shared.kind is Kind.SCRATCHPAD else 0.0
            changed[key] = shared._replace(directories=places, last_activity=max(shared.last_activity, used_at))
    return [changed.get(item.id, item) for item in items] if changed else items


def _shared_with_twins(items: Sequence[Item]) -> Sequence[Item]:
    namesakes = defaultdict(list)
    for item in items:
        if item.session and item.kind in CONVERSATIONS:
            namesakes[item.session].append(item)
    changed: dict[str, Item] = {}
    links: dict[str, str] = {}  # By the id of a session: a symbolic link to its file.
    for sessions in (each for each in namesakes.values() if len(each) > 1):
        files = [(item, set(_inodes(item))) for item in sessions]
        for item, own in files:
            # A twin whose folder is a link has no files of its own, only rows.
            for twin in (other for other, its in files if other.id != item.id and own and (own & its or not its)):
                changed[item.id] = with_keeps_of(changed.get(item.id, item), twin)
                links.update((item.id, path) for path in twin.paths if os.path.islink(path))
    for item in items if links else ():
        if item.kind in SHRINKS and item.owner in links and item.targets[-1].shape is Shape.UNCOMPRESSED:
            veto = Verdict(Classification.PROTECTED, f"compressing it would break the link {links[item.owner]}")
            changed[item.id] = item._replace(vetoes=(*item.vetoes, veto))
    return [changed.get(item.id, item) for item in items] if changed else items


def _inodes(item: Item) -> Iterator[tuple[int, int]]:
    """Yield the device and inode that each of an item's paths leads to, and each entry at the top of its trees."""
    paths = item.paths
    for tree in (target for target in item.targets if target.shape is Shape.TREE and not target.problem):
        with suppress(OSError):
            paths += [f"{tree.path}/{name}" for name in os.listdir(tree.path)]
    for path in paths:
        with suppress(OSError):
            status = os.stat(resolve(path))  # `resolve` raises where a mount would hang.
            yield status.st_dev, status.st_ino


def _passed_down(items: Sequence[Item]) -> Sequence[Item]:
    vetoes = ((item.id, veto) for item in items for veto in item.vetoes if veto.listed)
    kept = [each for each in vetoes if each[1].classification is Classification.PROTECTED]  # Policy passes on doubt.
    if not kept:
        return items
    parts = defaultdict(list)
    for item in items:
        if item.owner and item.kind not in SHRINKS:
            parts[item.owner].append(item.id)
    inherited: dict[str, Verdict] = {}
    while kept:
        owner, veto = kept.pop()
        for part in parts.pop(owner, ()):
            inherited[part] = veto._replace(reason=f"its session stays: {veto.reason}")
            kept.append((part, veto))
    return [
        item._replace(vetoes=(*item.vetoes, inherited[item.id])) if item.id in inherited else item for item in items
    ]
