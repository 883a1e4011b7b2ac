"""The token counts in a Codex rollout, with the records that say which model and price they belong to."""

import os
import re
from collections.abc import Iterable, Iterator

from reclaimd.host.records import Record, dig, text_at
from reclaimd.sources.kit.usage import ANY_NUMBER, VALUE, Fields, Usage, pick

_COUNTS = {ANY_NUMBER: VALUE}
# By the type of a record, or of its payload if it is an event.
_PAYLOADS: dict[str | None, Fields] = {
    "session_meta": {
        **dict.fromkeys(("id", "timestamp", "forked_from_id"), VALUE),
        "source": {"subagent": {"thread_spawn": {"parent_thread_id": VALUE}}},
        "history_base": {"thread_id": VALUE, ANY_NUMBER: VALUE},
    },
    "turn_context": {"model": VALUE},
    "thread_settings_applied": {"type": VALUE, "thread_settings": {"service_tier": VALUE}},
    "token_count": {"type": VALUE, "info": {"total_token_usage": _COUNTS, "last_token_usage": _COUNTS}},
}
_TYPE = re.compile(rb'"type": ?"(?:session_meta|turn_context|thread_settings_applied|token_count)"')
_DAY = re.compile(r"rollout-([0-9]{4})-([0-9]{2})-([0-9]{2})T")


def _stub(records: Iterable[Record]) -> Iterator[Record]:
    waiting: list[Record] = []
    has_meta = is_needed = False
    for record in records:
        kind = text_at(record, "payload", "type") if record.get("type") == "event_msg" else text_at(record, "type")
        # Copied history brings a second session_meta; only the first is this thread's.
        if kind not in _PAYLOADS or (kind == "session_meta" and has_meta):
            continue
        has_meta |= kind == "session_meta"
        waiting.append(pick(record, {"timestamp": VALUE, "type": VALUE, "payload": _PAYLOADS[kind]}))
        # A fork without counts of its own still links its own forks to the history that they repeat.
        is_needed = is_needed or kind == "token_count" or bool(dig(record, "payload", "forked_from_id"))
        if is_needed:
            yield from waiting
            waiting.clear()


def _other_place(relative: str) -> str | None:
    """Return a rollout's path after it is archived or, if it is archived, its path in its day's folder."""
    name = os.path.basename(relative)
    if relative.startswith("sessions/"):
        return f"archived_sessions/{name}"
    day = _DAY.match(name)
    return f"sessions/{'/'.join(day.groups())}/{name}" if day else None


USAGE = Usage(
    folders=("sessions", "archived_sessions"),
    may_count=_TYPE.search,
    stub=_stub,
    other_place=_other_place,
)
