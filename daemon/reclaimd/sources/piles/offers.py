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
from reclaimd.model import FLOOR_SECONDS, Advice, Classification, Details, Item, Target, Verdict, item_id
from reclaimd.sources.base import Findings, Liveness, is_own, paths_of, present, uninspectable, unreadable
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import About, Offer, Row, Strangers
from reclaimd.sources.piles.sizes import branches, size_in_scan
from reclaimd.text import one_line

_BYTECODE = re.compile(r".*\.pyc(\.\d+)?")  # Python writes each under a numbered name first.


class Offered(NamedTuple):
    """An item that has rules of its own, in place of those for its source's sessions."""

    item: Item
    about: About


def with_offered(findings: Findings, offered: Iterable[Offered]) -> Findings:
    if not (by_id := {each.item.id: each for each in offered}):
        return findings

    def liveness(table: ProcessTable) -> Liveness:
        of_others = findings.liveness(table)
        return lambda item: _in_use(by_id[item.id].about, table) if item.id in by_id else of_others(item)

    advice = [
        Advice(item.harness, item.path, item.size_bytes, about.remedy, about.command, item.id, deletes=True)
        for item, about in by_id.values()
        if about.remedy
    ]
    return replace(
        findings,
        items=[*findings.items, *(each.item for each in by_id.values())],
        liveness=liveness,
        recheck=lambda item: reason_to_keep(by_id[item.id].about) if item.id in by_id else findings.recheck(item),
        advice=lambda: [*findings.advice(), *advice],
    )


def find_offers(row: Row, look: Look) -> Iterator[Offered]:
    for place in row.places:
        for root, offer in product(paths_of(look.roots, place.role), place.offers):
            for folder in look.matching(root, root, offer.folders):
                for path in look.lister.matching(root, folder, re.compile(offer.name).fullmatch, offer.kind):
                    if os.path.isdir(path) and is_own(path, look.env.uid):
                        about = _describe(offer, look, path)
                        yield from offered_at(look, root, path, offer.kind, about, offer.strangers)


def offered_at(
    look: Look, root: str, path: str, kind: Kind, about: About, strangers: Callable[[str], Strangers] | None = None
) -> Iterator[Offered]:
    """Yield the item at a path, unless it has just gone."""
    kept = reason_to_keep(about)
    found = _measure(look, root, path, strangers, is_kept=kept is not None)
    changes = [Verdict(Classification.DIRTY, reason) for reason in found.facts or ()]
    for target in found.targets:
        yield offered_as(look.harness, kind, target, about, kept, *changes)


def offered_as(harness: str, kind: Kind, target: Target, about: About, *vetoes: Verdict | None) -> Offered:
    item = Item(
        id=item_id(harness, kind, target.path),
        harness=harness,
        kind=kind,
        title=one_line(about.title),
        targets=(target._replace(may_unlock=about.may_unlock),),
        last_activity=max(target.mtime, about.last_activity),
        project=about.project,
        main_project=about.main_project,
        in_project=about.in_project,
        vetoes=tuple(filter(None, vetoes)),
        locks=about.locks,
        details=Details(None if any(vetoes) else about.note),
    )
    return Offered(item, about)


def _describe(offer: Offer, look: Look, path: str) -> About:
    try:
        return offer.describe(look, path)
    except (OSError, ValueError) as error:
        veto = unreadable(getattr(error, "filename", None) or path, error)
        return About(os.path.basename(path), lambda: veto)


def reason_to_keep(about: About) -> Verdict | None:
    try:
        return about.why_kept()
    except (OSError, ValueError) as error:
        return unreadable(getattr(error, "filename", None) or "cannot tell whether it is in use", error)


def _in_use(about: About, table: ProcessTable) -> Verdict | None:
    return about.in_use(table) or uninspectable(table.programs(*about.programs) if about.programs else ())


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
