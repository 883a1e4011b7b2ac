"""Makes an item of each pi session: its one transcript, and the tool outputs that only it names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Target, item_id, newest
from reclaimd.sources.agents.pi.transcript import Transcript, read_transcript
from reclaimd.sources.base import Lister, present, unreadable
from reclaimd.sources.kit.outputs import share_outputs
from reclaimd.text import one_line

HARNESS = "pi"
_TRANSCRIPT = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_([\w.-]+)\.jsonl")


def list_transcripts(folders: Mapping[str, str], reader: Reader, lister: Lister) -> list[Target]:
    """Measure the transcripts in some folders. `folders` gives each folder's root."""
    return [
        record
        for folder, root in folders.items()
        for path in lister.matching(root, folder, _TRANSCRIPT.fullmatch, Kind.TRANSCRIPT)
        for record in present(reader.file(root, path))
    ]


def find_sessions(
    records: Iterable[Target], outputs: Sequence[Item], hidden: Iterable[str], reader: Reader
) -> list[Item]:
    """Return the sessions, and the outputs that belong to no single one. More sessions may lie in `hidden`."""
    sessions = []
    naming: defaultdict[str, list[str]] = defaultdict(list)
    unread: dict[str, float | None] = dict.fromkeys(hidden)
    for record in records:
        session = _unread_session(record)
        try:
            facts = None if record.problem else reader.remember(record, read_transcript)
        except (OSError, ValueError) as error:
            facts, session = None, session._replace(vetoes=(unreadable(record.path, error),))
        if facts:
            session = _described(session, facts)
            for name in facts["outputs"]:
                naming[name].append(session.id)
        else:
            unread[record.path] = None if record.problem else record.mtime
        sessions.append(session)
    return share_outputs(sessions, outputs, lambda output: naming[os.path.basename(output.path)], unread)


def _unread_session(record: Target) -> Item:
    """Describe a session by its file's name alone."""
    name = os.path.basename(record.path)
    return Item(
        # A user can choose a session's id, and use it again in another project. The name also holds the start time.
        id=item_id(HARNESS, "session", name),
        harness=HARNESS,
        kind=Kind.TRANSCRIPT,
        title=name,
        targets=(record,),
        last_activity=record.mtime,
        session=_TRANSCRIPT.sub(r"\1", name),
    )


def _described(session: Item, facts: Transcript) -> Item:
    return session._replace(
        title=one_line(facts["name"] or facts["prompt"] or f"Session {facts['session']}"),
        last_activity=newest(session.targets, facts["updated"]),
        session=facts["session"],
        project=facts["project"],
        prompt=facts["prompt"],
        named=facts["name"] is not None,
    )
