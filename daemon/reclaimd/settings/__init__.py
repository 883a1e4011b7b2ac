"""The settings and their defaults. These are plain values, so that reading them imports no validator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from reclaimd.model import Kind
from reclaimd.units import DAY, HOUR, MINUTE, parse_age, parse_interval, parse_size, parse_weekly


@dataclass(frozen=True)
class _Parsed:
    """Has pydantic use our strict parser: its own takes "1,500MB" for one byte and 30 for 30 seconds."""

    parse: Callable[[str], object]

    def __get_pydantic_core_schema__(self, _source: object, _handler: object) -> object:
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(lambda value: self.parse(str(value)))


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


AgeSeconds = Annotated[int, _Parsed(parse_age)]
IntervalSeconds = Annotated[int, _Parsed(parse_interval)]
SizeBytes = Annotated[int, _Parsed(parse_size)]
Weekly = Annotated[tuple[int, int, int], _Parsed(parse_weekly)]
Count = Annotated[int, _Parsed(_parse_count)]
FullPath = Annotated[str, _Parsed(_parse_path)]


class _Table:
    # A misspelt keep list would otherwise protect nothing, silently.
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid"}


@dataclass(frozen=True, kw_only=True)
class OlderThan(_Table):
    transcript: AgeSeconds = 30 * DAY
    subagent: AgeSeconds = 30 * DAY
    scratchpad: AgeSeconds = 30 * DAY
    worktree: AgeSeconds = 30 * DAY
    cargo_target: AgeSeconds = 30 * DAY
    archive: AgeSeconds = 30 * DAY
    log: AgeSeconds = 7 * DAY
    cache: AgeSeconds = 7 * DAY

    def by_kind(self) -> dict[Kind, int]:
        """A database has no entry: compacting it loses nothing, so age does not apply."""
        return {Kind(name.replace("_", "-")): seconds for name, seconds in vars(self).items()}


@dataclass(frozen=True, kw_only=True)
class Keep(_Table):
    projects: tuple[FullPath, ...] = ()
    named: bool = True
    last_per_project: Count = 0
    main_sessions: tuple[str, ...] = ("opencode",)


@dataclass(frozen=True, kw_only=True)
class Schedule(_Table):
    scan_every: IntervalSeconds = 6 * HOUR
    rescan_after: IntervalSeconds = 10 * MINUTE
    digest: Weekly = (0, 9, 0)
    plan_lifetime: IntervalSeconds = 14 * DAY


@dataclass(frozen=True, kw_only=True)
class Alerts(_Table):
    growth_per_hour: SizeBytes = 5 * 10**9
    min_free: SizeBytes = 5 * 10**9


@dataclass(frozen=True, kw_only=True)
class Notify(_Table):
    desktop: bool = True
    urls: tuple[str, ...] = ()
    remote_details: bool = False


@dataclass(frozen=True, kw_only=True)
class Harness(_Table):
    enabled: bool = True
    roots: tuple[FullPath, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Settings:
    state_dir: FullPath = ""  # Empty until loaded: the default depends on the environment.
    projects: tuple[FullPath, ...] = ()
    older_than: OlderThan = field(default_factory=OlderThan)
    keep: Keep = field(default_factory=Keep)
    schedule: Schedule = field(default_factory=Schedule)
    alerts: Alerts = field(default_factory=Alerts)
    notify: Notify = field(default_factory=Notify)
    harnesses: dict[str, Harness] = field(default_factory=dict)

    def harness(self, name: str) -> Harness:
        return self.harnesses.get(name, Harness())
