"""Where a command was run from: its directory, its repository and its agent's session."""

import os

from reclaimd.host.environment import Environment
from reclaimd.model import Caller
from reclaimd.sources import NAMES, source_named


def current_caller(env: Environment, repo: str | None = None) -> Caller:
    variables = (variable for name in NAMES for variable in source_named(name).agent.session_variables)
    return Caller(
        directory=env.directory,
        repositories=tuple(dict.fromkeys(filter(None, (repo, enclosing_repository(env.directory))))),
        sessions=tuple(filter(None, map(env.variables.get, variables))),
    )


def enclosing_repository(directory: str | None) -> str | None:
    while directory and not os.path.lexists(f"{directory}/.git"):
        directory = directory.rpartition("/")[0]
    return directory or None
