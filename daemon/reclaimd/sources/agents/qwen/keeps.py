"""The sessions that the user has pinned or grouped in Qwen Code, and those that a scheduled task or a channel names."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from reclaimd.host.mounts import read_mounts, resolve, resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular, overlapping_blocks, read_document, text_at
from reclaimd.model import Root, Verdict
from reclaimd.sources.base import UUID, listed, unreadable
from reclaimd.sources.kit.locations import find

_TASK_SESSION = re.compile(rf'"sessionId":\s*"({UUID})"'.encode())
# A scheduled task can put its runs in a group too, but their entries look the same as the user's.
_MARKS = ("pinnedAt", "groupId", "color")
_SCHEDULED = listed("a scheduled task or a chat channel of Qwen Code names it")
# A channel, such as Telegram, records its named tasks, its loops and each chat's current session.
_IN_CHANNELS = ("*.json", "daemon/*/*.json", "daemon/*/instances/*/*.json")


@dataclass(slots=True)
class Keeps:
    pinned: set[str] = field(default_factory=set)
    scheduled: set[str] = field(default_factory=set)
    unknown_pins: dict[str, Verdict] = field(default_factory=dict)  # By project folder.
    unknown_tasks: Verdict | None = None

    def vetoes(self, session: str, folders: Iterable[str]) -> list[Verdict]:
        scheduled = _SCHEDULED if session in self.scheduled else None
        return list(filter(None, (scheduled, self.unknown_tasks, *map(self.unknown_pins.get, folders))))


def read_keeps(roots: Sequence[Root]) -> Keeps:
    """Read the keeps of every project. Links are followed, since a home may share another's sessions by one."""
    keeps = Keeps()
    for folder in _folders_in(roots, "projects"):
        path = f"{folder}/session-organization.v1.json"
        try:
            keeps.pinned |= _read_pins(path)
        except (OSError, ValueError) as error:
            for each in (folder, os.path.dirname(resolve_or_keep(f"{folder}/chats"))):
                keeps.unknown_pins[each] = unreadable(path, error)
    for path in (f"{folder}/scheduled_tasks.json" for folder in _folders_in(roots, "tmp")):
        try:
            keeps.scheduled |= _read_scheduled(path)
        except OSError as error:
            keeps.unknown_tasks = unreadable(path, error)
    for folder in (f"{root.path}/channels" for root in roots):
        try:
            keeps.scheduled.update(*map(_read_scheduled, find(folder, _IN_CHANNELS, read_mounts())))
        except OSError as error:
            keeps.unknown_tasks = unreadable(error.filename or folder, error)
    return keeps


def keep_values(roots: Sequence[Root], _reader: Reader) -> list[Hashable]:
    keeps = read_keeps(roots)
    scheduled = ((_SCHEDULED, session) for session in keeps.scheduled)
    return [*keeps.pinned, *scheduled, *keeps.unknown_pins, *filter(None, [keeps.unknown_tasks])]


def _folders_in(roots: Sequence[Root], name: str) -> Iterator[str]:
    for folder in (f"{root.path}/{name}" for root in roots):
        with suppress(OSError):  # The listing of the sessions reports it.
            yield from (f"{folder}/{each}" for each in os.listdir(resolve(folder)))


def _read_pins(path: str) -> set[str]:
    if is_absent(path):
        return set()
    sessions = read_document(path).get("sessions")
    if not isinstance(sessions, dict):
        raise ValueError("it does not list its sessions")
    return {session for session, entry in sessions.items() if any(text_at(entry, mark) for mark in _MARKS)}


def _read_scheduled(path: str) -> set[str]:
    if is_absent(path):
        return set()
    with open_regular(path) as stream:
        return {session.decode() for block in overlapping_blocks(stream) for session in _TASK_SESSION.findall(block)}
