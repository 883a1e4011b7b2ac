"""Large tool outputs lie in the temporary directory, and a crash leaves them there."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from reclaimd.model import Item, Shape, Target, newest

TOOL_OUTPUT = re.compile(r"\d+-copilot-tool-output-(?:(\d+)-)?[\w-]+\.txt")
_SAME_RUN_SECONDS = 60


def writer_of(output: str) -> int | None:
    match = TOOL_OUTPUT.fullmatch(os.path.basename(output))
    return int(match[1]) if match and match[1] else None


def attach_outputs(sessions: Sequence[Item], outputs: Sequence[Item]) -> list[Item]:
    """An output joins the session that its writer had open when it crashed. The others stay loose."""
    folders = [(each, each.targets[-1]) for each in sessions if each.targets[-1].shape is Shape.TREE]
    by_writer = {
        pid: [each for each in folders if os.path.lexists(f"{each[1].path}/inuse.{pid}.lock")]
        for pid in {writer_of(output.path) for output in outputs}
    }
    attached: defaultdict[str, list[Target]] = defaultdict(list)
    stranded = []
    for output in outputs:
        # Pids are used again, but a session is always written to after an output of its own.
        owners = [
            session
            for session, folder in by_writer[writer_of(output.path)]
            if output.last_activity <= folder.mtime + _SAME_RUN_SECONDS
        ]
        if len(owners) == 1:
            attached[owners[0].id] += output.targets
        else:
            stranded.append(output)
    return [_with(session, attached[session.id]) for session in sessions] + stranded


def _with(session: Item, outputs: Sequence[Target]) -> Item:
    if not outputs:
        return session
    return replace(session, targets=(*outputs, *session.targets), last_activity=newest(outputs, session.last_activity))
