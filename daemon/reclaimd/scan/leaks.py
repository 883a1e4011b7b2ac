"""Makes items of a harness's logs, caches and leftovers, and gives each tool output to the sessions that mention it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reclaimd.host.reader import Reader
from reclaimd.kinds import SHRINKS, Kind
from reclaimd.model import Classification, Group, Item, Root, Target, item_id, newest
from reclaimd.sources.base import Leak, Lister, Review, doubt, is_own, may_precede
from reclaimd.sources.session import Session


class Mentions(NamedTuple):
    """What a harness's sessions say about its tool outputs."""

    users: defaultdict[str, list[str]]  # By an output's name: the ids of the items that mention it.
    unread: dict[str, float | None]  # Sessions that may mention any, each with its last write if that is known.
    review: Review = Review()  # Gives the source's own vetoes of an output.


def find_leaks(
    harness: str,
    leaks: Sequence[Leak],
    roots: Sequence[Root],
    reader: Reader,
    uid: int,
    sessions: Sequence[Item],
    mentions: Mentions,
) -> list[Item]:
    """Return the sessions and the leaks.

    An output that only one session mentions becomes part of that session. One that several mention is deleted only
    after all of them.
    """
    lister, loose = Lister(harness, reader), dict[str, Item]()  # By id, since two roles can have the same root.
    own: defaultdict[str, list[Target]] = defaultdict(list)
    shared: defaultdict[str, list[str]] = defaultdict(list)
    by_id = {item.id: item for item in sessions} if mentions.users else {}

    def mentioning(name: str) -> list[Item]:
        return [by_id[user] for user in mentions.users[name]]

    for leak in leaks:
        for match, target in _matches(leak, roots, reader, lister, uid):
            item = _item(harness, leak, target)
            if leak.is_output:
                users = mentions.users[match[match.lastindex or 0]]
                users = users or [each.id for each in leak.guess_users(target, mentioning)]
                written = leak.written_at(target)
                unread = next((path for path, at in mentions.unread.items() if may_precede(written, at)), None)
                vetoes = (doubt(f"{unread} cannot be read, and may need it"),) if unread else ()
                item = item._replace(vetoes=(*vetoes, *(mentions.review.facts(item) or Session()).vetoes))
                if len(users) == 1 and not item.vetoes:
                    own[users[0]].append(target)
                    continue
                for user in users:
                    shared[user].append(item.id)
                item = item if users else _unclaimed(leak, item)
            loose[item.id] = item
    if own or shared:
        sessions = [_with_outputs(session, own, shared) for session in sessions]
    return [*sessions, *loose.values(), *lister.failures]


def _matches(
    leak: Leak, roots: Sequence[Root], reader: Reader, lister: Lister, uid: int
) -> Iterator[tuple[re.Match[str], Target]]:
    measure, name = reader.tree if leak.trees else reader.file, re.compile(leak.name)
    for root in (root for root in roots if root.role == leak.role):
        folders = [root.path]
        for segment in filter(None, leak.folder.split("/")):
            if segment.startswith("("):
                matches = re.compile(segment).fullmatch
                folders = [path for each in folders for path in lister.matching(root.path, each, matches, leak.kind)]
            else:
                folders = [f"{each}/{segment}" for each in folders]
        for folder in folders:
            for match in filter(None, map(name.fullmatch, lister.names(root.path, folder, leak.kind))):
                path = f"{folder}/{match[0]}"
                if (root.owned or is_own(path, uid)) and (target := measure(root.path, path)):
                    yield match, target


def _item(harness: str, leak: Leak, target: Target) -> Item:
    folder, name = os.path.split(target.path)
    return Item(
        id=item_id(harness, "loose", target.path),
        harness=harness,
        kind=leak.kind,
        title=name,
        targets=(target,),
        last_activity=target.mtime,
        project_hint=os.path.relpath(folder, target.root).partition("/")[0] if leak.by_project else None,
        group=Group(f"{target.root}/{leak.shown_in}" if leak.shown_in else folder, leak.group, leak.wording),
    )


def _unclaimed(leak: Leak, output: Item) -> Item:
    """Label an output that no session mentions as a log. Its group's id is still made of the leak's kind."""
    first_kind = "" if leak.kind is Kind.LOG else leak.kind.value  # Groups that have one id must be equal.
    group = output.group and output.group._replace(key=leak.unclaimed or leak.group, first_kind=first_kind)
    is_claimed = any(veto.classification is Classification.PROTECTED for veto in output.vetoes)  # As by a backup.
    return output._replace(kind=Kind.LOG, group=group, orphan=bool(leak.unclaimed) and not is_claimed)


def _with_outputs(item: Item, own: Mapping[str, Sequence[Target]], shared: Mapping[str, Sequence[str]]) -> Item:
    if item.kind in SHRINKS and item.owner and item.owner in own:  # A shrink is as young as its session.
        return item._replace(last_activity=newest(own[item.owner], item.last_activity))
    if item.id not in own and item.id not in shared:
        return item
    files = own.get(item.id, ())
    return item._replace(
        targets=(*files, *item.targets),
        last_activity=newest(files, item.last_activity),
        outputs=(*item.outputs, *shared.get(item.id, ())),
    )
