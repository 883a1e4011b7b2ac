"""The item that makes a session smaller and leaves its conversation whole."""

from collections.abc import Sequence

from reclaimd.kinds import Kind
from reclaimd.model import Item, Target, Verdict, item_id


def shrink_of(session: Item, targets: Sequence[Target], effect: str, vetoes: Sequence[Verdict] = ()) -> Item:
    """Make a session's `shrink` item. Each target's size is what it expects to free, and `effect` says how."""
    return Item(
        id=item_id(session.harness, Kind.SHRINK, session.id),
        harness=session.harness,
        kind=Kind.SHRINK,
        title=session.title,
        targets=tuple(targets),
        last_activity=session.last_activity,
        session=session.session,
        parent=session.parent,
        project=session.project,
        directories=session.directories,
        remote=session.remote,
        note=f"{effect}; the size is an estimate",
        owner=session.id,
        vetoes=tuple(vetoes),
        locks=session.locks,
        archived=session.archived,
    )
