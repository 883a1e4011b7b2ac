"""Checks what the user has set, and says how to correct each mistake."""

import difflib
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError, create_model
from pydantic_core import ErrorDetails

from reclaimd.errors import InvalidSettings
from reclaimd.settings import PREFIX, Harness, Keep, OwnPile, Rule, Settings

Tables = dict[str, Any]

_SETTINGS = TypeAdapter(Settings)
_EXPECTED = {
    "missing": "is missing",
    "tuple_type": 'must be a list, such as ["a", "b"]',
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "string_type": "must be text in quotes",
    "dataclass_type": "must be a table of keys",
    "dict_type": "must be a table of keys",
}


def validate(
    file: str | None, tables: Tables, variables: Mapping[str, str], harnesses: Collection[str], default_keep: Keep
) -> Settings:
    """Return the settings that the file's tables give, with the variables ranked above them."""
    known = list(map(_variable_name, _keys(harnesses)))
    if unknown := [name for name in variables if name not in known]:  # pydantic-settings would ignore them.
        raise InvalidSettings([f"{name}: unknown variable{_suggestion(name, known)}" for name in unknown])
    # The file is checked alone first, so that each mistake is reported where it was made.
    settings = stored = _checked(tables, harnesses, lambda key: f"{file}: {key}")
    if variables:
        tables = _merged(tables, _as_tables(variables))
        settings = _checked(tables, harnesses, _variable_name)
    keep = {key: getattr(settings.keep, key) for key in tables.get("keep", ())}
    if "projects" in keep:  # A variable adds to the file's kept projects. It must not quietly end their protection.
        keep["projects"] = tuple(dict.fromkeys(stored.keep.projects + settings.keep.projects))
    return replace(settings, keep=replace(default_keep, **keep))


def _checked(tables: Tables, harnesses: Collection[str], place_of: Callable[[str], str]) -> Settings:
    try:
        settings = _SETTINGS.validate_python(tables)
        used = [("harnesses", name) for name in settings.harnesses]
        used += [("keep.main_sessions", name) for name in settings.keep.main_sessions]
        names = ", ".join(harnesses)
        mistakes = [(key, f"{name!r} is not one of {names}") for key, name in used if name not in harnesses]
    except ValidationError as error:
        mistakes = [_describe(details, harnesses) for details in error.errors()]
    if mistakes:
        raise InvalidSettings([f"{place_of(key)}: {mistake}" for key, mistake in mistakes])
    return settings


def _as_tables(variables: Mapping[str, str]) -> Tables:
    """Nest the variables as the file's tables are nested, and decode the lists among them."""
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError  # noqa: PLC0415 - It is slow to import.

    def outline(table: Any, base: Any = None) -> Any:
        """Make the model from which pydantic-settings learns what is a table and what is a list."""
        types: Tables = {each.name: list[Any] if each.default == () else str for each in fields(table)}
        types |= {each.name: outline(each.type) for each in fields(table) if is_dataclass(each.type)}
        if table is Settings:
            types["harnesses"] = dict[str, outline(Harness)]  # type: ignore[misc]
        definitions: Tables = {name: (kind, None) for name, kind in types.items()}
        return create_model(table.__name__, __base__=base, **definitions)

    source = EnvSettingsSource(outline(Settings, BaseSettings), env_prefix=PREFIX, env_nested_delimiter="__")
    # They come from our `Environment`, not from this process.
    source.env_vars = {name.lower(): value for name, value in variables.items()}
    try:
        return source()
    except SettingsError:
        names = ", ".join(variables)
        raise InvalidSettings([f'{names}: a list in a variable must be JSON, such as ["~/src/shop"]']) from None


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


def _describe(details: ErrorDetails, harnesses: Collection[str]) -> tuple[str, str]:
    """Return the key and the mistake. pydantic's own text is not used whole: it repeats the value, perhaps a secret."""
    key = ".".join(part for part in details["loc"] if isinstance(part, str))
    is_unknown = details["type"] == "unexpected_keyword_argument"
    if key.startswith("rules."):
        key, known = f"rule {int(details['loc'][1]) + 1}: {details['loc'][-1]}", [each.name for each in fields(Rule)]
        if is_unknown:
            return key, f"unknown key{_suggestion(str(details['loc'][-1]), known)}"
    if is_unknown:
        keys = [*_keys(harnesses), *(f"piles.{each.name}" for each in fields(OwnPile))]
        return key, f"unknown key{_suggestion(key, {*keys, *(each.rpartition('.')[0] for each in keys)})}"
    if details["type"] == "value_error":
        return key, str(details["ctx"]["error"])
    if key in ("piles", "rules"):
        return key, f"write each {key.removesuffix('s')} as a table under [[{key}]], with two pairs of brackets"
    return key, _EXPECTED.get(details["type"], details["msg"])


def _keys(harnesses: Collection[str]) -> list[str]:
    keys = [f"harnesses.{name}.{key.name}" for name in harnesses for key in fields(Harness)]
    for each in fields(Settings):
        if is_dataclass(each.type):
            keys += [f"{each.name}.{key.name}" for key in fields(each.type)]
        elif each.name != "harnesses":
            keys.append(each.name)
    return keys


def _variable_name(key: str) -> str:
    return PREFIX + key.replace(".", "__").upper()


def _suggestion(name: str, known: Collection[str]) -> str:
    misplaced = [key for key in sorted(known) if key.rpartition(".")[2] == name.rpartition(".")[2]]
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.8) or misplaced
    return f"; did you mean {close[0]}?" if close else "; remove it"
