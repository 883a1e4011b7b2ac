"""Saves a scan in the item index."""

from collections.abc import Iterable, Iterator

from reclaimd.kinds import CONVERSATIONS
from reclaimd.model import Classification, Item, shown_id
from reclaimd.scan.discovery import Discovery
from reclaimd.state.index import Indexed


def save_index(discovery: Discovery) -> None:
    if discovery.index:
        discovery.index.save({name: list(_rows(name, each.items)) for name, each in discovery.findings.items()})


def _rows(harness: str, items: Iterable[Item]) -> Iterator[Indexed]:
    """Yield a row for each id that the user may see. An item with inner items needs a whole scan, so has none."""
    groups = {}
    for item in items:
        if item.group:
            groups[item.kind, item.group] = item
        elif not item.inner and (family := item.parent or item.session or "").isascii():
            session = item.session if item.kind in CONVERSATIONS and (item.session or "").isascii() else None
            yield Indexed(harness, item.id, session, family or None)
    for item in groups.values():
        yield from (Indexed(harness, shown_id(item, classification), None, None) for classification in Classification)
