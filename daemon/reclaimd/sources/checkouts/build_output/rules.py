"""Rules, written as data, that say which files in a directory a tool made."""

import glob
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.proof import SLACK_NS, Edits, files_in, is_copy, newest


class Listing(NamedTuple):
    """What a tool's own files say about a build."""

    # The files that it made, by path or else by name alone, each with the latest mtime that it can have given them.
    made: Mapping[str, int] = {}
    sources: Sequence[str] = ()  # The directories from which it copies files.


class Rule(NamedTuple):
    """One sort of file that a tool makes. A file must meet every condition."""

    pattern: str  # A regular expression for its path from the top of the directory.
    listed: bool = False  # The tool's listing has it, and it has not been written since.
    copied: bool = False  # It equals a file in one of the listing's sources. Only this can prove a data file.
    until: str = ""  # A glob of the files that the tool writes last. It is not much newer than the newest of them.
    beside: str = ""  # This file exists. The pattern's groups are filled in, as in `\1.dll`.


def edits_by(rules: Sequence[Rule], top: str, listing: Listing, complaint: str) -> Edits:
    """Return the check that every file under `top` meets one of the rules."""
    ends = {rule.until: newest(glob.iglob(f"{glob.escape(top)}/{rule.until}")) for rule in rules if rule.until}
    compiled = [(rule, re.compile(rule.pattern).fullmatch) for rule in rules]

    def meets(rule: Rule, match: re.Match[str], mtime_ns: int) -> bool:
        path = f"{top}/{match[0]}"
        if rule.listed and mtime_ns > listing.made.get(path, listing.made.get(os.path.basename(path), -math.inf)):
            return False
        if rule.until and mtime_ns > ends[rule.until] + SLACK_NS:
            return False
        if rule.beside and not os.path.isfile(f"{top}/{match.expand(rule.beside)}"):
            return False
        return not rule.copied or any(is_copy(path, each, top) for each in _originals(match[0], listing.sources))

    def edits(directory: str, entries: Entries) -> Iterator[str]:
        for name, status in files_in(top, directory, entries):
            if not any(meets(rule, match, status.st_mtime_ns) for rule, test in compiled if (match := test(name))):
                is_listed = f"{top}/{name}" in listing.made
                yield f"{name} may have changed since the build" if is_listed else f"{name} {complaint}"

    return edits


def _originals(name: str, sources: Sequence[str]) -> Iterator[str]:
    """Yield where a file may have been copied from. `Debug/data/a.db` may be a source's `data/a.db`, or its `a.db`."""
    parts = name.split("/")
    return (os.path.join(source, *parts[start:]) for source in sources for start in range(len(parts)))
