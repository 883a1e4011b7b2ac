"""Stores what the user pinned with `reclaimd keep`.

Pins are saved under XDG_DATA_HOME, which a service, cron and each shell may set differently. So every directory of
pins other than the default one is listed in the default one, and all of them are read.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.presence import is_absent
from reclaimd.host.records import Record, read_document
from reclaimd.host.roots import check_link_is_mounted
from reclaimd.host.spelling import kept_paths
from reclaimd.model import Pins
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.state.reserve import Step

FORMAT = 1
_PATIENCE_SECONDS = 10.0
_PINS, _PLACES = "pins.json", "pin-places.json"


@dataclass(frozen=True, slots=True)
class PinFile:
    items: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)  # By item id, so that listing the pins needs no scan.
    # By a pinned id or path: other ids that it covers. See `scan/lasting_pins.py`.
    successors: dict[str, list[str]] = field(default_factory=dict)

    def pins(self) -> Pins:
        return Pins(items=frozenset(self.items).union(*self.successors.values()), paths=kept_paths(self.paths))

    def plus(self, other: "PinFile") -> "PinFile":
        items, paths = dict.fromkeys(self.items + other.items), dict.fromkeys(self.paths + other.paths)
        added = {old: [*self.successors.get(old, ()), *new] for old, new in other.successors.items()}
        successors = {old: list(dict.fromkeys(new)) for old, new in added.items() if old in items or old in paths}
        return PinFile(list(items), list(paths), self.titles | other.titles, self.successors | successors)

    def minus(self, other: "PinFile") -> "PinFile":
        items = [key for key in self.items if key not in other.items]
        paths = [path for path in self.paths if path not in other.paths]
        titles = {key: self.titles[key] for key in items if key in self.titles}
        successors = {key: self.successors[key] for key in (*items, *paths) if key in self.successors}
        return PinFile(items, paths, titles, successors)


def load_pins(context: Context) -> Pins:
    return read_pins(context).pins()


def read_pins(context: Context) -> PinFile:
    """Return the pins of every known directory. Raise ReclaimdError if any of them cannot be read."""
    merged = PinFile()
    for directory in _pin_directories(context):
        merged = merged.plus(_read_file(directory))
    return merged


def add_pins(context: Context, added: PinFile) -> None:
    with _taking_turns(context):
        list_own_directory(context)
        _write_file(context.data_directory, _read_file(context.data_directory).plus(added))


def remove_pins(context: Context, removed: PinFile) -> None:
    with _taking_turns(context):
        _change_every_file(context, lambda file: file.minus(removed))


def add_successors(context: Context, successors: dict[str, list[str]]) -> None:
    """Store each list of successors in the file that has its pin. Do nothing if another command is changing pins."""
    with context.state.lock("pins") as ours:
        if ours:
            _change_every_file(context, lambda file: file.plus(PinFile(successors=successors)))


def has_own_pins(context: Context) -> bool:
    return not is_absent(f"{context.data_directory}/{_PINS}")


def list_own_directory(context: Context) -> None:
    """Add this environment's directory to the list in the default one, so that its pins count in every shell."""
    listed, default = _listed(context), context.env.default_data_directory
    if context.data_directory not in (default, *listed):
        os.makedirs(context.data_directory, mode=0o700, exist_ok=True)
        _write_stored(default, _PLACES, {"directories": [*listed, context.data_directory]})


def _change_every_file(context: Context, change: Callable[[PinFile], PinFile]) -> None:
    for directory in _pin_directories(context):
        before = _read_file(directory)
        if (after := change(before)) != before:
            _write_file(directory, after)


@contextmanager
def _taking_turns(context: Context) -> Iterator[None]:
    """Hold the lock on the pins, so that two commands at once do not lose one."""
    with context.state.lock("pins", patience_seconds=_PATIENCE_SECONDS) as ours:
        if not ours:
            raise ReclaimdError("another command is changing the pins. Nothing was changed.", remedy="Try again.")
        with context.state.room(Step.APPLY):
            yield


def _pin_directories(context: Context) -> list[str]:
    return list(dict.fromkeys([context.data_directory, context.env.default_data_directory, *_listed(context)]))


def _listed(context: Context) -> list[str]:
    """Return the other directories that contain pins. One that is missing may be on a disk that is not mounted."""
    path = f"{context.env.default_data_directory}/{_PLACES}"
    with _explaining(path, "Repair the file, or remove it and pin again."):
        directories = [] if is_absent(path) else _full_paths(_read_stored(path), "directories")
    for directory in directories:
        with _explaining(directory, f"Mount its disk, or remove its line from {path} to drop those pins."):
            os.stat(directory)
    return directories


def _read_file(directory: str) -> PinFile:
    path = f"{directory}/{_PINS}"
    with _explaining(path, "Repair the file, or remove it to drop every pin."):
        if is_absent(path):
            check_link_is_mounted(directory)
            return PinFile()
        stored = _read_stored(path)
        titles, successors = (dict(stored.get(key, {})) for key in ("titles", "successors"))
        successors = {old: _texts(successors, old) for old in successors}
        return PinFile(_texts(stored, "items"), _full_paths(stored, "paths"), titles, successors)


def _write_file(directory: str, file: PinFile) -> None:
    content = {"items": file.items, "paths": file.paths, "titles": file.titles}
    _write_stored(directory, _PINS, content | ({"successors": file.successors} if file.successors else {}))


def _read_stored(path: str) -> Record:
    stored = read_document(os.path.realpath(path))
    if stored.get("format", FORMAT) != FORMAT:
        raise _refusal(path, f"it has format {stored['format']}, not {FORMAT}", "Upgrade reclaimd.")
    return stored


def _write_stored(directory: str, name: str, content: Record) -> None:
    os.makedirs(directory, mode=0o700, exist_ok=True)
    text = json.dumps({"format": FORMAT, **content}, indent=1) + "\n"
    write_atomically(os.path.realpath(f"{directory}/{name}"), text)


@contextmanager
def _explaining(path: str, remedy: str) -> Iterator[None]:
    """Turn a failure to read `path` into a refusal. `remedy` is for a file that is damaged or gone."""
    try:
        yield
    except (FileNotFoundError, ValueError, TypeError) as error:
        raise _refusal(path, cause_of(error), remedy) from None
    except OSError as error:
        remedy = "Mount its disk, or check its owner and permissions."
        raise _refusal(error.filename or path, cause_of(error), remedy) from None


def _refusal(path: str, cause: str, remedy: str) -> ReclaimdError:
    message = f"cannot read your pins in {path}: {cause}. Nothing is deleted until they can be read."
    return ReclaimdError(message, remedy=remedy)


def _texts(stored: Record, key: str) -> list[str]:
    value = stored.get(key)
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise ValueError(f"`{key}` must be a list of strings")
    return value


def _full_paths(stored: Record, key: str) -> list[str]:
    paths = _texts(stored, key)
    if not all(each.startswith("/") and "\0" not in each for each in paths):
        raise ValueError(f"`{key}` must be full paths")
    return [os.path.normpath(each) for each in paths]
