"""Logs and leftovers that are known by their names alone."""

import re
from collections.abc import Iterator

from reclaimd.host.reader import Reader
from reclaimd.model import Item, Kind
from reclaimd.sources.base import Lister, is_own, loose, present


def loose_files(
    harness: str,
    reader: Reader,
    lister: Lister,
    root: str,
    directory: str,
    name: re.Pattern[str],
    kind: Kind,
    noun: str,
    *,
    uid: int | None = None,
) -> Iterator[Item]:
    """Give `uid` for a directory that several users share."""
    for path in lister.matching(root, directory, name.fullmatch, kind):
        if uid is None or is_own(path, uid):
            yield from (loose(harness, kind, target, noun) for target in present(reader.file(root, path)))
