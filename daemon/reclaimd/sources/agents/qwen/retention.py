"""When Qwen Code itself will delete a session's undo copies and subagents. It leaves the transcript."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.records import Record
from reclaimd.kinds import Kind
from reclaimd.model import Item
from reclaimd.sources.base import Review, sweep_review
from reclaimd.sources.kit.layered_settings import LayeredSettings, Places, outranking_notes
from reclaimd.units import DAY, HOUR

PLACES = Places(
    linux="/etc/qwen-code",
    macos="/Library/Application Support/QwenCode",
    in_project=".qwen",
    system_variable="QWEN_CODE_SYSTEM_SETTINGS_PATH",
    defaults_variable="QWEN_CODE_SYSTEM_DEFAULTS_PATH",
)
_PERIOD_KEY, _DEFAULT_DAYS, _MOST_DAYS = "cleanupPeriodDays", 30, 10**6


def sweep_times(root: str, env: Environment, mounts: Container[str], items: Sequence[Item], _unread: object) -> Review:
    """Say when the first part of each session may be deleted, and name a file that brings it forward.

    A start in any project deletes every project's undo copies, so the shortest period counts.
    """
    sessions = (item for item in items if item.kind is Kind.TRANSCRIPT and not item.orphan)
    written = {item.id: min(times) for item in sessions if (times := list(_swept_folder_times(item)))}
    if not written:
        return Review()
    settings = LayeredSettings(PLACES, ("general",), root, env, mounts)
    readings = (each for project in {item.project for item in items} for each in settings.readings(project))
    period, file = min((_period_seconds(general), files.get(_PERIOD_KEY, "")) for general, files in readings)
    causes = [file] if period < _period_seconds(settings.users) else []
    dated = {key: at + period for key, at in written.items()}
    return sweep_review(dated, outranking_notes("qwen", f"general.{_PERIOD_KEY}", causes, env.home))


def _swept_folder_times(session: Item) -> Iterator[float]:
    """Yield the mtime of each folder that Qwen Code deletes whole. It does not look at the files inside."""
    undo_copies = (each.path for each in session.targets if os.path.dirname(each.path) == f"{each.root}/file-history")
    for folder in (*undo_copies, f"{session.path.rpartition('/chats/')[0]}/subagents/{session.session}"):
        with suppress(OSError):
            yield os.lstat(folder).st_mtime


def _period_seconds(general: Record) -> float:
    days = general.get(_PERIOD_KEY)
    if not isinstance(days, int | float):
        return _DEFAULT_DAYS * DAY
    return min(days, _MOST_DAYS) * DAY if days > 0 else HOUR
