"""The start of every command."""

from reclaimd.host.environment import Environment
from reclaimd.settings import KnownHarnesses
from reclaimd.sources import MAIN_SESSIONS_KEPT, NAMES
from reclaimd.state.context import Context, read_context

HARNESSES = KnownHarnesses(NAMES, MAIN_SESSIONS_KEPT)


def load_context(env: Environment, config: str | None = None) -> Context:
    """Read the settings, for the harnesses that this release knows."""
    return read_context(env, config, HARNESSES)
