"""Gives each file of tool output to the session whose transcript names it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

from reclaimd.model import Item, Target, newest
from reclaimd.sources.base import doubt, may_precede

_BLOCK_BYTES, _OVERLAP_BYTES = 1024 * 1024, 64 * 1024


def overlapping_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a whole file in blocks. Any line under 1 MiB, and any record under 64 KiB, is whole in one."""
    block = b""
    stream.seek(0)
    while more := stream.read(_BLOCK_BYTES):
        yield (block := block[-_OVERLAP_BYTES:] + more + stream.readline(_BLOCK_BYTES))


def share_outputs(
    sessions: Sequence[Item],
    outputs: Sequence[Item],
    users_of: Callable[[Item], Sequence[str]],
    unread: Mapping[str, float | None],
    written_at: Callable[[Item], float] = lambda output: output.last_activity,
) -> list[Item]:
    """Give each output to the one session that uses it. The others stay loose, and go only after all their users.

    `users_of` returns item ids. `unread` holds the paths of sessions that cannot be read, each with its last write.
    """
    attached: defaultdict[str, list[Target]] = defaultdict(list)
    needed: defaultdict[str, list[str]] = defaultdict(list)
    loose = []
    for output in outputs:
        users = users_of(output)
        unknown = next((path for path, mtime in unread.items() if may_precede(written_at(output), mtime)), None)
        if len(users) == 1 and not unknown:
            attached[users[0]] += output.targets
            continue
        for user in users:
            needed[user].append(output.id)
        vetoes = (doubt(f"{unknown} cannot be read, and may need it"),) if unknown else ()
        loose.append(output._replace(vetoes=vetoes))
    return [_with(session, attached[session.id], needed[session.id]) for session in sessions] + loose


def _with(session: Item, own: Sequence[Target], shared: Sequence[str]) -> Item:
    if not own and not shared:
        return session
    return session._replace(
        targets=(*own, *session.targets),
        last_activity=newest(own, session.last_activity),
        outputs=tuple(shared),
    )
