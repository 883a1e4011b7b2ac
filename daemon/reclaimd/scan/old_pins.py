"""Migrates the first release's pins.

That release made one item of many sessions of Qwen Code or Cline. A pin on it covers every session of a project or a
store, and no scan can know that it has seen them all. So the old id stays pinned, and each session's own id is stored
with it when the session is first seen.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from reclaimd.errors import ReclaimdError
from reclaimd.kinds import CONVERSATIONS, Kind
from reclaimd.model import Item, item_id
from reclaimd.state.context import Context
from reclaimd.state.pins import add_successors, has_own_pins, list_own_directory, read_pins


def with_old_ids(items: Sequence[Item]) -> Sequence[Item]:
    """Add each item's old ids to its `pinned_as`, so that a scan or an apply honours a pin without writing anything."""
    if not (old := _old_ids(items)):
        return items
    return [item._replace(pinned_as=(*item.pinned_as, *old[item.id])) if item.id in old else item for item in items]


def migrate_pins(context: Context, items: Sequence[Item]) -> None:
    """Store the id of each newly seen item that an old pin covers. If that fails, the next scan tries again."""
    with suppress(OSError, ReclaimdError):
        if has_own_pins(context):
            list_own_directory(context)  # The first release kept no list.
        if not (file := read_pins(context)).items:
            return
        successors, stored = defaultdict(list), file.pins().items
        for new, old_ids in _old_ids([item for item in items if not item.group]).items():
            for old in stored.intersection(old_ids) if new not in stored else ():
                successors[old].append(new)
        if successors:
            add_successors(context, successors)


def _old_ids(items: Iterable[Item]) -> dict[str, list[str]]:
    """Return, by today's id, the ids under which the first release may have listed an item."""
    old, sessions = {}, []
    projects = defaultdict[str | None, set[str | None]](set)  # By Qwen Code's folder.
    for item in items:
        if item.harness == "cline" and item.session and item.kind in CONVERSATIONS:
            old[item.id] = [item_id("cline", "command-line session", "")]
        elif item.harness == "qwen" and item.kind is Kind.LOG and os.path.dirname(item.path).endswith("/debug"):
            old[item.id] = [item_id("qwen", "Debug logs", "")]
        elif item.harness == "qwen" and item.kind in CONVERSATIONS:
            sessions.append(item)
            projects[item.project_hint].add(item.project_hint and item.project)
    for item in sessions:
        # The old item was a whole folder. It was named after one session's project, or else after the folder.
        names = {item.project_hint, item.project, *item.directories, *projects[item.project_hint]}
        old[item.id] = sorted(item_id("qwen", "session", name) for name in names if name)
    return old
