"""VS Code lists the command line's sessions too, and keeps the user's pins on them in its own databases."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence

from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import dig
from reclaimd.model import Root, Verdict
from reclaimd.sources.base import UUID, paths_of, unreadable
from reclaimd.sources.kit.databases import reading
from reclaimd.sources.kit.locations import find

EDITOR = "editor"
_FOLDERS = ("workspaceStorage/*", "globalStorage", "profiles/*/globalStorage", "profiles/builtin/*/globalStorage")
# The Chat view lists `{resource, pinned}` for each session. The Agents window lists only the ids of the pinned ones.
_KEYS = ("agentSessions.state.cache", "sessionsListControl.pinnedSessions")


def read_editor_pins(roots: Sequence[Root], reader: Reader) -> set[str | Verdict]:
    """Return the ids of the pinned sessions, and a veto for each editor whose pins cannot be read."""
    pins = set[str | Verdict]()
    for root in paths_of(roots, EDITOR):
        path = root
        try:
            for path in find(root, [f"{folder}/state.vscdb" for folder in _FOLDERS], reader.mounts):
                pins.update(_pins_in(resolve(path, reader.mounts), reader))
        except (OSError, ValueError, TypeError, sqlite3.Error) as error:
            pins.add(unreadable(f"{path}, which has VS Code's pins", error))
    return pins


def _pins_in(path: str, reader: Reader) -> Iterator[str]:
    with reading(os.path.dirname(path), path, reader, may_block=False) as database:
        query = "SELECT value FROM ItemTable WHERE key IN (?, ?)"
        for (value,) in database.connection.execute(query, _KEYS) if database.shape else ():
            pinned = [each for each in json.loads(value) if isinstance(each, str) or dig(each, "pinned")]
            yield from re.findall(UUID, str(pinned))
