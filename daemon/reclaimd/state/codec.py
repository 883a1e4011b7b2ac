"""Turns an item into plain values that can be stored, and back.

Every field is stored, so a field that is added to `Item` needs no change here unless it holds one of our own types.
The one exception is a target's SQL statements: they are code, so an apply takes them from its own look at the database.
"""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from reclaimd.model import Classification, Group, Item, Kind, Lock, Shape, Target, Verdict

_NESTED = ("inner", "targets")
# An item is a row under these names, which halves the cost of a large plan. Rows stored earlier name fewer.
COLUMNS = (*(each.name for each in fields(Item) if each.init and each.name not in _NESTED), *_NESTED)
_flat_fields = attrgetter(*COLUMNS[: -len(_NESTED)])


def encode_item(item: Item) -> tuple[object, ...]:
    targets = [target._replace(rows=None) if target.rows else target for target in item.targets]
    return (*_flat_fields(item), list(map(encode_item, item.inner)), targets)


def decode_item(row: Sequence[Any], columns: Sequence[str] = COLUMNS) -> Item:
    stored = dict(zip(columns, row, strict=True))
    stored |= {
        "kind": Kind(stored["kind"]),
        "group": stored["group"] and Group(*stored["group"]),
        "needs": tuple(stored["needs"]),
        "vetoes": tuple(Verdict(Classification(name), *rest) for name, *rest in stored.get("vetoes", ())),
        "locks": tuple(Lock(*lock) for lock in stored.get("locks", ())),
        "inner": tuple(decode_item(inner, columns) for inner in stored.get("inner", ())),
        "targets": tuple(map(_decode_target, stored["targets"])),
    }
    return Item(**stored)


def _decode_target(row: Sequence[Any]) -> Target:
    target = Target(*row)
    return target._replace(shape=Shape(target.shape), linked=tuple(target.linked), checkouts=tuple(target.checkouts))
