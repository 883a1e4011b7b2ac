"""Where the harnesses' stores are, without looking inside them."""

from collections.abc import Iterable
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.model import Root
from reclaimd.sources import NAMES, source_named
from reclaimd.sources.base import Search
from reclaimd.state.context import Context


class Store(NamedTuple):
    harness: str
    roots: tuple[Root, ...] = ()
    watched: tuple[str, ...] = ()
    error: str | None = None


def locate_stores(context: Context) -> list[Store]:
    """Find each enabled harness's roots. Sources that look in projects are left out: only a scan knows those."""
    stores = []
    for name in NAMES:
        source, settings = source_named(name), context.settings.harness(name)
        if settings.enabled and not source.per_project and not source.on_request:
            try:
                if roots := source.roots(Search(env=context.env, configured=settings.roots), settings.more_roots):
                    stores.append(Store(name, roots, tuple(source.layout.watched(roots))))
            except Exception as error:  # If one store is broken, the others are still watched.
                stores.append(Store(name, error=cause_of(error)))
    return stores


def owned_roots(stores: Iterable[Store]) -> list[str]:
    return sorted({root.path for store in stores for root in store.roots if root.owned})
