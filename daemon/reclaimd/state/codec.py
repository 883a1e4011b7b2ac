"""Turns an item into plain values that can be stored, and back. The index and manifests both use it.

Every field is stored, except a target's SQL statements and `may_unlock`. Those decide what an apply may do, so it
takes them from its own discovery.
"""

from collections.abc import Sequence
from sys import intern
from typing import Any

from reclaimd.kinds import Kind
from reclaimd.model import NO_DETAILS, Classification, Details, Group, Item, Lock, Share, Target, Verdict
from reclaimd.shapes import Shape

Row = Sequence[Any]
COLUMNS = Item._fields
_HARNESS, _KIND, _TARGETS, _PROJECT, _GROUP, _NEEDS, _VETOES, _INNER, _LOCKS = map(
    COLUMNS.index, ("harness", "kind", "targets", "project", "group", "needs", "vetoes", "inner", "locks")
)
_PINNED_AS, _OUTPUTS, _DIRECTORIES, _DETAILS = map(COLUMNS.index, ("pinned_as", "outputs", "directories", "details"))
_SHARES = COLUMNS.index("shares")
# A repeat scan decodes every item, and these are several times quicker than calling the classes.
_KINDS, _SHAPES = {kind.value: kind for kind in Kind}, {shape.value: shape for shape in Shape}
_make = tuple.__new__


def encode_item(item: Item) -> Row:
    """Return the item's fields in the order of COLUMNS. Interned texts are shared again when the index is loaded."""
    row: list[Any] = list(item)
    row[_HARNESS], row[_KIND] = intern(item.harness), str(item.kind)
    row[_PROJECT] = item.project and intern(item.project)
    row[_TARGETS] = list(map(encode_target, item.targets))
    row[_GROUP] = item.group and tuple(map(intern, item.group))
    row[_DETAILS] = () if item.details == NO_DETAILS else tuple(item.details)
    if item.vetoes or item.inner or item.locks or item.shares:
        row[_SHARES] = list(map(tuple, item.shares))
        row[_VETOES] = [(str(classification), *rest) for classification, *rest in item.vetoes]
        row[_INNER], row[_LOCKS] = list(map(encode_item, item.inner)), list(map(tuple, item.locks))
    return row


def decode_item(stored: Row) -> Item:
    row = list(stored)
    row[_KIND], row[_NEEDS], row[_PINNED_AS] = _KINDS[row[_KIND]], tuple(row[_NEEDS]), tuple(row[_PINNED_AS])
    row[_OUTPUTS], row[_DIRECTORIES] = tuple(row[_OUTPUTS]), tuple(row[_DIRECTORIES])
    row[_TARGETS] = tuple(map(decode_target, row[_TARGETS]))
    row[_GROUP] = row[_GROUP] and Group(*row[_GROUP])
    row[_DETAILS] = Details(*row[_DETAILS]) if row[_DETAILS] else NO_DETAILS
    row[_SHARES] = tuple(map(Share._make, row[_SHARES])) if row[_SHARES] else ()
    if row[_VETOES] or row[_INNER] or row[_LOCKS]:
        row[_VETOES] = tuple(Verdict(Classification(name), *rest) for name, *rest in row[_VETOES])
        row[_INNER], row[_LOCKS] = tuple(map(decode_item, row[_INNER])), tuple(Lock(*each) for each in row[_LOCKS])
    else:
        row[_VETOES] = row[_INNER] = row[_LOCKS] = ()
    return _make(Item, row)


def encode_target(target: Target) -> Row:
    return intern(target.root), target.path, str(target.shape), *target[3:-2]


def decode_target(stored: Row) -> Target:
    root, path, shape, fingerprint, size_bytes, mtime, entries, linked, problem, checkouts, changed_ns = stored
    facts = fingerprint, size_bytes, mtime, entries, tuple(linked), problem, tuple(checkouts), changed_ns
    return _make(Target, (root, path, _SHAPES[shape], *facts, None, False))


def upgrade_row(stored: Row, columns: Sequence[str]) -> Row:
    """Put a row that another release stored into today's columns. What it lacks gets its default."""
    values = Item._field_defaults | dict(zip(columns, stored, strict=True))
    if "details" not in columns:  # They were columns of their own.
        values["details"] = Details(**{name: values.pop(name) for name in Details._fields if name in values})
    if not values.keys() <= set(COLUMNS):
        raise ValueError("it has columns from a newer release")
    values["targets"] = [encode_target(Target(*target)) for target in values["targets"]]
    values["inner"] = [upgrade_row(inner, columns) for inner in values["inner"]]
    return [values[name] for name in COLUMNS]
