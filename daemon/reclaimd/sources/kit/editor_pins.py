"""VS Code lists several harnesses' sessions, and keeps the user's pins on them in its own databases."""

import glob
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence

from reclaimd.errors import cause_of
from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import dig, open_regular, overlapping_blocks
from reclaimd.kinds import CONVERSATIONS
from reclaimd.model import Classification, Item, Verdict
from reclaimd.sources.kit.databases import reading
from reclaimd.sources.kit.locations import find

_FOLDERS = ("workspaceStorage/*", "globalStorage", "profiles/*/globalStorage", "profiles/builtin/*/globalStorage")
# The Chat view lists `{resource, pinned}` for each session. The Agents window lists only the ids of the pinned ones.
_KEYS = ("agentSessions.state.cache", "sessionsListControl.pinnedSessions")
# The end of a database's page can cut a UUID in two, but one of its halves is then whole.
_HALVES = "[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}", "-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}"
_HALF = 18
_KNOWN_TO_LIST = ("claude", "codex", "copilot")

# A pinned session's id gives None. Where pins cannot be read, half of an id or a harness's name gives the veto.
EditorPins = Mapping[str, Verdict | None]


def read_editor_pins(editors: Iterable[str], reader: Reader) -> EditorPins:
    pins = dict[str, Verdict | None]()
    for root in dict.fromkeys(editors):
        path = root
        try:
            for path in find(root, [f"{folder}/state.vscdb" for folder in _FOLDERS], reader.mounts):
                try:
                    pins |= dict.fromkeys(_pins_in(resolve(path, reader.mounts), reader))
                except (ValueError, TypeError, RecursionError, sqlite3.Error) as error:
                    pins |= dict.fromkeys(_halves_in(path, reader), _unreadable(path, error))
        except OSError as error:
            pins |= dict.fromkeys(_KNOWN_TO_LIST, _unreadable(error.filename or path, error))
    return pins


def with_editor_pins(items: Sequence[Item], pins: EditorPins) -> Sequence[Item]:
    def pinned(item: Item) -> Item:
        if not item.session or item.kind not in CONVERSATIONS:
            return item
        if veto := pins.get(item.harness) or pins.get(item.session[:_HALF]) or pins.get(item.session[_HALF:]):
            item = item._replace(vetoes=(*item.vetoes, veto))
        return item._replace(named=True) if item.session in pins else item

    return list(map(pinned, items)) if pins else items


def _pins_in(path: str, reader: Reader) -> Iterator[str]:
    with reading(os.path.dirname(path), path, reader, may_block=False) as database:
        query = "SELECT value FROM ItemTable WHERE key IN (?, ?)"
        for (value,) in database.connection.execute(query, _KEYS) if database.shape else ():
            pinned = [each for each in json.loads(value) if isinstance(each, str) or dig(each, "pinned")]
            yield from re.findall("".join(_HALVES), str(pinned))  # As in "claude-code:/ID".


def _halves_in(path: str, reader: Reader) -> Iterator[str]:
    """Search a damaged database for ids. Search its journal too, and the backup from which VS Code restores it."""
    real = resolve(path, reader.mounts)
    for each in (real, *glob.glob(f"{glob.escape(real)}?*")):
        with open_regular(resolve(each, reader.mounts)) as stream:
            for block in overlapping_blocks(stream):
                yield from (found.decode() for half in _HALVES for found in re.findall(half.encode(), block))


def _unreadable(path: str, error: Exception) -> Verdict:
    reason = f"{path}, which has VS Code's pins: {cause_of(error)}"
    return Verdict(Classification.AMBIGUOUS, reason, failed_read=True)
