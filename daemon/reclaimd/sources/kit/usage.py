"""How a source says where its harness records token counts, and what of a record a usage report needs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from reclaimd.host.records import Record

# Which fields to keep, by name. A field's shape is VALUE, or another such mapping. ANY_NUMBER stands for other names.
Fields = Mapping[str, Any]
VALUE: Fields = {}
ANY_NUMBER = "*"


class Usage(NamedTuple):
    folders: tuple[str, ...]  # At the top of a root. Every JSON Lines file below them may hold counts.
    may_count: Callable[[bytes], object]  # A quick test of a line, so that most are never parsed.
    stub: Callable[[Iterable[Record]], Iterator[Record]]  # Reduces one file's records. Nothing if it has no counts.
    # The relative path that a file had before its harness moved it, or will have again.
    other_place: Callable[[str], str | None] = lambda _relative: None


def pick(value: object, fields: Fields) -> Any:
    """Copy the named fields of a value, and no others, so that no conversation text can come along.

    Nulls are left out. Each element of a list is picked in the same way.
    """
    if isinstance(value, list):
        return [pick(each, fields) for each in value if isinstance(each, dict)]
    if not isinstance(value, dict):
        return value
    return {
        name: pick(each, fields.get(name, VALUE))
        for name, each in value.items()
        if each is not None and (name in fields or (ANY_NUMBER in fields and isinstance(each, int | float)))
    }
