"""Lets a pin follow its item when the item's id or path changes, by storing further ids with the pin.

- Many ids contain the path of their store, which the user may move.
- A harness may move or compress a conversation whose path is pinned.
- A harness may delete the transcript that showed a pin to cover a scratchpad, as after `/clear`, or a clone.
- The first release made one item of many sessions of Qwen Code or Cline. No scan can know that it has seen them all,
  so the old id stays pinned, and each session's own id is added when the session is first seen.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from reclaimd.errors import ReclaimdError
from reclaimd.host.gitfiles import Form, checkouts_around, readable_checkouts
from reclaimd.host.mounts import read_mounts
from reclaimd.host.spelling import kept_paths
from reclaimd.kinds import CONVERSATIONS, Kind
from reclaimd.model import Item, is_within, item_id, placeless_id, shown_id
from reclaimd.policy.projects import touches
from reclaimd.scan.known_projects import present_projects
from reclaimd.sources.checkouts.places import checkout_id
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile, add_successors, has_own_pins, list_own_directory, read_pins


def with_old_ids(items: Sequence[Item]) -> Sequence[Item]:
    """Add each item's old ids to its `pinned_as`, so that a scan or an apply honours a pin without writing anything."""
    if not (old := _old_ids(items)):
        return items
    return [item._replace(pinned_as=(*item.pinned_as, *old[item.id])) if item.id in old else item for item in items]


def remember_pinned(context: Context, items: Sequence[Item]) -> None:
    """Store the further ids of the items that the pins cover today. If that fails, the next scan tries again."""
    with suppress(OSError, ReclaimdError):
        if has_own_pins(context):
            list_own_directory(context)  # The first release kept no list.
        file, successors = read_pins(context), defaultdict(list)
        for pin, key in _further_ids(file, items):
            successors[pin].append(key)
        if any(not set(keys) <= set(file.successors.get(pin, ())) for pin, keys in successors.items()):
            add_successors(context, successors)


def _further_ids(file: PinFile, items: Sequence[Item]) -> Iterator[tuple[str, str]]:
    """Yield each pin with each further id that it should cover."""
    scratchpads = [item for item in items if item.kind is Kind.SCRATCHPAD]
    if pinned := set(file.items):
        yield from ((key, placeless_id(item)) for item in items if (key := shown_id(item)) in pinned)
        sessions = (item for item in items if item.id in pinned and item.kind in CONVERSATIONS)
        yield from ((item.id, checkout_id(clone)) for item in sessions for clone in _clones_of(item))
        for new, old_ids in _old_ids([item for item in items if not item.group]).items():
            yield from ((old, new) for old in pinned.intersection(old_ids))
        yield from ((key, item.id) for item in scratchpads for key in pinned.intersection(item.pinned_as))
    for pin in file.paths:
        for path in kept_paths([pin]):
            yield from ((pin, item.id) for item in scratchpads if item.directories and touches(item, [path]))
            for item in items:
                # Nothing is moved out of a pin on the whole store.
                if item.kind in CONVERSATIONS and is_within(item.path, path) and len(path) > len(item.targets[-1].root):
                    yield pin, item.id


def _clones_of(session: Item) -> Iterator[str]:
    """Yield the clones that a session ran in. A registered worktree is left out, since its build output may go."""
    places = filter(None, (session.real_project or session.project, *session.directories))
    checkouts = readable_checkouts(checkouts_around(present_projects(places, read_mounts())))
    return (each.path for each in checkouts if each.form is Form.CLONE)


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
