"""Finds mistakes in the settings, and says how to correct each."""

import difflib
from collections.abc import Collection
from typing import TYPE_CHECKING

from pydantic import BaseModel

from reclaimd.settings import PREFIX, Harness, Settings

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_EXPECTED = {
    "tuple_type": 'must be a list, such as ["a", "b"]',
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "string_type": "must be text in quotes",
    "model_type": "must be a table of keys",
    "dict_type": "must be a table of keys",
}


def variable_name(key: str) -> str:
    return PREFIX + key.replace(".", "__").upper()


def unknown_variables(names: Collection[str], harnesses: Collection[str]) -> list[str]:
    """Report each unknown variable, which pydantic-settings would ignore."""
    known = list(map(variable_name, _keys(harnesses)))
    return [f"{name}: unknown variable{_suggestion(name, known)}" for name in names if name not in known]


def unknown_harnesses(settings: Settings, known: Collection[str]) -> list[tuple[str, str]]:
    """Return the key and the mistake for each name that is no harness's."""
    used = [("harnesses", name) for name in settings.harnesses]
    used += [("keep.main_sessions", name) for name in settings.keep.main_sessions]
    return [(key, f"{name!r} is not one of {', '.join(known)}") for key, name in used if name not in known]


def describe(details: "ErrorDetails", harnesses: Collection[str]) -> tuple[str, str]:
    """Return the key and the mistake. pydantic's own text is not used whole: it repeats the value, perhaps a secret."""
    key = ".".join(part for part in details["loc"] if isinstance(part, str))
    if details["type"] == "extra_forbidden":
        keys = _keys(harnesses)
        return key, f"unknown key{_suggestion(key, {*keys, *(each.rpartition('.')[0] for each in keys)})}"
    if details["type"] == "value_error":
        return key, str(details["ctx"]["error"])
    return key, _EXPECTED.get(details["type"], details["msg"])


def _keys(harnesses: Collection[str]) -> list[str]:
    keys = [f"harnesses.{name}.{key}" for name in harnesses for key in Harness.model_fields]
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            keys += [f"{name}.{key}" for key in type(field.default).model_fields]
        elif name != "harnesses":
            keys.append(name)
    return keys


def _suggestion(name: str, known: Collection[str]) -> str:
    misplaced = [key for key in sorted(known) if key.rpartition(".")[2] == name.rpartition(".")[2]]
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.8) or misplaced
    return f"; did you mean {close[0]}?" if close else "; remove it"
