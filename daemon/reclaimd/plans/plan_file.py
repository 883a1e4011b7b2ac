"""Reads and writes the plan file: the user's choice. It names items, never paths, so no edit can widen it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from reclaimd.errors import PlanRefused
from reclaimd.kinds import CONVERSATIONS, LOSS_RANKS, SHRINKS
from reclaimd.model import Item
from reclaimd.plans.manifest import Manifest
from reclaimd.scan.lines import Line
from reclaimd.scan.totals import total_bytes
from reclaimd.settings.toml import parse_toml
from reclaimd.shares import recounted
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, shorten_home
from reclaimd.units import format_age, format_date, format_size

FORMAT = 1
MAX_FILE_BYTES = 64 * 1024 * 1024

_RETRY = "Correct the file and move it to the inbox again."
_FORM = "It must be saved as UTF-8, with true or false in lower case, and each id in straight quotes before a comma."
_IDS_PER_LINE = 6
_KEYS: dict[str, tuple[type, str]] = {
    "format": (int, "the number 1"),
    "plan": (str, "the plan's id in quotes"),
    "approved": (bool, "true or false, without quotes"),
    "archive": (bool, "true or false, without quotes"),
    "delete": (list, "a list of item ids in quotes"),
    "filtered": (list, "a list of item ids in quotes"),
    "excepted": (list, "a list of item ids in quotes"),
}
_OPTIONAL = {"archive": False, "filtered": [], "excepted": []}


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    plan: str
    approved: bool = False
    archive: bool = False
    delete: tuple[str, ...]
    # Lines that were filtered out or not ticked. Unlike a removed line, they do not keep a session's scratchpad.
    filtered: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()  # Items that stay although their line is deleted, such as one of a store's shrinks.


def whole_plan(manifest: Manifest) -> Choice:
    """Choose every line: the least loss first, and then each harness's largest."""
    order = {name: rank for rank, name in enumerate(manifest.roots)}

    def place(line: Line) -> tuple[int, int, int]:
        return LOSS_RANKS[line.members[0].loss], order[line.item.harness], -line.size_bytes

    return Choice(plan=manifest.id, delete=tuple([line.id for line in sorted(manifest.lines.values(), key=place)]))


def keeping_only(choice: Choice, lines: Container[str]) -> Choice:
    """Narrow a choice to these lines. The others become `filtered`, which is not the same as removed."""
    passed = (line for line in choice.delete if line not in lines)
    delete = tuple(line for line in choice.delete if line in lines)
    return replace(choice, delete=delete, filtered=(*choice.filtered, *passed))


def chosen_items(manifest: Manifest, choice: Choice) -> list[Item]:
    """Return the chosen items, each with the size that it frees as part of this choice."""
    items, excepted = (item for line in choice.delete for item in manifest.lines[line].members), {*choice.excepted}
    return recounted([item for item in items if item.id not in excepted])


def removed_lines(manifest: Manifest, choice: Choice) -> set[str]:
    return manifest.lines.keys() - {*choice.delete, *choice.filtered}


def struck_items(manifest: Manifest, choice: Choice) -> frozenset[str]:
    removed = (item.id for line in removed_lines(manifest, choice) for item in manifest.lines[line].members)
    return frozenset([*removed, *choice.excepted])


def render_plan_file(manifest: Manifest, choice: Choice, context: Context) -> str:
    home, lines = context.env.home, [manifest.lines[line] for line in choice.delete]
    kinds, size = {line.item.kind for line in lines}, sum([line.size_bytes for line in lines])
    # A shrink's bytes may be in its session's line too, and a hard link's twin may be in a line that was left out.
    if kinds & SHRINKS or len(lines) < len(manifest.lines):
        size = total_bytes(chosen_items(manifest, choice))
    number = sum([1 if line.members[0].group else len(line.members) for line in lines])
    total = f"{count(number, 'item')}, {format_size(size)}"
    loss = " Deleted conversations cannot be recovered." if kinds & CONVERSATIONS and not choice.archive else ""
    heading = f"# {total}. Valid until {format_date(manifest.expires)}.{loss}"
    rows = [f'  "{line.id}",  # {describe_line(line, manifest.created, home)}' for line in lines]
    return "\n".join([heading, *inbox_instructions(manifest, context), *_opening_lines(choice), *rows, "]\n"])


def inbox_instructions(manifest: Manifest, context: Context) -> tuple[str, str]:
    """Word the header's lines for someone who approves by hand."""
    edit = "This plan is all or nothing:" if manifest.strict else "Remove the lines of what you want to keep,"
    return (
        f"# {edit} set approved = true, and move this file to",
        f"#   {shorten_home(context.state.inbox, context.env.home)}/          Every path: reclaimd show {manifest.id}",
    )


def editor_instructions(manifest: Manifest, *, asks: bool) -> tuple[str, str]:
    """Word the same lines for `approve --edit`. `asks` says whether a question follows."""
    edit = (
        "This plan is all or nothing, so remove no line."
        if manifest.strict
        else "Remove the lines of what you want to keep."
    )
    then = "A preview and a question follow." if asks else "With --yes, what is listed is then deleted at once."
    return f"# {edit} Then save and quit.", f"# {then} Leave `approved` as it is."


