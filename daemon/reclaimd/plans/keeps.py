"""Adds the planner's `[keep]` to the applier's. A service or another shell may read different settings."""

from dataclasses import replace

from reclaimd.plans.manifest import Manifest
from reclaimd.settings import Keep
from reclaimd.settings.loading import load_settings
from reclaimd.state.context import Context, existing_settings


def with_planners_keep(context: Context, manifest: Manifest) -> Context:
    """Return a context that keeps whatever the planner kept then, or its settings file keeps now.

    Raises ReclaimdError if that file cannot be read.
    """
    keep = planned = manifest.keep or context.settings.keep
    if (file := manifest.settings_file) and file != context.config_file and existing_settings(file):
        # No default may count: a variable may have lifted it for the planner.
        names = context.harnesses.names
        now = load_settings(file, home=context.env.home, variables={}, harnesses=names, default_keep=planned).keep
        keep = _stricter(planned, now)
    return replace(context, settings=replace(context.settings, keep=_stricter(context.settings.keep, keep)))


def _stricter(own: Keep, other: Keep) -> Keep:
    return replace(
        own,
        projects=tuple(dict.fromkeys(own.projects + other.projects)),
        named=own.named or other.named,
        last_per_project=max(own.last_per_project, other.last_per_project),
        main_sessions=tuple(dict.fromkeys(own.main_sessions + other.main_sessions)),
        usage=own.usage or other.usage,
    )
