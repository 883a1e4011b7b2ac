"""What the user pinned with `reclaimd keep`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.records import read_document
from reclaimd.model import Pins
from reclaimd.planning.context import Context
from reclaimd.planning.reserve import Step
from reclaimd.planning.state import write_atomically

FORMAT = 1
_PATIENCE_SECONDS = 10.0


@dataclass(slots=True)
class PinFile:
    items: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)  # By item id, so that listing the pins needs no scan.

    def pins(self) -> Pins:
        """Harnesses record a project as it was typed or as it resolves, so both forms are kept."""
        return Pins(items=frozenset(self.items), paths=tuple({*self.paths, *map(os.path.realpath, self.paths)}))


def pins_file(context: Context) -> str:
    return f"{context.data_directory}/pins.json"


def load_pins(context: Context) -> Pins:
    return read_pin_file(context).pins()


def read_pin_file(context: Context) -> PinFile:
    path = pins_file(context)
    if not os.path.lexists(path):
        return PinFile()
    remedy = "Repair the file, or remove it to drop every pin."
    try:
        stored = read_document(os.path.realpath(path))
        if stored.get("format", FORMAT) != FORMAT:
            remedy = "Upgrade reclaimd."
            raise ValueError(f"it has format {stored['format']}, not {FORMAT}")
        items, paths = _texts(stored, "items"), _texts(stored, "paths")
        if not all(each.startswith("/") and "\0" not in each for each in paths):
            raise ValueError("`paths` must be full paths")
        return PinFile(items, [os.path.normpath(each) for each in paths], dict(stored.get("titles", {})))
    except (OSError, ValueError, TypeError) as error:
        raise ReclaimdError(
            f"cannot read your pins in {path}: {cause_of(error)}. Nothing is deleted until they can be read.",
            remedy=remedy,
        ) from None


@contextmanager
def editing_pins(context: Context) -> Iterator[PinFile]:
    """Saves what the block changed. Two commands at once take turns, so that neither loses a pin."""
    with context.state.lock("pins", patience_seconds=_PATIENCE_SECONDS) as ours:
        if not ours:
            raise ReclaimdError("another command is changing the pins. Nothing was changed.", remedy="Try again.")
        file = read_pin_file(context)
        yield file
        titles = {key: file.titles[key] for key in file.items if key in file.titles}
        stored = {"format": FORMAT, "items": file.items, "paths": file.paths, "titles": titles}
        with context.state.room(Step.APPLY):
            os.makedirs(context.data_directory, mode=0o700, exist_ok=True)
            write_atomically(os.path.realpath(pins_file(context)), json.dumps(stored, indent=1) + "\n")


def _texts(stored: dict[str, object], key: str) -> list[str]:
    value = stored.get(key)
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise ValueError(f"`{key}` must be a list of texts")
    return value
