"""Makes items of the piles that may be deleted, and checks each again just before it is."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import NamedTuple

from reclaimd.host.cache import Found
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import FINDER_FILE
from reclaimd.host.walk import Entries
from reclaimd.kinds import Kind
from reclaimd.model import FLOOR_SECONDS, Advice, Classification, Details, Item, Verdict, item_id
from reclaimd.sources.base import Findings, Liveness, is_own, paths_of, present, unreadable
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import About, Row, Strangers
from reclaimd.sources.piles.sizes import branches, size_in_scan
from reclaimd.text import one_line

_BYTECODE = re.compile(r".*\.pyc(\.\d+)?")  # Python writes each under a numbered name first.


class Offered(NamedTuple):
    """An item that has rules of its own, in place of those for its source's sessions."""

    item: Item
    why_kept: Callable[[], Verdict | None]  # Reads the disk again.
    in_use: Callable[[ProcessTable], Verdict | None]
    advice: Advice | None = None


def with_offered(findings: Findings, offered: Iterable[Offered]) -> Findings:
    if not (by_id := {each.item.id: each for each in offered}):
        return findings

    def liveness(table: ProcessTable) -> Liveness:
        of_others = findings.liveness(table)
        return lambda item: by_id[item.id].in_use(table) if item.id in by_id else of_others(item)

    return replace(
        findings,
        items=[*findings.items, *(each.item for each in by_id.values())],
        liveness=liveness,
        recheck=lambda item: by_id[item.id].why_kept() if item.id in by_id else findings.recheck(item),
        advice=lambda: [*findings.advice(), *(each.advice for each in by_id.values() if each.advice)],
    )


def find_offers(row: Row, look: Look) -> Iterator[Offered]:
    for place in row.places:
        for root, offer in product(paths_of(look.roots, place.role), place.offers):
            for folder in look.matching(root, root, offer.folders):
                for path in look.lister.matching(root, folder, re.compile(offer.name).fullmatch, offer.kind):
                    if os.path.isdir(path):
                        describe = partial(offer.describe, look, path)
                        yield from offered_at(look, root, path, offer.kind, describe, offer.strangers)


def offered_at(
    look: Look,
    root: str,
    path: str,
    kind: Kind,
    describe: Callable[[], About],
    strangers: Callable[[str], Strangers] | None = None,
) -> Iterator[Offered]:
    """Yield the item at a path, unless it has just gone or is another user's."""

    def described() -> About:
        try:
            return describe()
        except (OSError, ValueError) as error:
            return About(os.path.basename(path), unreadable(getattr(error, "filename", None) or path, error))

    if not is_own(path, look.env.uid):
        return
    about = described()
    found = _measure(look, root, path, strangers, is_kept=about.kept is not None)
    for target in found.targets:
        vetoes = (*filter(None, [about.kept]), *(Verdict(Classification.DIRTY, each) for each in found.facts or ()))
        item = Item(
            id=item_id(look.harness, kind, path),
            harness=look.harness,
            kind=kind,
            title=one_line(about.title),
            targets=(target._replace(may_unlock=about.may_unlock),),
            last_activity=max(target.mtime, about.last_activity),
            project=about.project,
            main_project=about.main_project,
            in_project=about.in_project,
            vetoes=vetoes,
            details=Details(None if vetoes else about.note),
        )
        advice = Advice(item.harness, path, item.size_bytes, about.remedy, about.command, item.id, deletes=True)
        yield Offered(item, lambda: described().kept, about.in_use, advice if about.remedy else None)


def regular_files(entries: Entries) -> Entries:
    return [each for each in entries if stat.S_ISREG(each[1].st_mode) and each[0] != FINDER_FILE]


def other_than_bytecode(_top: str) -> Strangers:
    return lambda folder, entries: (
        f"{folder}/{name} is not bytecode" for name, _status in regular_files(entries) if not _BYTECODE.fullmatch(name)
    )


def _measure(look: Look, root: str, path: str, strangers: Callable[[str], Strangers] | None, *, is_kept: bool) -> Found:
    """Measure a match. Its facts are the first reason that `strangers` gives, if any."""
    reader = look.reader
    if os.path.islink(path) or not os.path.isdir(path):
        return Found(targets=present(reader.file(root, path)))
    # The index reuses no recent tree, and a tree that no plan can contain needs no fingerprint.
    if is_kept or (reader.cache and look.env.now() - os.lstat(path).st_mtime < FLOOR_SECONDS):
        size = size_in_scan(root, path, reader)
        return Found(targets=present(size and size.target._replace(size_bytes=size.unlinked_bytes)))
    return reader.reuse(f"offer {path}", "", partial(_read_tree, root, path, strangers, reader), whole_trees=True)


def _read_tree(root: str, path: str, strangers: Callable[[str], Strangers] | None, reader: Reader) -> Found:
    for end in branches(root, path, reader)[1] if reader.cache else ():
        reader.empty_directory(root, end)  # The reader notes its stamp.
    found: list[str] = []
    check = strangers(path) if strangers else None

    def visit(folder: str, entries: Entries) -> None:
        if check and not found:
            found.extend(islice(check(folder, entries), 1))

    measured = reader.own_tree(root, path, visit if check else None)
    return Found(targets=present(measured and measured.target), facts=found)
