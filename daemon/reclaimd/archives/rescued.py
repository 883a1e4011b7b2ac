"""Names and checks the archives that are rescued copies.

No plan made them. In place of a plan's id they have the date and a stamp of what was copied, so the directory's
listing shows which state each one is of. A copy counts only if it reads back.
"""

import glob
import json
import math
import os
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import NamedTuple

from reclaimd.archives.format import ARCHIVE_NAME, archive_directory, damage_of
from reclaimd.host.fingerprints import digest, file_fingerprint
from reclaimd.host.records import read_document
from reclaimd.model import Target, newest
from reclaimd.shapes import Shape
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.units import format_date

_STAMP_DIGITS = 12  # A plan's id has four.
_RESCUE_PLAN = re.compile(rf"[0-9]{{8}}-[0-9a-f]{{{_STAMP_DIGITS}}}")
RESCUE_GLOB = f"????????-{'[0-9a-f]' * _STAMP_DIGITS}-*"
_READ_BACK_FILE, _READ_BACK_BYTES = "copies-read.json", 64 * 2**20


class Copy(NamedTuple):
    path: str
    item: str
    stamp: str
    damage: str | None  # Why it does not read back.


def stamp_of(targets: Sequence[Target]) -> str:
    """Digest a conversation's state, and what of it cannot be read.

    Missing side files are no change: a sweep deletes them first, and a new copy would only contain less.
    """
    unread = (target.path for target in targets if target.problem)
    files = (target for target in targets if target.shape is Shape.FILE)
    return digest([targets[-1].fingerprint, repr(newest(files)), *unread])[:_STAMP_DIGITS]


def rescue_plan(now: float, targets: Sequence[Target]) -> str:
    return f"{format_date(now).replace('-', '')}-{stamp_of(targets)}"


def is_rescue(plan: str) -> bool:
    return _RESCUE_PLAN.fullmatch(plan) is not None


def check_copies(context: Context, items: Container[str] | None = None, trust_seconds: float = math.inf) -> list[Copy]:
    """List the rescued copies of some items, or of all, and say which do not read back.

    Reading takes time, so a copy that read back within `trust_seconds` is read again only if its file has changed.
    """
    directory, now, copies = archive_directory(context.env), context.env.now(), []
    earlier, read_back = _load_read_back(context), {}
    for name in filter(None, map(ARCHIVE_NAME.fullmatch, sorted(glob.glob(RESCUE_GLOB, root_dir=directory)))):
        path, key = f"{directory}/{name[0]}", name[0]
        with suppress(OSError):
            key += f" {file_fingerprint(os.stat(path))}"
        read_at = earlier.get(key)
        if items is None or name["item"] in items:
            damage = None
            if read_at is None or abs(now - read_at) >= trust_seconds:
                read_at = None if (damage := damage_of(path)) else now
            copies.append(Copy(path, name["item"], name["plan"].partition("-")[2], damage))
        if read_at is not None:
            read_back[key] = read_at
    if read_back != earlier:
        with suppress(OSError):  # It only saves reading.
            write_atomically(f"{context.state.directory}/{_READ_BACK_FILE}", json.dumps(read_back))
    return copies


def damaged_copies(context: Context) -> list[Copy]:
    return [copy for copy in check_copies(context) if copy.damage]


def _load_read_back(context: Context) -> dict[str, float]:
    """Return when each copy last read back, by its name and fingerprint."""
    try:
        stored = read_document(f"{context.state.directory}/{_READ_BACK_FILE}", _READ_BACK_BYTES)
    except (OSError, ValueError):
        return {}
    return {key: at for key, at in stored.items() if isinstance(at, int | float)}
