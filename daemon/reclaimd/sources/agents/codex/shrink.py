"""Which rollouts can be compressed in place, and about how much that would free."""

import math
import os
import re
import sqlite3
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import IO

from reclaimd.host.compressed_size import estimate_compressed_bytes
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.model import Classification, Item, Note, Target, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.agents.codex.index import HARNESS, Folder
from reclaimd.sources.base import unreadable
from reclaimd.sources.kit.databases import reading
from reclaimd.sources.session import Session, Shrink
from reclaimd.units import DAY, format_size

# Earlier releases cannot resume a fork of a compressed thread, and before 0.137 they drop it from their list.
_FIRST_RELEASE, _FIRST_MIGRATION = (0, 152, 0), 52
_RELEASE_NAME = ".".join(map(str, _FIRST_RELEASE))
_RELEASE = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})(-)?")
_RECENT_SECONDS = 30 * DAY

_DISK_BLOCK_BYTES = 4096
_EFFECT = "compressed in place, in a form that Codex reads, so nothing is lost"
# Codex's own work on a rollout that is under way, or was interrupted.
UNFINISHED = (".zst", ".compaction-intent")


def estimate_shrink(home: str, path: str, stream: IO[bytes]) -> tuple[Shrink, ...]:
    """Return a plain rollout's shrink, if that would free a block. The saving is an estimate."""
    status = os.fstat(stream.fileno())
    size, allocated = status.st_size, status.st_blocks * BLOCK_BYTES
    if allocated <= _DISK_BLOCK_BYTES:
        return ()
    packed = estimate_compressed_bytes(stream.fileno(), size)
    saving = allocated - math.ceil(packed / _DISK_BLOCK_BYTES) * _DISK_BLOCK_BYTES
    target = Target(home, path, Shape.UNCOMPRESSED, size_bytes=saving)
    return (Shrink(_EFFECT, target),) if saving >= _DISK_BLOCK_BYTES else ()


def why_not_shrink(
    home: str, items: Sequence[Item], folders: Sequence[Folder], reader: Reader, now: float
) -> list[Note] | None:
    """Return None if a home's Codex can read compressed rollouts. Otherwise return the notes that say why not."""
    try:
        hindrance = _older_codex(folders, reader, now) if items else None
    except (OSError, sqlite3.Error):  # It is reported on the threads.
        return []
    if hindrance is None:
        return None
    gain = format_size(sum(item.size_bytes for item in items))
    text = (
        f"Compressing the rollouts in {home} would free about {gain} and lose nothing, but {hindrance}. "
        f"Compression is offered once you use only Codex {_RELEASE_NAME} or later."
    )
    return [Note(HARNESS, "shrink-needs-upgrade", text)]


def _older_codex(folders: Sequence[Folder], reader: Reader, now: float) -> str | None:
    """Say what shows that a Codex which cannot read compressed rollouts may be in use, if anything does."""
    migration = 0
    creators: list[tuple[float, object]] = []  # For each release, when it last made a thread.
    for root, path in ((folder.root, f"{folder.path}/state_5.sqlite") for folder in folders):
        if os.path.isdir(os.path.dirname(path)) and not is_absent(path):
            with reading(root, path, reader) as database:
                if database.has("_sqlx_migrations", "version") and database.has("threads", "cli_version", "created_at"):
                    run = database.connection.execute
                    migration = max(migration, run("SELECT max(version + 0) FROM _sqlx_migrations").fetchone()[0] or 0)
                    creators += run("SELECT max(ifnull(created_at, 0) + 0), cli_version FROM threads GROUP BY 2")
    if migration < _FIRST_MIGRATION:
        return "no Codex that can read them has run there"
    # The newest thread counts however old it is: nothing since shows that its Codex was given up.
    since = min(now - _RECENT_SECONDS, max((created for created, _release in creators), default=now))
    if any(created >= since and not _reads_compressed(str(release)) for created, release in creators):
        return "the newest thread, or one of the last 30 days, was made by a Codex that cannot read them"
    return None


def _reads_compressed(release: str) -> bool:
    if not (match := _RELEASE.match(release)):
        return False
    numbers, is_preview = tuple(map(int, match.groups()[:3])), match[4]
    return numbers > _FIRST_RELEASE or (numbers == _FIRST_RELEASE and not is_preview)


def keep_unfinished(shrinks: Iterable[Item], unfinished: Container[str]) -> Iterator[tuple[str, Session]]:
    """Yield, after its id, a veto for each shrink of a rollout that has Codex's own unfinished work beside it."""
    for shrink in shrinks:
        if any(each.path in unfinished for each in shrink.targets) and (veto := recheck_shrink(shrink)):
            yield shrink.id, Session(vetoes=(veto,))


def recheck_shrink(item: Item) -> Verdict | None:
    """Look for unfinished work of Codex's on the rollouts that are about to be compressed."""
    paths = (target.path for target in item.targets if target.shape is Shape.UNCOMPRESSED)
    return next(filter(None, map(_unfinished, paths)), None)


def _unfinished(path: str) -> Verdict | None:
    for sibling in (path + suffix for suffix in UNFINISHED):
        try:
            os.lstat(sibling)
        except FileNotFoundError:
            continue
        except OSError as error:
            return unreadable(sibling, error)
        return Verdict(Classification.PROTECTED, f"{sibling} is there, so Codex may be rewriting the rollout")
    return None