def render_bare_plan_file(choice: Choice) -> str:
    """Render the ids without their descriptions. The file is a tenth of the size, which matters on a full disk."""
    return "\n".join([*_opening_lines(choice), *_id_lines(choice.delete), "]\n"])


def _opening_lines(choice: Choice) -> list[str]:
    lines = [
        f"format = {FORMAT}",
        f'plan = "{choice.plan}"',
        f"approved = {str(choice.approved).lower()}",
        f"archive = {str(choice.archive).lower()}",
    ]
    if choice.filtered:
        lines += ["# Left out by a filter, or not ticked. These stay.", "filtered = ["]
        lines += [*_id_lines(choice.filtered), "]"]
    if choice.excepted:
        lines += ["# Parts of the lines below that you left out with --except. These stay.", "excepted = ["]
        lines += [*_id_lines(choice.excepted), "]"]
    # Last, so that a file cut short anywhere is malformed.
    return [*lines, "delete = ["]


def _id_lines(ids: Sequence[str]) -> list[str]:
    rows = (ids[start : start + _IDS_PER_LINE] for start in range(0, len(ids), _IDS_PER_LINE))
    return ["  " + " ".join(f'"{each}",' for each in row) for row in rows]


def describe_line(line: Line, now: float, home: str) -> str:
    """Write the comment that follows a line's id."""
    item, subagents = line.item, line.subagents
    title = one_line(item.title, 60) + (f" (+{count(subagents, 'subagent')})" if subagents else "")
    place = _place(item.project or (item.group.directory if item.group else ""), home)
    note = f"  [{one_line(item.details.note, 200)}]" if item.details.note else ""
    label, age, size = " ".join((item.harness, item.kind)), format_age(now - item.last_activity), _size(line.size_bytes)
    return f"{label.ljust(19)} {age.rjust(5)} {size}  {title}  {place}{note}".rstrip()


@lru_cache(maxsize=1024)
def _place(path: str, home: str) -> str:
    return shorten_home(path, home)[:300]


@lru_cache(maxsize=1024)
def _size(size_bytes: int) -> str:
    return format_size(size_bytes).rjust(7)


def parse_plan_file(content: bytes) -> Choice:
    try:
        values: dict[str, Any] = _OPTIONAL | parse_toml(content, MAX_FILE_BYTES)
    except ValueError as error:
        raise PlanRefused(str(error), remedy=f"{_FORM} {_RETRY}") from None
    if type(values.get("format")) is int and values["format"] != FORMAT:
        raise PlanRefused(f"the file has format {values['format']}, not {FORMAT}", remedy="Upgrade reclaimd.")
    for key in sorted(values.keys() - _KEYS.keys()):
        raise PlanRefused(f"the key `{one_line(key, 40)}` is not one of {', '.join(_KEYS)}", remedy=_RETRY)
    for key, (expected, wording) in _KEYS.items():
        if key not in values:
            raise PlanRefused(f"the file is cut short or incomplete: `{key}` is missing", remedy=_RETRY)
        value = values[key]
        if type(value) is not expected or (
            isinstance(value, list) and not all(isinstance(each, str) for each in value)
        ):
            raise PlanRefused(f"`{key}` must be {wording}", remedy=_RETRY)
    return Choice(
        plan=values["plan"].strip(),
        approved=values["approved"],
        archive=values["archive"],
        delete=tuple(dict.fromkeys(values["delete"])),
        filtered=tuple(values["filtered"]),
        excepted=tuple(values["excepted"]),
    )


def check_lines(manifest: Manifest, choice: Choice) -> None:
    for line in (*choice.delete, *choice.filtered):
        if line not in manifest.lines:
            cause = f'"{one_line(line, 60)}" is not a line of plan {manifest.id}, and lines cannot be added'
            raise PlanRefused(cause, remedy=_RETRY)
    if choice.excepted and not {*choice.excepted} <= {item.id for item in manifest.items}:
        raise PlanRefused(f"`excepted` lists an id that is not an item of plan {manifest.id}", remedy=_RETRY)


def check_choice(manifest: Manifest, choice: Choice) -> None:
    """Refuse the whole file unless it approves some of its manifest, and nothing else."""
    if not choice.approved:
        raise PlanRefused(
            f"plan {manifest.id} is not approved", remedy="Set approved = true and move it to the inbox again."
        )
    check_lines(manifest, choice)
    if not choice.delete or (choice.excepted and not chosen_items(manifest, choice)):
        raise PlanRefused("the file lists nothing to delete", remedy="The plan can still be used.")
    if manifest.strict and (choice.excepted or len(choice.delete) < len(manifest.lines)):
        cause = f"lines were removed from plan {manifest.id}, which is all or nothing"
        raise PlanRefused(cause, remedy="Pin what you want to keep with `reclaimd keep`, and ask for a new preview.")
