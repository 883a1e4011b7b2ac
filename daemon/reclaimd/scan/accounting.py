"""The bytes under a harness's roots that belong to none of its items, so that a scan adds up to `du`."""

import contextlib
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from reclaimd.host.reader import Reader
from reclaimd.host.walk import open_directory, walk
from reclaimd.kinds import CONVERSATIONS, SHRINKS
from reclaimd.model import Note, Target, is_within
from reclaimd.scan.discovery import Discovery
from reclaimd.scan.totals import total_bytes
from reclaimd.shapes import Shape
from reclaimd.sources import source_named
from reclaimd.sources.base import UNKNOWN_LAYOUT, UUID, Pile, Source
from reclaimd.text import plain
from reclaimd.units import format_size

LARGE_STORE_BYTES = 10**9
_LARGEST = 10
_DEPTH = 4
_SMALL_FILE_BYTES = 10**5
_DOMINANT_SHARE = 0.9
_LIKE_A_TRANSCRIPT = re.compile(rf"(?:{UUID}|/session-[0-9]).*\.jsonl$")


class Entry(NamedTuple):
    path: str
    size_bytes: int


class Account(NamedTuple):
    other_bytes: int
    largest: Sequence[Entry]  # Of "other".
    elsewhere: Mapping[str, int]  # Bytes under these roots that the scan lists under another harness, by its name.
    stray_transcript: str | None  # A file in "other" that looks like a conversation.
    top: Sequence[Entry] = ()  # "Other", by entry of a root. A database is less its rows, and so may be negative.


class _Unclaimed:
    """What no item claims under one root: the total, and the size of each entry near the top."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.total = 0
        self.children: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.stray_transcript: str | None = None

    def measure(self, claimed: set[str], reader: Reader) -> None:
        with contextlib.suppress(OSError), open_directory(self.root) as fd:
            self.total += reader.allocated(os.fstat(fd))
            for _fd, folder, entries in walk(fd, self.root, reader.mounts, skip=claimed, on_error=lambda _: None):
                reader.on_measure()
                self._add_entries(folder, entries or [], reader)

    def add(self, path: str, size_bytes: int) -> None:
        self.total += size_bytes
        folder = self.root
        for name in path[len(self.root) :].split("/", _DEPTH + 1)[1 : _DEPTH + 1]:
            child = f"{folder}/{name}"
            self.children[folder][child] += size_bytes
            folder = child

    def largest(self) -> Iterator[Entry]:
        """Yield the root's largest entries.

        Where one thing inside makes up nearly all of an entry, yield that instead.
        """
        for path, size in self.children[self.root].most_common(_LARGEST):
            while (inner := self.children[path].most_common(1)) and inner[0][1] >= size * _DOMINANT_SHARE:
                path, size = inner[0]
            # Rows are taken off their database's own file, though they may still lie in its WAL.
            if (size := min(size, self.total)) > 0:
                yield Entry(path, size)

    def _add_entries(self, folder: str, entries: Sequence[tuple[str, os.stat_result]], reader: Reader) -> None:
        small = 0
        for name, status in entries:
            size = reader.allocated(status)
            if folder == self.root or size > _SMALL_FILE_BYTES:
                self.add(f"{folder}/{name}", size)
            else:
                small += size
            if name.endswith(".jsonl") and stat.S_ISREG(status.st_mode) and not self.stray_transcript:
                path = f"{folder}/{name}"
                self.stray_transcript = path if _LIKE_A_TRANSCRIPT.search(path, len(self.root)) else None
        if small:
            self.add(folder, small)


def take_accounts(discovery: Discovery, harnesses: Sequence[str]) -> dict[str, Account]:
    """Return each harness's account. A byte is counted under one harness only, however their roots and items nest."""
    targets: defaultdict[tuple[str, str], list[Target]] = defaultdict(list)
    for item in discovery.items:
        for target in item.targets if item.harness in harnesses and item.kind not in SHRINKS else ():
            targets[item.harness, target.root].append(target)
    guests = [guest for name in harnesses for guest in source_named(name).layout.guests if guest in discovery.roots]
    owning = reversed([*harnesses, *guests])
    owners = {root.path: name for name in owning for root in discovery.roots[name] if root.owned}
    unclaimed = _measure(list(owners), [target for each in targets.values() for target in each], discovery.reader)

    accounts = {}
    for name in harnesses:
        tops = [root.path for root in discovery.roots[name] if root.owned]
        own = [each for each in unclaimed if owners[each.root] == name]
        below, elsewhere = tuple(f"{top}/" for top in tops), Counter[str]()
        for each in unclaimed:
            if f"{each.root}/".startswith(below):
                elsewhere[owners[each.root]] += max(0, each.total)
        for (harness, root), theirs in targets.items():
            if harness != name and any(is_within(root, top) or is_within(top, root) for top in tops):
                elsewhere[harness] += sum(target.size_bytes for target in theirs if target.path.startswith(below))
        entries = sorted((entry for each in own for entry in each.largest()), key=lambda entry: -entry.size_bytes)
        accounts[name] = Account(
            other_bytes=sum(max(0, each.total) for each in own),
            largest=entries[:_LARGEST],
            elsewhere={harness: size for harness, size in elsewhere.items() if size and harness != name},
            stray_transcript=next(filter(None, (each.stray_transcript for each in own)), None),
            top=[Entry(*entry) for each in own for entry in each.children[each.root].items()],
        )
    return accounts


