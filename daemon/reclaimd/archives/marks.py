"""The mark beside an archive that has been put back. It is empty, unless its session had to take another id."""

import glob
import json
import os
from collections import defaultdict
from contextlib import suppress

from reclaimd.archives.format import ARCHIVE_NAME, RESTORED_SUFFIX, archive_directory
from reclaimd.host.environment import Environment
from reclaimd.host.records import read_document
from reclaimd.sources.kit.placement import Identity
from reclaimd.state.files import discard, write_atomically

FORMAT = 1


def mark_restored(archive: str) -> None:
    os.close(os.open(archive + RESTORED_SUFFIX, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))


def mark_renamed(archive: str, identity: Identity) -> None:
    write_atomically(archive + RESTORED_SUFFIX, json.dumps({"format": FORMAT, **identity._asdict()}))


def unmark(archive: str) -> None:
    discard(archive + RESTORED_SUFFIX)


def read_renames(env: Environment) -> defaultdict[str, list[Identity]]:
    """Return, by an archived item's id, what it was restored as. Only its store shows whether it is still there."""
    renames = defaultdict(list)
    for path in glob.glob(f"{glob.escape(archive_directory(env))}/*{RESTORED_SUFFIX}"):
        with suppress(OSError, ValueError, KeyError):
            if (name := ARCHIVE_NAME.match(os.path.basename(path))) and os.path.getsize(path):
                stored = read_document(path)
                renames[name["item"]].append(Identity(str(stored["session"]), str(stored["item"])))
    return renames
