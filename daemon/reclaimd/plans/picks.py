"""Narrows a choice to the lines that `approve --item` and `--except` name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reclaimd.errors import PlanRefused
from reclaimd.kinds import CONVERSATIONS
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
        if name.line not in lines:
            raise PlanRefused(
                f"{name.item} is part of the line {name.line} of plan {manifest.id}, and a line cannot be split",
                remedy=f"`reclaimd show {name.line}` says what that is. To approve all of it, name that id.",
            )
    return Picks(lines, frozenset(_find(manifest, names, typed).line for typed in excepted))


def picked(choice: Choice, picks: Picks) -> Choice:
    """Narrow a choice. An excepted line counts as removed from the plan file, so a session keeps its scratchpad."""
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
    )


def _names(manifest: Manifest) -> Iterator[_Name]:
    for line in manifest.lines.values():
        yield _Name(line.id, line.id, line.id)
        for item in line.members:
            yield _Name(item.id, item.id, line.id)
            if item.session and item.kind in CONVERSATIONS:
                yield _Name(item.session, item.id, line.id, len(item.session) >= _RANDOM_ID_CHARACTERS)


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
