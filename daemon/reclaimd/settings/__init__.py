"""The settings and their defaults."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, PlainValidator, create_model
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from reclaimd.kinds import DEFAULT_AGES, Kind
from reclaimd.units import DAY, HOUR, MINUTE, parse_age, parse_interval, parse_size, parse_weekly

PREFIX = "RECLAIMD_"


def _parsed_by(parse: Callable[[str], object]) -> PlainValidator:
    """Validate with a strict parser, since pydantic's own takes "1,500MB" for one byte and 30 for 30 seconds."""
    return PlainValidator(lambda value: parse(str(value)))


def _parse_path(text: str) -> str:
    if not (text == "~" or text.startswith(("/", "~/"))) or "\0" in text:
        raise ValueError(f"{text!r} is not a full path: start it with / or ~/")
    if "*" in text:
        raise ValueError(f"{text!r} has a wildcard, which is not expanded: name each directory, or the one above them")
    return text


def _parse_count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ValueError(f"{text!r} is not a count: write a whole number, such as 3")
    return int(text)


AgeSeconds = Annotated[int, _parsed_by(parse_age)]
IntervalSeconds = Annotated[int, _parsed_by(parse_interval)]
SizeBytes = Annotated[int, _parsed_by(parse_size)]
Weekly = Annotated[tuple[int, int, int], NoDecode, _parsed_by(parse_weekly)]
Count = Annotated[int, _parsed_by(_parse_count)]
FullPath = Annotated[str, _parsed_by(_parse_path)]


class _Table(BaseModel):
    # An unknown key is refused, since a misspelt keep list would protect nothing.
    model_config = ConfigDict(extra="forbid", frozen=True)


def _age_key(kind: Kind) -> str:
    return kind.replace("-", "_")


_AGE_FIELDS: dict[str, Any] = {_age_key(kind): (AgeSeconds, age) for kind, age in DEFAULT_AGES.items()}
if TYPE_CHECKING:
    OlderThan = _Table
else:
    OlderThan = create_model("OlderThan", __base__=_Table, __module__=__name__, **_AGE_FIELDS)


class Rescue(StrEnum):
    """Which conversations are copied before their harness deletes them."""

    PINNED = "pinned"
    ALL = "all"
    NONE = "none"


def _parse_rescue(text: str) -> Rescue:
    if text not in list(Rescue):
        raise ValueError(f'{text!r} is not one of "pinned", "all" and "none"')
    return Rescue(text)


class Keep(_Table):
    projects: tuple[FullPath, ...] = ()
    named: bool = True
    last_per_project: Count = 0
    main_sessions: tuple[str, ...] = ()  # The default is `KnownHarnesses.main_sessions_kept`.
    usage: bool = True
    rescue: Annotated[Rescue, _parsed_by(_parse_rescue)] = Rescue.PINNED


class Schedule(_Table):
    scan_every: IntervalSeconds = 6 * HOUR
    rescan_after: IntervalSeconds = 10 * MINUTE
    digest: Weekly = (0, 9, 0)
    plan_lifetime: IntervalSeconds = 14 * DAY


class Alerts(_Table):
    growth_per_hour: SizeBytes = 5 * 10**9
    min_free: SizeBytes = 5 * 10**9


class Notify(_Table):
    desktop: bool = True
    urls: tuple[str, ...] = ()
    remote_details: bool = False
    mute: tuple[str, ...] = ()  # Codes of notes.


class Metrics(_Table):
    textfile: Annotated[str, _parsed_by(lambda text: text and _parse_path(text))] = ""  # Empty means no file.


class Harness(_Table):
    enabled: bool = True
    roots: tuple[FullPath, ...] = ()


class KnownHarnesses(NamedTuple):
    """What the settings need to know about the harnesses."""

    names: tuple[str, ...]
    main_sessions_kept: tuple[str, ...]


class Given(NamedTuple):
    """What the user set: the tables of the settings file, and the variables that override them."""

    tables: Mapping[str, Any] = {}
    variables: Mapping[str, str] = {}


class Settings(BaseSettings):
    """All the settings. Pass `given=Given(...)` for the user's, or nothing for the defaults."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        case_sensitive=True,
        extra="forbid",
        frozen=True,
        validate_default=False,
    )

    state_dir: FullPath = ""  # The default depends on the environment.
    projects: tuple[FullPath, ...] = ()
    older_than: OlderThan = OlderThan()
    keep: Keep = Keep()
    schedule: Schedule = Schedule()
    alerts: Alerts = Alerts()
    notify: Notify = Notify()
    metrics: Metrics = Metrics()
    harnesses: dict[str, Harness] = {}

    def ages(self) -> dict[Kind, int]:
        """Return how long each kind must have been idle, in seconds."""
        return {kind: getattr(self.older_than, _age_key(kind)) for kind in DEFAULT_AGES}

    def harness(self, name: str) -> Harness:
        return self.harnesses.get(name) or Harness()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Rank the variables above the file. They come from our `Environment`, not from this process."""
        given: Given = init_settings().get("given", Given())
        variables = EnvSettingsSource(settings_cls, case_sensitive=False)
        variables.env_vars = {name.lower(): value for name, value in given.variables.items()}
        return variables, InitSettingsSource(settings_cls, dict(given.tables))
