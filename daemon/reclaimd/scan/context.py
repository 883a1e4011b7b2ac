"""The start of every command."""

from dataclasses import replace
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.scan.caller import visible_processes
from reclaimd.settings import KnownHarnesses
from reclaimd.sources import MAIN_SESSIONS_KEPT, NAMES
from reclaimd.state.context import Context, read_context

HARNESSES = KnownHarnesses(NAMES, MAIN_SESSIONS_KEPT)


def load_context(env: Environment, config: str | None = None) -> Context:
    """Read the settings, for the harnesses that this release knows."""
    env = replace(env, processes=partial(visible_processes, env))  # So no snapshot can overlook a sandbox.
    context = read_context(env, config, HARNESSES)
    if context.settings.piles:
        from reclaimd.sources.protected import checked_piles  # noqa: PLC0415 - It imports every source.

        checked_piles(context)
    return context
