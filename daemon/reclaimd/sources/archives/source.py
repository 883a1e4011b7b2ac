"""reclaimd's own archives. One may be the only copy, so they are offered only when asked for."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from reclaimd.archives.format import ARCHIVE_NAME, RESTORED_SUFFIX, Index, read_index
from reclaimd.archives.places import all_archive_directories
from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.host.records import parse_time
from reclaimd.host.roots import check_link_is_mounted
from reclaimd.kinds import CONVERSATIONS, KINDS, Kind
from reclaimd.model import Details, Item, Root, Verdict, ids_under, item_id, newest, placeless_id
from reclaimd.sources.archives.contents import read_archived_turns
from reclaimd.sources.base import (
    Conversations,
    Findings,
    Lister,
    Search,
    Source,
    doubt,
    essential_root_at,
    may_precede,
    present,
    unreadable,
)
from reclaimd.text import one_line

HARNESS = "archives"


def _locate(search: Search) -> Iterator[Root]:
    """Yield every known directory, since a fork's archive in one may need its source's in another."""
    for directory in all_archive_directories(search.env):
        yield from essential_root_at("archives", directory)
        check_link_is_mounted(directory)


def _discover(roots: Sequence[Root], reader: Reader, _env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    found = [
        archive
        for root in roots
        for path in lister.matching(root.path, root.path, ARCHIVE_NAME.fullmatch, Kind.ARCHIVE)
        for archive in _archive_at(root.path, path, reader)
    ]
    holding, pins = defaultdict(list), defaultdict[str, list[str]](list)
    owners = {index.item: index.owner for _item, index in found if index and index.owner}
    named = {index.item for _item, index in found if index and index.named}
    stores = {root.path for _item, index in found if index and index.needs for root in index.roots}
    for item, index in found:
        if index:
            for key in {index.item, *ids_under(stores, index.harness, index.session)}:
                holding[key].append(item.id)
            # A pin on a conversation's own file or folder had it copied, so the pin keeps the copy too.
            pins[index.item] += [item.id, *item.pinned_as, *(path for _root, path in index.paths)]
    # Names start with their plan's date, so this is the earliest, which could need the most.
    unread = min((item.path for item, index in found if index is None), key=os.path.basename, default=None)
    items = [
        item._replace(
            needs=tuple(key for needed in (*index.requirements, *index.outputs) for key in holding[needed]),
            vetoes=_needed_by_unread(item, index, unread),
            named=not named.isdisjoint(_lineage(index.item, owners)),
            pinned_as=tuple(each for key in _lineage(index.item, owners) for each in pins[key] if each != item.id),
        )
        if index
        else item
        for item, index in found
    ]
    return Findings(items=items + lister.failures)


def _lineage(key: str, owners: Mapping[str, str]) -> list[str]:
    """List an archived item and the sessions that it belongs to. A pin on one, or on its archive, covers the item."""
    chain = [key]
    while (owner := owners.get(chain[-1])) and owner not in chain:
        chain.append(owner)
    return chain


def _needed_by_unread(item: Item, index: Index, unread: str | None) -> tuple[Verdict, ...]:
    """Keep an archive that an unreadable one may need, as a fork's needs that of its source.

    A source is deleted only after its forks, so its archive is no older than their plan, unless it was restored since.
    """
    if unread is None or index.kind not in CONVERSATIONS:
        return ()
    planned, restored = parse_time(os.path.basename(unread).partition("-")[0]), len(item.targets) > 1
    if restored or may_precede(planned, index.created):
        return (doubt(f"{unread} cannot be read, and may need it; repair or move that"),)
    return ()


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
        details=Details("it may be the only copy"),
    )
    try:
        index = read_index(path)
    except (OSError, ValueError) as error:
        yield item._replace(vetoes=(unreadable(path, error),)), None
        return
    inside = index.as_item()
    session = inside._replace(kind=Kind.TRANSCRIPT, session=index.parent or index.session, parent=None)
    keys = (index.item, index.owner, placeless_id(inside), index.owner and placeless_id(session))
    # What was restored may have gone again, for instance in the harness's own sweep.
    note = "it has been restored" if len(targets) > 1 and index.record_is_back else item.details.note
    details = Details(note, remote=index.remote, branch=index.branch)
    item = item._replace(pinned_as=tuple(filter(None, keys)), details=details)
    hint = index.project_hint or ("" if KINDS[index.kind].always_has_project else None)  # "" fits any project.
    item = item._replace(project=index.project, project_hint=hint, directories=index.directories)
    title = one_line(f"{index.harness} {index.kind}: {index.title}")
    yield item._replace(title=title, archived_from=index.harness, last_activity=newest(targets, index.created)), index


SOURCE = Source(
    label="Archives",
    kinds=frozenset({Kind.ARCHIVE}),
    locate=_locate,
    discover=_discover,
    on_request=True,
    conversations=Conversations(turns=read_archived_turns),
)
