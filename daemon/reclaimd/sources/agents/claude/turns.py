"""What was said in a Claude Code session or subagent."""

import os
from collections.abc import Iterator

from reclaimd.host.records import Record, content_text, dig, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Item
from reclaimd.sources.agents.claude.transcript import COMMAND_TAGS, typed_command
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of

_NOT_TYPED = ("<local-command-", "<task-notification>", "<bash-stdout>", "<system-reminder>", "[Request interrupted")


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    is_subagent = item.kind is Kind.SUBAGENT
    name = f"agent-{item.session}.jsonl" if is_subagent else f"{item.session}.jsonl"
    for path in (path for path in item.paths if os.path.basename(path) == name):
        for record in reader.records(path, b'"user"', b'"text"', b'"queued_command"'):
            # Release 1.0 writes its subagents' turns into the session's own file.
            if (is_subagent or not record.get("isSidechain")) and not _is_added(record):
                yield from _turn_in(record)


def _is_added(record: Record) -> bool:
    return bool(record.get("isMeta") or record.get("isCompactSummary"))


def _turn_in(record: Record) -> list[Turn]:
    # What is typed while the model works is stored as an attachment.
    if dig(record, "attachment", "type") == "queued_command":
        return turn_of("user", _typed(dig(record, "attachment", "prompt")))
    content = dig(record, "message", "content")
    return turn_of(record.get("type"), _typed(content) if record.get("type") == "user" else content_text(content))


def _typed(content: object) -> str | None:
    texts = [text_at(block, "text") for block in content] if isinstance(content, list) else [text_at(content)]
    text = "\n".join(text for text in texts if text and not text.startswith(_NOT_TYPED))
    return typed_command(text) if text.startswith(COMMAND_TAGS) else text
