"""Narrows a choice to the lines that `approve --item` and `--except` name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reclaimd.errors import PlanRefused
from reclaimd.kinds import CONVERSATIONS, SHRINKS
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, keeping_only
from reclaimd.text import count, one_line

_SHORTEST_PREFIX = 4
# A shorter session id may be a counter, as in 20270101_1, which is the start of another session's 20270101_10.
_RANDOM_ID_CHARACTERS = 20
_IDS_SHOWN = 5


class Picks(NamedTuple):
    only: frozenset[str] = frozenset()  # If it is empty, every line.
    excepted: frozenset[str] = frozenset()
    excepted_parts: frozenset[str] = frozenset()  # Items that share their line with others, as shrinks do.


NO_PICKS = Picks()


class _Name(NamedTuple):
    text: str
    item: str
    line: str
    by_prefix: bool = True


def find_picks(manifest: Manifest, only: Sequence[str], excepted: Sequence[str]) -> Picks:
    """Find the lines that the ids stand for. Excepting a part of a line, such as a subagent, keeps the whole line."""
    names = list(_names(manifest)) if only or excepted else []
    wanted = [_find(manifest, names, typed) for typed in only]
    lines = frozenset(name.item for name in wanted if name.item == name.line)
    for name in wanted:
        if name.line not in lines and manifest.lines[name.line].item.kind in SHRINKS:
            raise PlanRefused(
                f"{name.item} is a session to shrink, and plan {manifest.id} shrinks all of a store's or none",
                remedy=f"To approve them all, use `--item {name.line}`.",
            )
        if name.line not in lines:
            raise PlanRefused(
                f"{name.item} is part of the line {name.line} of plan {manifest.id}, and a line cannot be split",
                remedy=f"`reclaimd show {name.line}` says what that is. To approve all of it, name that id.",
            )
    if not excepted:
        return Picks(lines)
    kept = _with_dependants(manifest, [_find(manifest, names, typed) for typed in excepted])
    whole = frozenset(line.id for line in manifest.lines.values() if all(item.id in kept for item in line.members))
    parts = (item.id for line in manifest.lines.values() if line.id not in whole for item in line.members)
    return Picks(lines, whole, frozenset(kept.intersection(parts)))


def _with_dependants(manifest: Manifest, names: Sequence[_Name]) -> set[str]:
    """Return the ids of the named items, with the subagents, scratchpads and shrinks of those that are sessions."""
    kept, shrinks = {name.item for name in names}, [item for item in manifest.items if item.kind in SHRINKS]
    # A shrink is listed under its session's title, so whoever names it may mean the session.
    kept |= {item.owner for item in shrinks if item.owner and item.id in kept}
    for name in names:
        line = manifest.lines[name.line]
        if name.item == name.line or line.item.kind not in SHRINKS:
            kept.update(item.id for item in line.members)
    # A session that is too young to delete is not in the plan, but its shrink knows its id and its parent.
    owned = [(item.owner, item.id) for item in manifest.items]
    sessions = {(item.harness, item.session): item.owner for item in shrinks}
    sessions |= {(item.harness, item.session): item.id for item in manifest.items if item.kind in CONVERSATIONS}
    owned += [(sessions.get((item.harness, item.parent)), item.owner or "") for item in shrinks if item.parent]
    while more := {key for owner, key in owned if owner in kept} - kept:
        kept |= more
    return kept


def picked(choice: Choice, picks: Picks) -> Choice:
    """Narrow a choice. An excepted line counts as removed from the plan file."""
    for line in sorted(picks.only.difference(choice.delete)):
        raise PlanRefused(
            f"{line} is outside your filters, or its line was removed from the plan file",
            remedy="Leave out that id or the filters, or scan again for a new plan.",
        )
    if picks.only:
        choice = keeping_only(choice, picks.only)
    return replace(
        choice,
        delete=tuple(line for line in choice.delete if line not in picks.excepted),
        filtered=tuple(line for line in choice.filtered if line not in picks.excepted),
        excepted=tuple(sorted(picks.excepted_parts.union(choice.excepted))),
    )


def _names(manifest: Manifest) -> Iterator[_Name]:
    """Yield each name of each item. Shrinks come first, so that a session's own line wins if the plan has one."""
    for line in sorted(manifest.lines.values(), key=lambda line: line.item.kind not in SHRINKS):
        yield _Name(line.id, line.id, line.id)
        for item in line.members:
            yield _Name(item.id, item.id, line.id)
            session = item.owner if item.kind in SHRINKS else item.id if item.kind in CONVERSATIONS else None
            if session and item.session:
                yield _Name(session, session, line.id)
                yield _Name(item.session, session, line.id, len(item.session) >= _RANDOM_ID_CHARACTERS)


def _find(manifest: Manifest, names: Sequence[_Name], typed: str) -> _Name:
    """Find the one item that has this id or session, or whose id or session starts with it."""
    forms = (typed.strip(), typed.strip().lower())
    found = {name.item: name for name in names if name.text in forms}
    if not found and len(forms[0]) >= _SHORTEST_PREFIX:
        found = {name.item: name for name in names if name.by_prefix and name.text.startswith(forms)}
    if not found:
        raise PlanRefused(
            f'"{one_line(typed, 60)}" is not the id of an item in plan {manifest.id}',
            remedy="`reclaimd show ID` says why an item is not offered.",
        )
    if len(found) > 1:
        some = ", ".join(list(found)[:_IDS_SHOWN])
        cause = f'"{one_line(typed, 60)}" is ambiguous: it matches {count(len(found), "item")}, such as {some}'
        raise PlanRefused(cause, remedy="Give an item's whole id.")
    return found.popitem()[1]
