"""Copies conversations into the archives before their harness deletes them. It changes nothing of the harness's."""

import errno
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from reclaimd.archives.format import archive_directory, archive_path, damage_of
from reclaimd.archives.rescued import RESCUE_GLOB, check_copies, rescue_plan, stamp_of
from reclaimd.errors import cause_of
from reclaimd.host.disks import floor_bytes, read_disks
from reclaimd.host.reader import Reader
from reclaimd.kinds import CONVERSATIONS, KINDS
from reclaimd.model import Item, Target
from reclaimd.reclaim.archiving.packing import discard_unfinished, index_of, make_directory, pack
from reclaimd.reclaim.targets.files import Changed, measure
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.state.context import Context
from reclaimd.units import MINUTE, format_size

_PATIENCE_SECONDS = MINUTE
_DAMAGED_SUFFIX = ".damaged"
# More than tar and the filesystem add, so that an archive is never larger than expected.
_BYTES_PER_ENTRY, _BYTES_PER_ARCHIVE = 4 * 1024, 64 * 1024

Family = Sequence[Item]  # A conversation that its harness will delete, whole or in part, then its subagents.
Stamps = Collection[tuple[str, str]]  # The item id and the stamp of each copy that reads back.


@dataclass(slots=True)
class Rescued:
    """What became of some conversations."""

    copied: list[Item] = field(default_factory=list)
    unchanged: list[Item] = field(default_factory=list)  # They had a copy already.
    failed: list[tuple[Item, str]] = field(default_factory=list)  # Each with the cause.


def swept_families(items: Sequence[Item]) -> Iterator[Family]:
    subagents = defaultdict(list)
    for item in items:
        if KINDS[item.kind].part_of_owner:
            subagents[item.owner].append(item)
    for item in items:
        if item.details.swept_at is not None:
            family = [item]
            for member in family:
                family += subagents.pop(member.id, ())
            yield family


def rescue(context: Context, families: Sequence[Family], discovery: Discovery, trust_seconds: float) -> Rescued:
    """Give each member of these families an archive, unless it has one of how it is now that reads back.

    A copy that read back within `trust_seconds`, and has not changed, is not read again.
    """
    if not families:
        return Rescued()
    with suppress(OSError), context.state.lock("rescue") as ours:
        if ours:
            discard_unfinished(archive_directory(context.env), RESCUE_GLOB)
    if discovery.reader.only_sessions is not None and any(family[0].outputs for family in families):
        discovery = scan_unrecorded(context, sorted({family[0].harness for family in families})).discovery
    conversations = {item.id: item for item in discovery.items if item.kind in CONVERSATIONS}
    rescued, families = Rescued(), [_with_origins(family, conversations) for family in families]
    copies = check_copies(context, {item.id for family in families for item in family}, trust_seconds)
    stamps, replaced = {(copy.item, copy.stamp) for copy in copies if not copy.damage}, set[str]()
    for family in families:
        wanted = [item for item in family if (item.id, stamp_of(item.targets)) not in stamps]
        causes = [cause for item in wanted if (cause := _try_copy(context, item, discovery, stamps))]
        if not causes:
            replaced.update(item.id for item in family)
        causes += [target.problem for item in family for target in item.targets if target.problem]
        if causes:
            rescued.failed.append((family[0], causes[0]))
        else:
            (rescued.copied if wanted else rescued.unchanged).append(family[0])
    for copy in check_copies(context, replaced):
        if copy.damage:
            with suppress(OSError):
                _set_aside(copy.path)
    return rescued


def _with_origins(family: Family, conversations: Mapping[str, Item]) -> Family:
    """Add the sessions that store a fork's long tool results. The fork `needs` them, so they are restored with it."""
    head, *subagents = family
    origins = [key for key in head.outputs if key in conversations]
    return [head._replace(needs=(*head.needs, *origins)), *subagents, *(conversations[key] for key in origins)]


def _set_aside(copy: str) -> None:
    """Rename a damaged copy. It is not deleted, since it may contain files that the harness has swept since."""
    with suppress(FileNotFoundError):
        os.replace(copy, copy + _DAMAGED_SUFFIX)


def _try_copy(context: Context, item: Item, discovery: Discovery, stamps: Stamps) -> str | None:
    """Return why the item could not be copied whole, if it could not."""
    try:
        with context.state.lock("rescue", patience_seconds=_PATIENCE_SECONDS) as ours:
            return _copy(context, item, discovery, stamps) if ours else "another command is still making a copy"
    except Changed:
        return "it changed while it was being copied"
    except OSError as error:
        return f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error)


def _copy(context: Context, item: Item, discovery: Discovery, stamps: Stamps) -> str | None:
    # Measured afresh, since the index misses a side file that was edited in place.
    reader = Reader(mounts=discovery.reader.mounts)
    present = list(filter(None, (measure(target, reader) for target in item.targets)))
    if not present or present[-1].path != item.path:
        return "it is gone already"
    if problem := present[-1].problem:
        return problem
    # A side file that cannot be read must not cost the conversation itself.
    targets = [target for target in present if not target.problem]
    now = context.env.now()
    index = index_of(item, targets, rescue_plan(now, present), now, discovery.roots[item.harness])
    path = archive_path(context.env, index.plan, item.id)
    # The fresh stamp can differ from the scan's, and an earlier day's copy has another name.
    if (item.id, stamp_of(present)) not in stamps and damage_of(path):
        _check_room(context, targets)
        _set_aside(path)
        pack(path, index, targets, reader.mounts)
    return next((target.problem for target in present if target.problem), None)


def _check_room(context: Context, targets: Sequence[Target]) -> None:
    """Raise OSError unless the disk stays above its floor, even if nothing of the targets compresses."""
    make_directory(directory := archive_directory(context.env))
    needed = _BYTES_PER_ARCHIVE + sum(each.size_bytes + (each.entries + 1) * _BYTES_PER_ENTRY for each in targets)
    for disk in read_disks([directory]):
        if disk.free_bytes - needed < (floor := floor_bytes(disk, context.settings.alerts)):
            raise OSError(errno.ENOSPC, f"less than alerts.min_free ({format_size(floor)}) would be left on the disk")
