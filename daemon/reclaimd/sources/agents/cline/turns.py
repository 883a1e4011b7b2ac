"""What was said in a session of Cline's command line."""

import os
from collections.abc import Iterator

from reclaimd.host.records import content_text, dig, list_at
from reclaimd.kinds import Kind
from reclaimd.model import Item
from reclaimd.sources.agents.cline.records import typed_text
from reclaimd.sources.agents.cline.sessions import MESSAGES_SUFFIX
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of


def read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    for path in item.paths if item.session else ():
        name = os.path.basename(path)
        if name == f"{item.session}{MESSAGES_SUFFIX}" or (
            item.kind is Kind.SUBAGENT and name.endswith(MESSAGES_SUFFIX)
        ):
            for message in list_at(reader.document(path), "messages"):
                # Reminders, hooks' output and errors are stored as messages too.
                if dig(message, "metadata", "displayRole") not in ("system", "status", "error"):
                    role, text = dig(message, "role"), content_text(dig(message, "content"))
                    yield from turn_of(role, typed_text(text) if role == "user" else text)
