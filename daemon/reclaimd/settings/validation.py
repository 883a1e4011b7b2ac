"""Checks the file's tables and the RECLAIMD_ variables with pydantic-settings, and words what is wrong."""

import difflib
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from pydantic import Field, ValidationError, create_model
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsError,
)

from reclaimd.errors import UsageError
from reclaimd.settings import Harness, Settings

PREFIX = "RECLAIMD_"
_DEFAULTS = Settings()
_EXPECTED = {
    "tuple_type": 'must be a list, such as ["a", "b"]',
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "string_type": "must be text in quotes",
    "dataclass_type": "must be a table of keys",
    "dict_type": "must be a table of keys",
}


def validate(tables: dict[str, Any], file: str, variables: Mapping[str, str], harnesses: Collection[str]) -> Settings:
    keys = _keys(harnesses)
    names = {PREFIX + key.replace(".", "__").upper(): key for key in keys}
    _refuse([f"{name}: unknown variable{_suggestion(name, names)}" for name in variables if name not in names])
    stored = _read(tables, {}, keys, lambda key: f"{file}: {key}")
    _check_harnesses(stored, file, harnesses)
    if not variables:
        return stored
    merged = _read(tables, variables, keys, lambda key: PREFIX + key.replace(".", "__").upper())
    _check_harnesses(merged, "RECLAIMD_ variables", harnesses)
    # A variable adds to the file's kept projects. It must not quietly end their protection.
    projects = tuple(dict.fromkeys(stored.keep.projects + merged.keep.projects))
    return replace(merged, keep=replace(merged.keep, projects=projects))


def _read(
    tables: dict[str, Any], variables: Mapping[str, str], keys: list[str], place: Callable[[str], str]
) -> Settings:
    class Variables(EnvSettingsSource):
        def _load_env_vars(self) -> Mapping[str, str | None]:
            return {name.lower(): value for name, value in variables.items()}

        def next_field(self, *_path: Any, **_options: Any) -> Any:
            # pydantic-settings does not look into plain dataclasses. This has it try JSON, then take the text.
            return list

    class Base(BaseSettings, env_prefix=PREFIX, env_nested_delimiter="__", extra="forbid"):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_others: Any, **_named: Any
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return Variables(settings_cls), InitSettingsSource(settings_cls, tables)

    shape: dict[str, Any] = {
        each.name: (each.type, Field(getattr(_DEFAULTS, each.name), validate_default=False))
        for each in fields(Settings)
    }
    try:
        return Settings(**dict(create_model("Settings", __base__=Base, **shape)()))
    except ValidationError as error:
        raise _refusal([_describe(details, keys, place) for details in error.errors()]) from None
    except SettingsError:
        problem = f'{", ".join(variables)}: a list in a variable must be JSON, such as ["~/src/shop"]'
        raise _refusal([problem]) from None


def _describe(details: ErrorDetails, keys: list[str], place: Callable[[str], str]) -> str:
    """Never repeats a value that our parsers did not: a notification URL holds a secret."""
    key = ".".join(part for part in details["loc"] if isinstance(part, str))
    if details["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        tables = {each.rpartition(".")[0] for each in keys}
        return f"{place(key)}: unknown key{_suggestion(key, {*keys, *tables})}"
    return f"{place(key)}: {_EXPECTED.get(details['type'], details['msg'].removeprefix('Value error, '))}"


def _check_harnesses(settings: Settings, place: str, known: Collection[str]) -> None:
    used = [("harnesses", name) for name in settings.harnesses]
    used += [
        ("keep.main_sessions", name) for name in settings.keep.main_sessions if name not in _DEFAULTS.keep.main_sessions
    ]
    choices = ", ".join(known)
    _refuse([f"{place}: {key}: {name!r} is not one of {choices}" for key, name in used if name not in known])


def _keys(harnesses: Collection[str]) -> list[str]:
    keys = [f"harnesses.{name}.{each.name}" for name in harnesses for each in fields(Harness)]
    for name, value in vars(_DEFAULTS).items():
        if is_dataclass(value):
            keys += [f"{name}.{each.name}" for each in fields(value)]
        elif name != "harnesses":
            keys.append(name)
    return keys


def _suggestion(name: str, known: Collection[str]) -> str:
    misplaced = [key for key in sorted(known) if key.rpartition(".")[2] == name.rpartition(".")[2]]
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.8) or misplaced
    return f"; did you mean {close[0]}?" if close else "; remove it"


def _refuse(problems: list[str]) -> None:
    if problems:
        raise _refusal(problems)


def _refusal(problems: list[str]) -> UsageError:
    lines = "".join(f"  {problem}\n" for problem in problems)
    return UsageError(f"the settings are not valid:\n{lines}Nothing was changed.", remedy="Correct them and try again.")
