"""reclaimd's own archives. One may be the only copy, so they are offered only when asked for."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.model import CONVERSATIONS, Item, Kind, Root, item_id, newest
from reclaimd.sources.archives.format import ARCHIVE_NAME, RESTORED_SUFFIX, Index, archive_directory, read_index
from reclaimd.sources.base import Findings, Lister, Search, Source, doubt, present, root_at, unreadable
from reclaimd.text import one_line

HARNESS = "archives"


def _locate(search: Search) -> Iterator[Root]:
    yield from root_at("archives", archive_directory(search.env))


def _discover(roots: Sequence[Root], reader: Reader, _env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    found = [
        archive
        for root in roots
        for path in lister.matching(root.path, root.path, ARCHIVE_NAME.fullmatch, Kind.ARCHIVE)
        for archive in _archive_at(root.path, path, reader)
    ]
    holding = defaultdict(list)
    for item, index in found:
        if index:
            holding[index.item].append(item.id)
    # The archive of a fork is of no use without that of its source, and one that cannot be read may be a fork's.
    unread = [item.path for item, index in found if index is None][:1]
    doubts = tuple(doubt(f"{path} cannot be read, and may need it; repair or move that") for path in unread)
    items = [
        replace(
            item,
            needs=tuple(key for needed in index.requirements for key in holding[needed]),
            vetoes=doubts if index.kind in CONVERSATIONS else (),
        )
        if index
        else item
        for item, index in found
    ]
    return Findings(items=items + lister.failures)


def _archive_at(root: str, path: str, reader: Reader) -> Iterator[tuple[Item, Index | None]]:
    if (file := reader.file(root, path)) is None:
        return
    name, targets = path.rpartition("/")[2], present(reader.file(root, path + RESTORED_SUFFIX), file)
    item = Item(
        id=item_id(HARNESS, name),
        harness=HARNESS,
        kind=Kind.ARCHIVE,
        title=name,
        targets=targets,
        last_activity=newest(targets),
        note="it may be the only copy",
    )
    try:
        index = read_index(path)
    except (OSError, ValueError) as error:
        yield replace(item, vetoes=(unreadable(path, error),)), None
        return
    # What was restored may have gone again, for instance in the harness's own sweep.
    if len(targets) > 1 and os.path.lexists(index.record):
        item = replace(item, note="it has been restored")
    title = one_line(f"{index.harness} {index.kind}: {index.title}")
    yield replace(item, title=title, project=index.project, last_activity=newest(targets, index.created)), index


SOURCE = Source(label="Archives", kinds=frozenset({Kind.ARCHIVE}), locate=_locate, discover=_discover, on_request=True)
