"""The start of every command."""

from reclaimd.host.environment import Environment
from reclaimd.sources import NAMES
from reclaimd.state.context import Context, read_context


def load_context(env: Environment, config: str | None = None) -> Context:
    return read_context(env, config, NAMES)
