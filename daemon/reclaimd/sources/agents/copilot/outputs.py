"""The large tool outputs that a crash leaves in the temporary directory, and which sessions use them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from reclaimd.host.records import open_regular, overlapping_blocks
from reclaimd.kinds import Kind
from reclaimd.model import Item, Target
from reclaimd.sources.base import Leak, Lister, may_precede

TEMP = "shared temp"
TOOL_OUTPUT = re.compile(r"\d+-copilot-tool-output-((?:(\d+)-)?[\w-]+\.txt)")
# It starts with a literal, which makes the search many times faster, so it leaves out the time in front.
_MENTION = re.compile(rb"-copilot-tool-output-([\w-]{1,200}\.txt)")
_SAME_RUN_SECONDS = 60


def writer_of(output: str) -> int | None:
    match = TOOL_OUTPUT.fullmatch(os.path.basename(output))
    return int(match[2]) if match and match[2] else None


def earliest_output(folders: Sequence[str], lister: Lister) -> float | None:
    """Return when the first output in these folders was written, or None if there is no output."""
    times = []
    for folder in folders:
        for path in lister.matching(folder, folder, TOOL_OUTPUT.fullmatch, Kind.CACHE):
            with suppress(FileNotFoundError):
                times.append(_written_at(path, os.lstat(path).st_mtime))
    return min(times, default=None)


def read_mentions(path: str, since: float | None) -> tuple[str, ...]:
    """Return the outputs that a file mentions. It is searched only if it is newer than the earliest, `since`."""
    if since is None or not may_precede(since, os.lstat(path).st_mtime):
        return ()
    with open_regular(path) as stream:
        return tuple({name.decode() for block in overlapping_blocks(stream) for name in _MENTION.findall(block)})


def _written_at(path: str, mtime: float) -> float:
    """Return when an output was written: by its name or its mtime, whichever is earlier."""
    return min(int(os.path.basename(path).partition("-")[0]) / 1000, mtime)


def _sessions_of_writer(output: Target, mentioning: Callable[[str], Iterable[Item]]) -> Iterator[Item]:
    """Yield the sessions that the output's writer had open. A crash can come before the event that names an output."""
    for session in mentioning(f"inuse.{writer_of(output.path)}.lock"):
        if output.mtime <= session.targets[-1].mtime + _SAME_RUN_SECONDS:  # Pids are used again.
            yield session


OUTPUTS = Leak(
    TEMP,
    "",
    TOOL_OUTPUT.pattern,
    Kind.CACHE,
    "stranded tool output",
    is_output=True,
    written_at=lambda output: _written_at(output.path, output.mtime),
    guess_users=_sessions_of_writer,
)
