"""Codex and Cline record the full path of each session's file. So a copy of a home goes on using the original's."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from reclaimd.host.mounts import resolve_or_keep
from reclaimd.sources.session import Session
from reclaimd.units import MINUTE


def with_originals(sessions: Sequence[Session], store: str, recorded: Mapping[str, str]) -> Iterator[Session]:
    """Let each session of a copied store need its original. `recorded` has the store that each one's row names.

    A backup looks the same, and needs nothing. So this holds only once a session has been started in the copy, and
    before that for each one that was pinned or continued there.
    """
    real = cache(resolve_or_keep)
    is_in_use = store in map(real, recorded.values())
    for session in sessions:
        key = session.id or ""
        other = real(recorded.get(key, store))
        if other != store and os.path.isdir(other) and (is_in_use or session.named or _went_on_elsewhere(session)):
            yield session._replace(needs=(*session.needs, (other, key)))
        else:
            yield session


def _went_on_elsewhere(session: Session) -> bool:
    """Say whether a session's row is newer than its own messages. Cline writes its manifest in the copy."""
    messages = [each for each in session.paths if each[1].endswith(".messages.json")] or session.records
    with suppress(OSError):
        written = max((os.lstat(path).st_mtime for _form, path in messages), default=0.0)
        return (session.last_activity or 0.0) > written + MINUTE
    return True
