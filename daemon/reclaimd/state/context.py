"""The environment, the settings and the state directory: what every piece of work starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reclaimd.errors import UsageError, cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent
from reclaimd.host.spelling import kept_paths
from reclaimd.policy.ages import RuleSet
from reclaimd.settings import Keep, KnownHarnesses, Rule, Settings
from reclaimd.settings.loading import load_settings
from reclaimd.state.directory import State
from reclaimd.state.ownership import check_home, check_root_stays_out, check_unused


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    env: Environment
    settings: Settings
    config: str | None  # As given with --config.
    state: State
    harnesses: KnownHarnesses
    # For an apply: the `[[rules]]` of the planner's settings, then and now, and of the approver's.
    planners_rules: Sequence[Sequence[Rule]] = ()
    withdrawn: frozenset[str] = frozenset()  # For an apply: the ids that the planner's settings no longer cover.

    @property
    def config_file(self) -> str:
        return self.config or default_config_file(self.env)

    @property
    def data_directory(self) -> str:
        """The directory of pins and archives. They are the user's data, so they outlive the state directory."""
        return f"{self.env.data_home}/reclaimd"

    @property
    def log_file(self) -> str:
        """The file to which launchd sends the service's stderr."""
        return f"{self.state.directory}/service.log"

    @property
    def protected_projects(self) -> list[str]:
        """The projects that `keep.projects` or a rule names."""
        rules = (rule for each in (self.settings.rules, *self.planners_rules) for rule in each)
        return [*self.settings.keep.projects, *(rule.project for rule in rules if rule.project)]

    def reloaded(self) -> "Context":
        """Return a context with the current settings.

        The state directory stays the same, since locks are held in it.
        """
        return replace(read_context(self.env, self.config, self.harnesses), state=self.state)

    def keep_rules(self, *, lifted: Sequence[str]) -> Keep:
        """Return the `[keep]` settings for a scan or its plan. `--main-sessions` has `lifted` some harnesses."""
        keep = self.settings.keep
        main_sessions = tuple(name for name in keep.main_sessions if name not in lifted)
        return replace(keep, projects=kept_paths(keep.projects), main_sessions=main_sessions)


def rule_set(rules: Sequence[Rule]) -> RuleSet:
    """Prepare rules for the policy, by looking up where their projects lead."""
    return RuleSet({rule: kept_paths([rule.project] if rule.project else []) for rule in rules})


def default_config_file(env: Environment) -> str:
    return f"{env.config_home}/reclaimd/config.toml"


def read_context(env: Environment, config: str | None, harnesses: KnownHarnesses) -> Context:
    """Read the settings, and refuse a place that is someone else's. Nothing is written."""
    env.activate()
    check_home(env)
    config = config and env.resolve(config)
    settings = load_settings(
        config or existing_settings(default_config_file(env)),
        home=env.home,
        variables=env.variables,
        harnesses=harnesses.names,
        default_keep=Keep(main_sessions=harnesses.main_sessions_kept),
    )
    state = State(settings.state_dir or f"{env.state_home}/reclaimd")
    context = Context(env=env, settings=settings, config=config, state=state, harnesses=harnesses)
    for directory in (state.directory, context.data_directory):
        check_root_stays_out(directory, env)
    if state.directory != f"{env.state_home}/reclaimd":
        check_unused(state.directory)
    return context


def existing_settings(file: str) -> str | None:
    """Return the path of a settings file, or None if there is none. Raise if that cannot be told."""
    try:
        return None if is_absent(file) else file
    except OSError as error:
        raise UsageError(
            f"cannot read the settings in {error.filename}: {cause_of(error)}. Nothing was changed.",
            remedy="If it is a broken link, repair it, or check the owner and permissions.",
        ) from None
