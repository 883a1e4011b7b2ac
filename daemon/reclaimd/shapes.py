"""The shapes of target, and the one table of what each means.

`reclaim/targets/actions.py` verifies and removes each.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Shape(StrEnum):
    FILE = "file"
    TREE = "tree"
    EMPTY_DIRECTORY = "empty-directory"
    ROWS = "rows"
    FREE_PAGES = "free-pages"
    UNCOMPRESSED = "uncompressed"
    ROW_COPIES = "row-copies"


class Held(Enum):
    """Which open files show that a target is in use."""

    NEVER = auto()
    AT_PATH = auto()
    AT_OR_BELOW_PATH = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class ShapeTraits:
    json_key: str | None  # The list of an item's JSON that names it.
    preview: str = ""  # What follows its path in a preview. "{entries}" is their number, with `entry_noun`.
    entry_noun: str = "file"
    held: Held = Held.AT_OR_BELOW_PATH
    held_remedy: str = ""
    takes_path: bool = False  # Its path goes, with all that is below it.
    is_directory: bool = False
    archived: bool = False  # An archive can hold it.
    in_database: bool = False  # Its bytes return to the disk only when the database at its path is compacted.
    is_free_space: bool = False  # Its bytes are free inside the database already.
    loses_scratch: bool = False  # A shrink of this shape costs something, though the conversation stays whole.
    shares_path: bool = False  # Other items have targets at its path, so the path does not show that it is there.


SHAPES: Mapping[Shape, ShapeTraits] = {
    Shape.FILE: ShapeTraits(json_key="paths", takes_path=True, archived=True),
    Shape.TREE: ShapeTraits(
        json_key="paths", preview="/  ({entries})", takes_path=True, is_directory=True, archived=True
    ),
    Shape.EMPTY_DIRECTORY: ShapeTraits(
        json_key="directories", preview="/  (only if left empty)", held=Held.AT_PATH, is_directory=True, archived=True
    ),
    Shape.ROWS: ShapeTraits(
        json_key="rows",
        preview="  ({entries}; the file stays)",
        entry_noun="row",
        held=Held.NEVER,  # Holding the database says nothing about one session in it.
        archived=True,
        in_database=True,
        shares_path=True,
    ),
    Shape.FREE_PAGES: ShapeTraits(
        json_key=None,
        preview="  (compacted; nothing is lost)",
        held_remedy="; stop it to compact",
        in_database=True,
        is_free_space=True,
    ),
    Shape.UNCOMPRESSED: ShapeTraits(json_key="compressed", preview="  (compressed to .zst)", held=Held.AT_PATH),
    Shape.ROW_COPIES: ShapeTraits(
        json_key="rows",
        preview="  ({entries} of copies; the file stays)",
        entry_noun="row",
        held=Held.NEVER,
        in_database=True,
        loses_scratch=True,  # Only these rows can send the session to another machine.
        shares_path=True,
    ),
}
