"""Finds out what made a plan, and whether it went below the user's ages."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reclaimd.errors import PlanRefused
from reclaimd.kinds import KINDS, Kind
from reclaimd.plans.manifest import BROWSE, Manifest, decode
from reclaimd.scan.caller import calling_harness
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.history.plans import Origin, PlanEntry, find_plan, stored_manifest_head
from reclaimd.state.history.store import History

# It is a file of its own, since that can be removed on a full disk and beside a damaged history.
_SHOWN_FILE = "last-plan"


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


def forget_shown(context: Context) -> None:
    """Call this as a command starts to plan. Whatever then becomes of it, no earlier plan passes for its own."""
    with suppress(OSError):
        os.unlink(f"{context.state.directory}/{_SHOWN_FILE}")


def record_shown(context: Context, plan: Manifest) -> None:
    """Record the plan that a command is about to show. Without room for that, the user must name the plan."""
    with suppress(OSError):
        Path(context.state.directory, _SHOWN_FILE).write_text(f"{plan.id} {calling_harness(context.env) or ''}")


def refuse_unseen(context: Context, history: History, manifest: Manifest) -> None:
    """Refuse a plan that is not from the caller's own last scan. This is for `approve --yes` without a plan's id."""
    entry, shown, harness = find_plan(history, manifest.id), "", ""
    with suppress(OSError, ValueError):
        shown, harness = Path(context.state.directory, _SHOWN_FILE).read_text().split(" ")
    # Each may have planned more than the caller's own scan, without its filters and edits.
    if entry is not None and entry.origin != Origin.COMMAND:
        why = "was made by the service"
    elif manifest.command == BROWSE:
        why = f"was made by `reclaimd {BROWSE}`"
    elif shown != manifest.id:
        why = "is not from the last scan"
    elif harness != (calling_harness(context.env) or ""):
        why = f"was made by {source_named(harness).label if harness in NAMES else 'another command'}"
    else:
        return
    raise PlanRefused(
        f"the newest plan, {manifest.id}, {why}, so it may not be the one that you mean",
        remedy="Name the plan: `reclaimd approve PLAN --yes`.",
    )