def _measure(roots: Sequence[str], targets: Sequence[Target], reader: Reader) -> list[_Unclaimed]:
    whole = (Shape.FILE, Shape.TREE)
    claimed = {each.path for each in targets if each.shape in whole and not each.problem}
    # The deepest first, so that a path is charged to the nearest root above it.
    measured = [
        _Unclaimed(root)
        for root in sorted(roots, key=len, reverse=True)
        if not any(root[:end] in claimed for end, letter in enumerate(f"{root}/") if letter == "/")
    ]
    # Rows, free pages and bare directories are parts of what the walk counts whole.
    for part in (each for each in targets if each.size_bytes and each.path not in claimed):
        if holder := next((each for each in measured if is_within(part.path, each.root)), None):
            holder.add(part.path, -part.size_bytes)
    claimed.update(roots)
    for each in measured:
        each.measure(claimed, reader)
    return measured


def known_pile(source: Source, path: str) -> Pile | None:
    return next((pile for pile in source.layout.piles if PurePosixPath(path).match(pile.pattern)), None)


def layout_warnings(discovery: Discovery, accounts: Mapping[str, Account]) -> Iterator[Note]:
    """Warn of stores whose layout seems to have changed, so that they do not pass for empty."""
    for name, account in accounts.items():
        source, findings = source_named(name), discovery.findings[name]
        items = findings.items
        if source.kinds.isdisjoint(CONVERSATIONS) or any(note.code == UNKNOWN_LAYOUT for note in findings.notes):
            continue
        cause = None
        known = sum(entry.size_bytes for entry in account.top if known_pile(source, entry.path))
        unknown = account.other_bytes - max(0, known)
        if not any(item.kind in CONVERSATIONS and not item.orphan for item in items):
            expected = list(source.layout.watched(discovery.roots[name]))
            if account.stray_transcript:
                cause = f"No session was recognised, yet {plain(account.stray_transcript)} looks like one."
            elif expected and _has_unknown_entry(source, account) and not any(map(os.path.isdir, expected)):
                cause = f"It is installed, but no session was found in {plain(expected[0])}."
        if not cause and unknown >= LARGE_STORE_BYTES / 2:
            total = account.other_bytes + total_bytes(items)
            if total >= LARGE_STORE_BYTES and unknown > total / 2:
                cause = f"{format_size(unknown)} of its {format_size(total)} is not recognised."
        if cause:
            yield Note(name, UNKNOWN_LAYOUT, f"{cause} The layout may have changed: check for a newer reclaimd.")


def _has_unknown_entry(source: Source, account: Account) -> bool:
    return any(entry.size_bytes > 0 and not known_pile(source, entry.path) for entry in account.top)
