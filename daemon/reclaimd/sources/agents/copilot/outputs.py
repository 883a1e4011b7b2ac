"""Finds the sessions that own the large tool outputs which a crash leaves in the temporary directory."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular
from reclaimd.model import Item, Shape
from reclaimd.sources.base import may_precede
from reclaimd.sources.kit.outputs import overlapping_blocks, share_outputs

TOOL_OUTPUT = re.compile(r"\d+-copilot-tool-output-(?:(\d+)-)?[\w-]+\.txt")
# It starts with a literal, which makes the search many times faster, so it leaves out the time in front.
_MENTION = re.compile(rb"-copilot-tool-output-([\w-]{1,200}\.txt)")
_SAME_RUN_SECONDS = 60


def writer_of(output: str) -> int | None:
    match = TOOL_OUTPUT.fullmatch(os.path.basename(output))
    return int(match[1]) if match and match[1] else None


def attach_outputs(sessions: Sequence[Item], outputs: Sequence[Item], reader: Reader, hidden: str | None) -> list[Item]:
    """Find the sessions that use each output, and share the outputs out among them.

    `hidden` is a directory of sessions that could not be listed.
    """
    if not outputs:
        return list(sessions)
    naming, unread = _read_mentions(sessions, min(map(_written_at, outputs)), reader)
    folders = [each for each in sessions if each.targets[-1].shape is Shape.TREE]
    by_writer = {
        pid: [each for each in folders if os.path.lexists(f"{each.path}/inuse.{pid}.lock")]
        for pid in {writer_of(output.path) for output in outputs}
    }

    def users_of(output: Item) -> list[str]:
        # A crash can come before the event that names it. Pids are used again, so the times must fit too.
        return naming.get(output.path.rpartition("-copilot-tool-output-")[2]) or [
            session.id
            for session in by_writer[writer_of(output.path)]
            if output.last_activity <= session.targets[-1].mtime + _SAME_RUN_SECONDS
        ]

    return share_outputs(sessions, outputs, users_of, {hidden: None} if hidden else dict(unread), _written_at)


def _written_at(output: Item) -> float:
    """Return when an output was written: by its name or its mtime, whichever is earlier."""
    return min(int(os.path.basename(output.path).partition("-")[0]) / 1000, output.last_activity)


def _read_mentions(
    sessions: Sequence[Item], since: float, reader: Reader
) -> tuple[dict[str, list[str]], list[tuple[str, float | None]]]:
    """Return the sessions that name each output, and each unreadable record with the time of its last write."""
    naming: defaultdict[str, list[str]] = defaultdict(list)
    unread: list[tuple[str, float | None]] = []
    for session in sessions:
        names = set()
        for record in (target for target in session.targets if target.shape is not Shape.ROWS):
            if record.problem:
                unread.append((record.path, None))
            elif may_precede(since, record.mtime):
                events = f"{record.path}/events.jsonl" if record.shape is Shape.TREE else record.path
                try:
                    # The record's own path is taken by the reading of its title.
                    subject = record._replace(path=f"{record.path}/outputs")
                    names.update(reader.remember(subject, partial(_mentions_in, events)))
                except FileNotFoundError:
                    continue
                except OSError:
                    unread.append((events, record.mtime))
        for name in names:
            naming[name].append(session.id)
    return naming, unread


def _mentions_in(events: str, _subject: str) -> list[str]:
    with open_regular(events) as stream:
        return sorted({name.decode() for block in overlapping_blocks(stream) for name in _MENTION.findall(block)})
