"""Finds out what made a plan, and whether it went below the user's ages."""

from collections.abc import Mapping
from typing import NamedTuple

from reclaimd.kinds import KINDS, Kind
from reclaimd.plans.manifest import Manifest, decode
from reclaimd.state.context import Context
from reclaimd.state.history.plans import Origin, PlanEntry, find_plan, stored_manifest_head
from reclaimd.state.history.store import History


class Provenance(NamedTuple):
    manifest: Manifest  # Perhaps without its items.
    origin: str
    lowered_seconds: Mapping[Kind, int]  # The plan's age for each kind where that is below today's setting.


def provenance_of(context: Context, manifest: Manifest) -> Provenance:
    with context.state.history() as history:
        entry = find_plan(history, manifest.id)
    return _provenance(context, manifest, entry.origin if entry else Origin.COMMAND)


def stored_provenance(context: Context, history: History, entry: PlanEntry) -> Provenance | None:
    """Read a plan's provenance without its items. Return None if the plan has just closed, or is a newer release's."""
    try:
        return _provenance(context, decode(stored_manifest_head(history, entry.id)), entry.origin)
    except (KeyError, TypeError, ValueError):
        return None


def _provenance(context: Context, manifest: Manifest, origin: str) -> Provenance:
    selection, ages = manifest.selection, manifest.older_than_seconds
    lowered = {
        kind: ages[kind]
        for kind, configured in context.settings.ages().items()
        if ages[kind] < configured and kind in (selection.kinds or KINDS) and selection.allows(KINDS[kind].loss)
    }
    return Provenance(manifest, origin, lowered)
