"""Finds an open plan that equals a new one, so that scanning again does not pile up plans."""

from dataclasses import replace

from reclaimd.errors import ReclaimdError
from reclaimd.host.records import open_regular
from reclaimd.plans.edits import read_copies
from reclaimd.plans.manifest import Manifest, encode
from reclaimd.plans.plan_file import render_plan_file, whole_plan
from reclaimd.state.context import Context
from reclaimd.state.history.plans import PlanEntry, PlanState, holds_manifest, plans_in
from reclaimd.state.history.store import History


def find_equal_plan(
    history: History, context: Context, new: Manifest, entry: PlanEntry, least_seconds: float
) -> Manifest | None:
    """Return an equal plan that the user has not edited, with most of its life and at least `least_seconds` left."""
    life = new.expires - new.created
    for old in plans_in(history, PlanState.OPEN):
        left = old.expires - new.created
        is_alike = (old.origin, old.items, old.size_bytes) == (entry.origin, entry.items, entry.size_bytes)
        if is_alike and max(life / 2, least_seconds) < left <= life:
            try:
                renamed = replace(new, id=old.id, created=old.created, expires=old.expires)
                if holds_manifest(history, old.id, encode(renamed)) and _is_unedited(context, renamed):
                    return renamed
            except (OSError, ReclaimdError):
                continue
    return None


def _is_unedited(context: Context, manifest: Manifest) -> bool:
    written = render_plan_file(manifest, whole_plan(manifest), context).encode()
    with open_regular(context.state.plan_file(manifest.id)) as file:
        return file.read(len(written) + 1) == written and not read_copies(context, manifest)
