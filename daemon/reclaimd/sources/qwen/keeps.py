"""The sessions that the user has pinned in Qwen Code, and those that a scheduled task names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular, read_document, text_at
from reclaimd.model import Classification, Verdict
from reclaimd.sources.base import UUID, unreadable
from reclaimd.sources.outputs import overlapping_blocks

_TASK_SESSION = re.compile(rf'"sessionId":\s*"({UUID})"'.encode())
_SCHEDULED = Verdict(Classification.PROTECTED, "a scheduled task of Qwen Code names it")


@dataclass(slots=True)
class Keeps:
    pinned: set[str] = field(default_factory=set)
    scheduled: set[str] = field(default_factory=set)
    unknown_pins: dict[str, Verdict] = field(default_factory=dict)  # By project folder.
    unknown_tasks: Verdict | None = None

    def vetoes(self, session: str, folders: Iterable[str]) -> list[Verdict]:
        scheduled = _SCHEDULED if session in self.scheduled else None
        return list(filter(None, (scheduled, self.unknown_tasks, *map(self.unknown_pins.get, folders))))


def read_keeps(project_folders: Iterable[str], temp_folders: Iterable[str]) -> Keeps:
    keeps = Keeps()
    for folder in project_folders:
        path = f"{folder}/session-organization.v1.json"
        try:
            keeps.pinned |= _read_pins(path)
        except (OSError, ValueError) as error:
            keeps.unknown_pins[folder] = unreadable(path, error)
    for path in (f"{folder}/scheduled_tasks.json" for folder in temp_folders):
        try:
            keeps.scheduled |= _read_scheduled(path)
        except OSError as error:
            keeps.unknown_tasks = unreadable(path, error)
    return keeps


def _read_pins(path: str) -> set[str]:
    if is_absent(path):
        return set()
    sessions = read_document(path).get("sessions")
    if not isinstance(sessions, dict):
        raise ValueError("it does not list its sessions")
    return {session for session, entry in sessions.items() if text_at(entry, "pinnedAt")}


def _read_scheduled(path: str) -> set[str]:
    if is_absent(path):
        return set()
    with open_regular(path) as stream:
        return {session.decode() for block in overlapping_blocks(stream) for session in _TASK_SESSION.findall(block)}
