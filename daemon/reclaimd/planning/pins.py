"""What the user pinned with `reclaimd keep`."""

import os

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.records import read_document
from reclaimd.model import Pins
from reclaimd.planning.context import Context


def pins_file(context: Context) -> str:
    return f"{context.data_directory}/pins.json"


def load_pins(context: Context) -> Pins:
    path = pins_file(context)
    if not os.path.lexists(path):
        return Pins()
    try:
        stored = read_document(os.path.realpath(path))
        return Pins(items=frozenset(stored["items"]), paths=tuple(stored["paths"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ReclaimdError(
            f"cannot read your pins in {path}: {cause_of(error)}. Nothing is deleted until they can be read.",
            remedy="Repair the file, or remove it to drop every pin.",
        ) from None
