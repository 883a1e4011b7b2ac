"""What was said in a Codex thread."""

from collections.abc import Iterator

from reclaimd.host.records import Record, content_text, dig, text_at
from reclaimd.model import Item
from reclaimd.sources.agents.codex.rollout import CONTEXT_TAGS, ROLLOUT_NAME
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of

# A thread has one pair of these events. The model's own copy of each message is mixed with injected context.
_ROLES = {"user_message": "user", "agent_message": "assistant", "UserMessage": "user", "AgentMessage": "assistant"}
_MARKERS = (b'message"', b'Message"')


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    paths = item.paths
    # An item lists its newest rollout first. Codex ignores a compressed rollout that has a plain twin.
    for path in reversed(paths):
        is_twin = path.endswith(".zst") and path.removesuffix(".zst") in paths
        if ROLLOUT_NAME.fullmatch(path.rpartition("/")[2]) and not is_twin:
            for record in reader.records(path, *_MARKERS):
                yield from _turn_in(record)


def _turn_in(record: Record) -> list[Turn]:
    if record.get("type") == "message":  # The format of mid-2025.
        text = content_text(record.get("content")) or ""
        return [] if text.startswith(CONTEXT_TAGS) else turn_of(record.get("role"), text)
    if record.get("type") != "event_msg":
        return []
    event = record.get("payload")
    if dig(event, "type") == "item_completed":
        return turn_of(_ROLES.get(text_at(event, "item", "type") or ""), content_text(dig(event, "item", "content")))
    return turn_of(_ROLES.get(text_at(event, "type") or ""), text_at(event, "message"))
