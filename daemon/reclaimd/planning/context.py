"""The environment, the settings and the state directory: what every piece of work starts from."""

import os
from dataclasses import dataclass, replace

from reclaimd.host.environment import Environment
from reclaimd.model import Caller
from reclaimd.planning.state import State
from reclaimd.settings import Keep, Settings
from reclaimd.settings.loading import load_settings
from reclaimd.sources import NAMES, source_named


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    env: Environment
    settings: Settings
    config: str | None  # As given with --config.
    state: State

    @property
    def config_file(self) -> str:
        return self.config or default_config_file(self.env)

    @property
    def data_directory(self) -> str:
        """Pins and archives are the user's data, so they outlive the state directory."""
        return f"{self.env.data_home}/reclaimd"

    def reloaded(self) -> "Context":
        """With the settings as they are now. The state directory stays: locks are held in it."""
        return replace(load_context(self.env, self.config), state=self.state)

    def keep_rules(self) -> Keep:
        """Harnesses record a project as it was typed or as it resolves, so both forms are kept."""
        keep = self.settings.keep
        return replace(keep, projects=tuple({*keep.projects, *map(os.path.realpath, keep.projects)}))


def default_config_file(env: Environment) -> str:
    return f"{env.config_home}/reclaimd/config.toml"


def load_context(env: Environment, config: str | None = None) -> Context:
    config = config and env.resolve(config)
    settings = load_settings(
        config or default_config_file(env),
        required=bool(config),
        home=env.home,
        variables=env.variables,
        harnesses=NAMES,
    )
    state = State(settings.state_dir or f"{env.state_home}/reclaimd")
    return Context(env=env, settings=settings, config=config, state=state)


def current_caller(env: Environment, repo: str | None = None) -> Caller:
    variables = (variable for name in NAMES for variable in source_named(name).session_variables)
    return Caller(
        directory=env.directory,
        repositories=tuple(dict.fromkeys(filter(None, (repo, enclosing_repository(env.directory))))),
        sessions=tuple(filter(None, map(env.variables.get, variables))),
    )


def enclosing_repository(directory: str | None) -> str | None:
    while directory and not os.path.lexists(f"{directory}/.git"):
        directory = directory.rpartition("/")[0]
    return directory or None
