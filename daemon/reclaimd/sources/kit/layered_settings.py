"""Reads the settings of Gemini CLI and its forks, which come from the system, the user and the project."""

import os
import re
from collections.abc import Collection, Container, Iterator
from itertools import product
from typing import NamedTuple

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.mounts import resolve
from reclaimd.host.records import DOCUMENT_BYTES, Record, dig, open_regular, parse_record
from reclaimd.model import Note, is_within
from reclaimd.sources.base import EARLY_SWEEP
from reclaimd.text import count, shorten_home

_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


class Places(NamedTuple):
    """Where one program looks for its settings."""

    linux: str
    macos: str
    in_project: str
    system_variable: str
    defaults_variable: str

    @property
    def variables(self) -> tuple[str, ...]:
        return self.system_variable, self.defaults_variable


class _Layer(NamedTuple):
    path: str
    values: Record
    certain: bool  # If not, the program may ignore the file.


class LayeredSettings:
    """One table of a program's settings, such as "general", as each file has it."""

    def __init__(
        self, places: Places, table: tuple[str, ...], root: str, env: Environment, mounts: Container[str]
    ) -> None:
        self._places, self._table, self._env, self._mounts = places, table, env, mounts
        folder = env.system_path(places.macos if env.is_macos else places.linux)
        system = env.path_variable(places.system_variable) or (folder and f"{folder}/settings.json")
        defaults = env.path_variable(places.defaults_variable)
        defaults = defaults or (system and f"{os.path.dirname(system)}/system-defaults.json")
        self.user_file = f"{root}/settings.json"
        user = self._layer(self.user_file, certain=True)
        self.users = user[0].values if user else {}  # The table as the user's own file has it.
        self._below = [*self._system_layer(defaults), *user]
        self._above = self._system_layer(system)
        self._trust = self._read(f"{root}/trustedFolders.json")

    def readings(self, project: str | None) -> Iterator[tuple[Record, dict[str, str]]]:
        """Yield each form that the table may have in a project, with the file that sets each key.

        There are several if the program may ignore a file, as it does in a folder that the user has not trusted.
        """
        layers = list(self._below)
        if project and project != self._env.home and may_visit(project, self._env):
            layers += self._layer(
                f"{project}/{self._places.in_project}/settings.json", certain=self._is_trusted(project)
            )
        for used in product(*([layer] if layer.certain else [None, layer] for layer in (*layers, *self._above))):
            entries = [(key, value, layer.path) for layer in used if layer for key, value in layer.values.items()]
            yield {key: value for key, value, _path in entries}, {key: path for key, _value, path in entries}

    def _is_trusted(self, project: str) -> bool:
        """Say whether the longest rule that covers the project trusts it."""
        rules = [
            (len(path), level)
            for path, level in self._trust.items()
            if is_within(project, os.path.dirname(path) if level == "TRUST_PARENT" else path)
        ]
        return bool(rules) and max(rules, key=lambda rule: rule[0])[1] in ("TRUST_FOLDER", "TRUST_PARENT")

    def _system_layer(self, path: str | None) -> list[_Layer]:
        layers = self._layer(path, certain=True) if path else []
        return [layer._replace(certain=_only_root_can_write(layer.path)) for layer in layers]

    def _layer(self, path: str, *, certain: bool) -> list[_Layer]:
        values = dig(self._read(path), *self._table)
        return [_Layer(path, values, certain)] if isinstance(values, dict) else []

    def _read(self, path: str) -> Record:
        """Read a file of JSON with comments."""
        try:
            with open_regular(resolve(path, self._mounts)) as stream:
                return parse_record(_STRING_OR_COMMENT.sub(rb"\1", stream.read(DOCUMENT_BYTES))) or {}
        except (OSError, ValueError):
            return {}


def outranking_notes(harness: str, key: str, files: Collection[str], home: str) -> list[Note]:
    """Name the files whose setting makes a harness delete sooner than the user's own settings say."""
    if not files:
        return []
    more = f" It is also set in {count(len(files) - 1, 'more file')}." if len(files) > 1 else ""
    text = f'{shorten_home(min(files), home)} sets "{key}", so deletion comes sooner than your own settings say.{more}'
    return [Note(harness, EARLY_SWEEP, text)]


def _only_root_can_write(path: str) -> bool:
    """Say whether a file and its directory are root's alone. Newer releases skip any other system file."""
    try:
        return all(
            each.st_uid == 0 and not each.st_mode & 0o022 for each in map(os.stat, (path, os.path.dirname(path)))
        )
    except OSError:
        return False
