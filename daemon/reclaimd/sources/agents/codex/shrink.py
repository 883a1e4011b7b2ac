"""Which rollouts can be compressed in place, and about how much that would free."""

import math
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from reclaimd.host.cache import Found
from reclaimd.host.fingerprints import digest
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader, describe
from reclaimd.host.records import open_regular
from reclaimd.model import Classification, Item, Note, Shape, Target, Verdict
from reclaimd.sources.agents.codex.index import Folder
from reclaimd.sources.agents.codex.threads import HARNESS
from reclaimd.sources.base import Findings, unreadable
from reclaimd.sources.kit.databases import reading
from reclaimd.sources.kit.shrinks import shrink_of
from reclaimd.units import DAY, format_size

# Earlier releases cannot resume a fork of a compressed thread, and before 0.137 they drop it from their list.
_FIRST_RELEASE, _FIRST_MIGRATION = (0, 152, 0), 52
_RELEASE_NAME = ".".join(map(str, _FIRST_RELEASE))
_RELEASE = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})(-)?")
_RECENT_SECONDS = 30 * DAY

_SAMPLES, _SAMPLE_BYTES = 3, 16 * 1024
_DISK_BLOCK_BYTES = 4096
_EFFECT = "compressed in place, in a form that Codex reads, so nothing is lost"
# Codex's own work on a rollout that is under way, or was interrupted.
_UNFINISHED = (".zst", ".compaction-intent")


def find_shrinks(home: str, threads: Sequence[Item], folders: Sequence[Folder], reader: Reader, now: float) -> Findings:
    """Return an item for each thread with a plain rollout, or a note if this home's Codex could not read the result."""
    try:
        items = list(_shrinks(home, threads, reader))
        hindrance = _older_codex(folders, reader, now) if items else None
    except (OSError, sqlite3.Error):  # It is reported on the threads.
        return Findings(items=[])
    if hindrance is None:
        # The smallest first, so that on a full disk each makes room for the next.
        return Findings(items=sorted(items, key=lambda item: item.size_bytes))
    gain = format_size(sum(item.size_bytes for item in items))
    text = (
        f"Compressing the rollouts in {home} would free about {gain} and lose nothing, but {hindrance}. "
        f"It is offered once you upgrade to Codex {_RELEASE_NAME} or later and use only that."
    )
    return Findings(items=[], notes=[Note(HARNESS, "shrink-needs-upgrade", text)])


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


def _shrinks(home: str, threads: Sequence[Item], reader: Reader) -> Iterator[Item]:
    folders = defaultdict(list)
    for file in (file for thread in threads for file in thread.targets if _is_plain_rollout(file)):
        folders[file.path.rpartition("/")[0]].append(file)
    savings, unfinished = dict[str, int](), set[str]()
    for folder, files in folders.items():
        savings |= _savings(folder, files, reader)
        names = (name for name in reader.names(home, folder) if name.endswith(_UNFINISHED))
        unfinished.update(f"{folder}/{name.rpartition('.')[0]}" for name in names)
    for thread in threads:
        if files := [file for file in thread.targets if savings.get(file.path, 0) >= _DISK_BLOCK_BYTES]:
            targets = [file._replace(shape=Shape.UNCOMPRESSED, size_bytes=savings[file.path]) for file in files]
            vetoes = [veto for file in files if file.path in unfinished and (veto := _unfinished(file.path))]
            yield shrink_of(thread, targets, _EFFECT, vetoes)


def _is_plain_rollout(file: Target) -> bool:
    """Say whether a file is a rollout worth compressing. A hard-linked one is not: its twin would keep the bytes."""
    return file.path.endswith(".jsonl") and file.size_bytes > _DISK_BLOCK_BYTES and not file.linked


def recheck_shrink(item: Item) -> Verdict | None:
    """Look again for unfinished work of Codex's on the rollouts that are about to be compressed."""
    paths = (target.path for target in item.targets if target.shape is Shape.UNCOMPRESSED)
    return next(filter(None, map(_unfinished, paths)), None)


def _unfinished(path: str) -> Verdict | None:
    for sibling in (path + suffix for suffix in _UNFINISHED):
        try:
            os.lstat(sibling)
        except FileNotFoundError:
            continue
        except OSError as error:
            return unreadable(sibling, error)
        return Verdict(Classification.PROTECTED, f"{sibling} is there, so Codex may be rewriting the rollout")
    return None


def _savings(folder: str, files: Sequence[Target], reader: Reader) -> dict[str, int]:
    """Return, by path, about how much each of a folder's rollouts would save. A repeat scan reads none of them."""

    def estimate() -> Found:
        savings, unread = {}, []
        for file in files:
            try:
                blocks = math.ceil(_packed(file.path) / _DISK_BLOCK_BYTES)
                savings[file.path] = file.size_bytes - blocks * _DISK_BLOCK_BYTES
            except OSError as error:  # With a problem among its targets, the result is not kept for the next scan.
                unread.append(file._replace(problem=describe(error, file.path)))
        return Found(targets=unread, facts=savings)

    inputs = digest(file.path + file.fingerprint for file in files)
    return dict(reader.reuse(f"{folder}\0savings", inputs, estimate).facts)


def _packed(path: str) -> int:
    """Estimate the compressed size from a few samples. It errs high, since they miss what repeats over a distance."""
    import zstandard  # noqa: PLC0415 - Slow to import, and a repeat scan has no use for it.

    with open_regular(path) as stream:
        size = os.fstat(stream.fileno()).st_size
        starts = (size * number // _SAMPLES for number in range(_SAMPLES))
        length = min(_SAMPLE_BYTES, size // _SAMPLES)
        sample = b"".join(os.pread(stream.fileno(), length, start) for start in starts)
    return size * len(zstandard.compress(sample, 1)) // max(1, len(sample))
