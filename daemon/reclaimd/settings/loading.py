"""Reads the settings from their file and from reclaimd_ variables."""

import os
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from reclaimd.errors import InvalidSettings, UsageError, cause_of
from reclaimd.settings import PREFIX, Keep, Metrics, Settings
from reclaimd.settings.rules import rule_mistakes, settled_rules
from reclaimd.settings.toml import parse_toml
from reclaimd.text import expand_home

MAX_FILE_BYTES = 1024 * 1024


def load_settings(
    file: str | None, *, home: str, variables: Mapping[str, str], harnesses: Collection[str], default_keep: Keep
) -> Settings:
    """Read and check the settings. `default_keep` supplies the keys of `[keep]` that the user has not set."""
    tables = _read_tables(file) if file else {}
    overrides = {name: value for name, value in variables.items() if name.upper().startswith(PREFIX) and value}
    # The file that `install` writes has only comments and empty tables.
    empty = {each.name: dict[str, Any]() for each in fields(Settings) if is_dataclass(each.type)}
    if not overrides and empty | tables == empty:
        return Settings(keep=default_keep)
    from reclaimd.settings.validation import validate  # noqa: PLC0415 - pydantic takes 0.1 s to import.

    settings = _with_full_paths(validate(file, tables, overrides, harnesses, default_keep), home)
    if mistakes := [f"{file}: {mistake}" for mistake in rule_mistakes(settings.rules, harnesses)]:
        raise InvalidSettings(mistakes)
    return replace(settings, rules=settled_rules(settings))


def _read_tables(file: str) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            return parse_toml(stream.read(MAX_FILE_BYTES + 1), MAX_FILE_BYTES)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot read the settings in {file}: {cause_of(error)}. Nothing was changed.",
            remedy='It must be TOML saved as UTF-8, with text in straight quotes: transcript = "30d".',
        ) from None


def _with_full_paths(settings: Settings, home: str) -> Settings:
    def expand(*paths: str) -> tuple[str, ...]:
        return tuple(path and os.path.normpath(expand_home(path, home)) for path in paths)

    return replace(
        settings,
        state_dir=expand(settings.state_dir)[0],
        projects=expand(*settings.projects),
        rules=tuple(replace(rule, project=rule.project and expand(rule.project)[0]) for rule in settings.rules),
        keep=replace(settings.keep, projects=expand(*settings.keep.projects)),
        metrics=Metrics(*expand(settings.metrics.textfile)),
        harnesses={
            name: replace(each, roots=expand(*each.roots), more_roots=expand(*each.more_roots))
            for name, each in settings.harnesses.items()
        },
    )
