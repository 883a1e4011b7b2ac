"""Gives a session the files that it wrote under other ids.

When Gemini CLI falls back to another model, it goes on in the same transcript, but files its later subagents and tool
outputs under a new id. Only the transcript's content links the two.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from reclaimd.host.reader import Reader
from reclaimd.model import item_id
from reclaimd.sources.agents.gemini.transcript import IMPORTED, read_named_ids
from reclaimd.sources.base import doubt
from reclaimd.sources.session import Key, Session

Filed = tuple[str, Session]  # Facts, after the project's folder that they come from.


def refiled(found: Sequence[Filed], stores: Mapping[str, str], reader: Reader) -> list[Filed]:
    """Move what is filed under an id without a transcript to the session that names it. `stores` are by folder."""
    recorded = {each.key for _folder, each in found if each.records}
    strays = defaultdict[str, dict[str, Key]](dict)  # By folder, and by the id that a transcript would name.
    for folder, each in found:
        if each.id and not each.group and (key := each.owner or each.key) not in recorded:
            strays[folder][each.id] = key
    owners, added = dict[Key, Key](), list[Filed]()
    sessions = ((folder, each) for folder, each in found if folder in strays and each.records)
    for folder, session in sorted(sessions, key=_rank):
        main = owners.get(session.owner, session.owner) if session.owner else session.key
        named = _named_ids(stores[folder], path := session.records[0][1], reader) if main in recorded else ()
        for key in sorted({key for name, key in strays[folder].items() if named is None or name in named}):
            if named is None or session.id is None:
                added.append(
                    (folder, Session(key, vetoes=(doubt(f"{path} may be its transcript, and cannot be read"),)))
                )
            elif owners.setdefault(key, main) != main:
                added.append((folder, Session(main, mentions=(owners[key],))))
    return [(folder, _moved(each, owners)) for folder, each in (*found, *added)]


def _rank(filed: Filed) -> tuple[bool, bool, float]:
    """Put originals before imported copies, which name the same files, and sessions before their subagents."""
    session = filed[1]
    return bool(IMPORTED.search(session.records[0][1])), bool(session.owner), session.last_activity or 0


def _named_ids(store: str, path: str, reader: Reader) -> set[str] | None:
    """Return the ids that a transcript names, or None if it cannot be read."""
    try:
        record = reader.file(store, path)
        return record and reader.remember(record._replace(path=f"{path}/ids"), lambda _key: read_named_ids(path))
    except OSError:
        return None


def _moved(facts: Session, owners: Mapping[Key, Key]) -> Session:
    if owner := owners.get(facts.key):  # The user may have pinned these files while they were listed as a lost session.
        return facts._replace(key=owner, id=owner[1], pinned_as=(item_id("gemini", *facts.key),))
    if owner := owners.get(facts.owner or ()):
        return facts._replace(owner=owner, parent=owner[1])
    return facts
