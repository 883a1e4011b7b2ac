"""Finds and reads the settings file."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from reclaimd.errors import UsageError, cause_of
from reclaimd.settings import Settings
from reclaimd.settings.toml import parse_toml

MAX_FILE_BYTES = 1024 * 1024


def load_settings(file: str | None, *, home: str, variables: Mapping[str, str], harnesses: Collection[str]) -> Settings:
    tables = _read_tables(file) if file else {}
    overrides = {name: value for name, value in variables.items() if name.upper().startswith("RECLAIMD_") and value}
    if not overrides and all(table == {} and name in vars(Settings()) for name, table in tables.items()):
        return Settings()
    # Importing pydantic costs more than a small scan, and most users set nothing.
    from reclaimd.settings.validation import validate

    return _expanded(validate(tables, file or "", overrides, harnesses), home)


def _read_tables(file: str) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            return parse_toml(stream.read(MAX_FILE_BYTES + 1), MAX_FILE_BYTES)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot read the settings in {file}: {cause_of(error)}. Nothing was changed.",
            remedy='It must be TOML saved as UTF-8, with text in straight quotes: transcript = "30d".',
        ) from None


def _expanded(settings: Settings, home: str) -> Settings:
    def expand(*paths: str) -> tuple[str, ...]:
        return tuple(path and os.path.normpath(home + path[1:] if path.startswith("~") else path) for path in paths)

    return replace(
        settings,
        state_dir=expand(settings.state_dir)[0],
        projects=expand(*settings.projects),
        keep=replace(settings.keep, projects=expand(*settings.keep.projects)),
        harnesses={name: replace(each, roots=expand(*each.roots)) for name, each in settings.harnesses.items()},
    )
