"""Reads the settings from their file and from reclaimd_ variables."""

import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from reclaimd.errors import InvalidSettings, UsageError, cause_of
from reclaimd.settings import PREFIX, Given, KnownHarnesses, Settings
from reclaimd.settings.mistakes import describe, unknown_harnesses, unknown_variables, variable_name
from reclaimd.settings.toml import parse_toml
from reclaimd.text import expand_home

MAX_FILE_BYTES = 1024 * 1024


def load_settings(file: str | None, *, home: str, variables: Mapping[str, str], harnesses: KnownHarnesses) -> Settings:
    """Read and check the settings, and fill in what depends on the home or on the harnesses."""
    tables = _read_tables(file) if file else {}
    overrides = {name: value for name, value in variables.items() if name.upper().startswith(PREFIX) and value}
    if mistakes := unknown_variables(overrides, harnesses.names):
        raise InvalidSettings(mistakes)
    # The file is checked alone first, so that each mistake is reported where it was made.
    stored = _validated(Given(tables), harnesses.names, lambda key: f"{file}: {key}")
    settings = _validated(Given(tables, overrides), harnesses.names, variable_name) if overrides else stored

    def expand(*paths: str) -> tuple[str, ...]:
        return tuple(path and os.path.normpath(expand_home(path, home)) for path in paths)

    # A variable adds to the file's kept projects. It must not quietly end their protection.
    kept = expand(*dict.fromkeys(stored.keep.projects + settings.keep.projects))
    keep = {"projects": kept}
    if "main_sessions" not in settings.keep.model_fields_set:
        keep["main_sessions"] = harnesses.main_sessions_kept
    return settings.model_copy(
        update={
            "state_dir": expand(settings.state_dir)[0],
            "projects": expand(*settings.projects),
            "keep": settings.keep.model_copy(update=keep),
            "metrics": settings.metrics.model_copy(update={"textfile": expand(settings.metrics.textfile)[0]}),
            "harnesses": {
                name: each.model_copy(update={"roots": expand(*each.roots)})
                for name, each in settings.harnesses.items()
            },
        }
    )


def _read_tables(file: str) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            return parse_toml(stream.read(MAX_FILE_BYTES + 1), MAX_FILE_BYTES)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot read the settings in {file}: {cause_of(error)}. Nothing was changed.",
            remedy='It must be TOML saved as UTF-8, with text in straight quotes: transcript = "30d".',
        ) from None


def _validated(given: Given, harnesses: Collection[str], place_of: Callable[[str], str]) -> Settings:
    try:
        settings = Settings(given=given)  # type: ignore[call-arg]
        mistakes = unknown_harnesses(settings, harnesses)
    except ValidationError as error:
        mistakes = [describe(details, harnesses) for details in error.errors()]
    except SettingsError:
        names = ", ".join(given.variables)
        raise InvalidSettings([f'{names}: a list in a variable must be JSON, such as ["~/src/shop"]']) from None
    if mistakes:
        raise InvalidSettings([f"{place_of(key)}: {mistake}" for key, mistake in mistakes])
    return settings
