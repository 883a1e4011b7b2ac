"""The token counts in a Claude Code transcript."""

from collections.abc import Iterable, Iterator

from reclaimd.host.records import Record, dig
from reclaimd.sources.kit.usage import ANY_NUMBER, VALUE, Usage, pick

_COUNTS = {ANY_NUMBER: VALUE, "cache_creation": {ANY_NUMBER: VALUE}, "speed": VALUE}
_ANSWER = {
    **dict.fromkeys(("type", "timestamp", "sessionId", "requestId", "isSidechain", "version", "costUSD"), VALUE),
    "message": {
        "id": VALUE,
        "model": VALUE,
        "usage": {**_COUNTS, "iterations": {**_COUNTS, "type": VALUE, "model": VALUE}},
    },
}
# Some releases repeat a subagent's answers in its parent's transcript, and ccusage reads them there too.
_PROGRESS = {"type": VALUE, "sessionId": VALUE, "data": {"message": _ANSWER}}


def _stub(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if isinstance(dig(record, "message", "usage"), dict):
            yield pick(record, _ANSWER)
        elif isinstance(dig(record, "data", "message", "message", "usage"), dict):
            yield pick(record, _PROGRESS)


USAGE = Usage(folders=("projects",), may_count=lambda line: b'"usage":' in line, stub=_stub)
