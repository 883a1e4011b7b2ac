"""Finds the plans that the service cannot check, since that would take it into a folder that macOS guards."""

from reclaimd.host.guarded import folder_holding
from reclaimd.host.spelling import kept_paths
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.pins import load_pins

# A command holds this while it waits for its plan. The service then leaves such a plan in the inbox for it.
WAITING_LOCK = "waiting"


def guarded_folder_of(context: Context, manifest: Manifest, choice: Choice) -> str | None:
    """Return a guarded folder that applying the plan would have to look into, if there is one."""
    if not (folders := context.env.guarded_folders):
        return None
    kept = [*kept_paths(context.settings.keep.projects), *load_pins(context).paths]
    in_projects = {name for name in NAMES if source_named(name).per_project}
    places = {*kept, *(root.path for roots in manifest.roots.values() for root in roots)}
    for item in chosen_items(manifest, choice):
        # A session's project matters only in that it could be a link to a kept path.
        if kept or item.harness in in_projects:
            places.update(filter(None, (item.project, item.real_project)))
    return next(filter(None, (folder_holding(place, folders) for place in sorted(places))), None)
