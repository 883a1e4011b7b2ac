"""The settings and their defaults.

They are plain dataclasses, which pydantic fills in `validation.py`. So a command imports pydantic only if the user has
set something.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, make_dataclass
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

from reclaimd.kinds import DEFAULT_AGES, Kind, Loss
from reclaimd.units import DAY, HOUR, MINUTE, parse_age, parse_interval, parse_size, parse_weekly

PREFIX = "RECLAIMD_"
PILE_KINDS = (Kind.LOG, Kind.CACHE, Kind.SCRATCHPAD)
# The code of every warning that a scan or a digest can give.
NOTE_CODES = (
    *("database-size", "early-sweep", "guarded-folder", "harness-sweep", "main-sessions-kept", "plugin-transcripts"),
    *("processes-hidden", "report-only", "shrink-needs-upgrade", "silent-mount", "unknown-layout", "unmatched-keep"),
    *("unmatched-rule", "unreadable"),
)
_LONGEST_PATTERN = 1000


class Rescue(StrEnum):
    """Which conversations are copied before their harness deletes them."""

    PINNED = "pinned"
    ALL = "all"
    NONE = "none"


class _ParsedBy:
    """Has pydantic use a strict parser, since its own reads "1,500MB" as one byte and 30 as 30 seconds."""

    def __init__(self, parse: Callable[[str], object]) -> None:
        self._parse = parse

    def __get_pydantic_core_schema__(self, _type: object, _handler: object) -> object:
        from pydantic_core import core_schema  # noqa: PLC0415 - Only validation needs it.

        return core_schema.no_info_plain_validator_function(lambda value: self._parse(str(value)))


def _parse_path(text: str) -> str:
    if not (text == "~" or text.startswith(("/", "~/"))) or "\0" in text:
        raise ValueError(f"{text!r} is not a full path: start it with / or ~/")
    if "*" in text:
        raise ValueError(f"{text!r} has a wildcard, which is not expanded: name each directory, or the one above them")
    return text


def _parse_pattern(text: str) -> str:
    names = text.split("/")
    if len(text) > _LONGEST_PATTERN:
        raise ValueError(f"a pattern is longer than the limit of {_LONGEST_PATTERN:,} characters")
    if names[0] not in ("", "~") or not text or "\0" in text:
        raise ValueError(f"{text!r} is not a full path: start it with / or ~/")
    if ".." in names:
        raise ValueError(f"{text!r} has `..`, which could lead to settings or credentials: write the path without it")
    if re.search(r"\$[\w{]|\{.*,.*\}", text):
        raise ValueError(f"{text!r} has a variable or braces, which are not expanded: write out each path")
    return text


def _one_of(*choices: str) -> _ParsedBy:
    """Accept only these words. The value is the choice itself, which may be a member of an enum."""

    def parse(text: str) -> str:
        if text not in choices:
            *others, last = (f'"{choice}"' for choice in choices)
            raise ValueError(f"{text!r} is not one of {', '.join(others)} and {last}")
        return choices[choices.index(text)]

    return _ParsedBy(parse)


def _parse_count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ValueError(f"{text!r} is not a count: write a whole number, such as 3")
    return int(text)


def _parse_budget(text: str) -> int:
    if not (size_bytes := parse_size(text)):
        raise ValueError(f"{text!r} is zero: write a size above zero, or remove the key to have no budget")
    return size_bytes


AgeSeconds = Annotated[int, _ParsedBy(parse_age)]
IntervalSeconds = Annotated[int, _ParsedBy(parse_interval)]
SizeBytes = Annotated[int, _ParsedBy(parse_size)]
FullPath = Annotated[str, _ParsedBy(_parse_path)]

_AGE_KEYS = {kind: kind.replace("-", "_") for kind in DEFAULT_AGES}
_DEFAULT_AGES = {key: DEFAULT_AGES[kind] for kind, key in _AGE_KEYS.items()} | {"project": 60 * DAY}
OlderThan: Any = make_dataclass(
    "OlderThan", [(key, AgeSeconds, field(default=seconds)) for key, seconds in _DEFAULT_AGES.items()], frozen=True
)
OlderThan.__module__ = __name__  # So that it can be pickled for the service's child processes.


_RuleAges: Any = make_dataclass(
    "_RuleAges", [(key, AgeSeconds, field(default=None)) for key in _AGE_KEYS.values()], frozen=True
)


@dataclass(frozen=True)
class Rule(_RuleAges):  # type: ignore[misc]
    """Other ages for a project, a harness or both. It has the keys of `[older_than]`, which are None where unset."""

    project: FullPath | None = None
    harness: str | None = None

    @property
    def subject(self) -> str:
        return " in ".join(filter(None, (self.harness, self.project)))

    def by_key(self) -> dict[str, int]:
        """Return the ages that the rule sets, in seconds."""
        return {key: seconds for key in _AGE_KEYS.values() if (seconds := getattr(self, key))}

    def ages(self) -> dict[Kind, int]:
        return {kind: seconds for kind, key in _AGE_KEYS.items() if (seconds := getattr(self, key))}


@dataclass(frozen=True)
class Budget:
    size: Annotated[int | None, _ParsedBy(_parse_budget)] = None
    max_loss: Annotated[Loss, _one_of(*Loss)] = Loss.HISTORY


@dataclass(frozen=True)
class Keep:
    projects: tuple[FullPath, ...] = ()
    named: bool = True
    last_per_project: Annotated[int, _ParsedBy(_parse_count)] = 0
    main_sessions: tuple[str, ...] = ()  # The default is `KnownHarnesses.main_sessions_kept`.
    usage: bool = True
    rescue: Annotated[Rescue, _one_of(*Rescue)] = Rescue.PINNED

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Keep":
        """Rebuild the value that `vars(keep)` was stored from."""
        lists = {key: tuple(value) for key, value in stored.items() if isinstance(value, list)}
        return cls(**{**stored, **lists, "rescue": Rescue(stored["rescue"])})


@dataclass(frozen=True)
class Schedule:
    scan_every: IntervalSeconds = 6 * HOUR
    rescan_after: IntervalSeconds = 10 * MINUTE
    digest: Annotated[tuple[int, int, int], _ParsedBy(parse_weekly)] = (0, 9, 0)
    plan_lifetime: IntervalSeconds = 14 * DAY


@dataclass(frozen=True)
class Alerts:
    growth_per_hour: SizeBytes = 5 * 10**9
    min_free: SizeBytes = 5 * 10**9


@dataclass(frozen=True)
class Notify:
    desktop: bool = True
    urls: tuple[str, ...] = ()
    remote_details: bool = False
    mute: tuple[Annotated[str, _one_of(*NOTE_CODES)], ...] = ()


@dataclass(frozen=True)
class Metrics:
    textfile: Annotated[str, _ParsedBy(lambda text: text and _parse_path(text))] = ""  # Empty means no file.


@dataclass(frozen=True)
class Harness:
    enabled: bool = True
    roots: tuple[FullPath, ...] = ()
    more_roots: tuple[FullPath, ...] = ()


@dataclass(frozen=True)
class OwnPile:
    name: str
    paths: tuple[Annotated[str, _ParsedBy(_parse_pattern)], ...]  # Globs. They may still start with `~`.
    kind: Annotated[Kind, _one_of(*PILE_KINDS)]

    def __post_init__(self) -> None:
        if not self.name.strip() or not self.paths:
            raise ValueError("each pile needs a name, and at least one pattern in `paths`")


@dataclass(frozen=True)
class Settings:
    # An unknown key is refused in every table, since a misspelt keep list would protect nothing.
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    state_dir: FullPath = ""  # The default depends on the environment.
    projects: tuple[FullPath, ...] = ()
    older_than: OlderThan = field(default_factory=OlderThan)
    rules: tuple[Rule, ...] = ()
    budget: Budget = Budget()
    keep: Keep = Keep()
    schedule: Schedule = Schedule()
    alerts: Alerts = Alerts()
    notify: Notify = Notify()
    metrics: Metrics = Metrics()
    harnesses: dict[str, Harness] = field(default_factory=dict)
    piles: tuple[OwnPile, ...] = ()

    def ages(self) -> dict[Kind, int]:
        """Return how long each kind must have been idle, in seconds."""
        return {kind: getattr(self.older_than, key) for kind, key in _AGE_KEYS.items()}

    def harness(self, name: str) -> Harness:
        return self.harnesses.get(name) or Harness()


class KnownHarnesses(NamedTuple):
    """What the settings need to know about the harnesses."""

    names: tuple[str, ...]
    main_sessions_kept: tuple[str, ...]
