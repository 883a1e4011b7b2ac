"""Finds every file of a plan in the state directory, so that a line removed from any of them stays removed."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reclaimd.errors import PlanRefused, ReclaimdError, cause_of
from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import MAX_FILE_BYTES, Choice, check_lines, parse_plan_file, removed_lines, whole_plan
from reclaimd.state.context import Context
from reclaimd.state.history.plans import find_plan
from reclaimd.state.inbox import inbox_ignores
from reclaimd.text import plain

REASON_SUFFIX = ".reason.txt"

# Swap files, locks and backups, which editors and file managers leave beside a file.
_SIDE_FILE = re.compile(r"\.[#_].*|[.#].*(?<!\.toml)|.*~", re.DOTALL)
_PLAN_ID = re.compile(r"[0-9]{8}-[0-9a-f]{4}")


class PlanFile(NamedTuple):
    path: str
    choice: Choice


def read_own_file(context: Context, manifest: Manifest) -> Choice | None:
    """Read the file that the scan wrote, as the user left it. Return None if it is no longer there."""
    path = context.state.plan_file(manifest.id)
    try:
        content = _read(path)
        return None if content is None else _checked(manifest, parse_plan_file(content))
    except (OSError, PlanRefused) as error:
        raise _unusable(manifest, path, error) from None


def read_copies(context: Context, manifest: Manifest) -> list[PlanFile]:
    """Read the plan's other files, under any name. Refuse if one waits in the inbox, or cannot be understood."""
    copies = []
    for path in _paths(context, manifest):
        directory, name = os.path.split(path)
        is_side_file = bool(_SIDE_FILE.fullmatch(name))
        try:
            choice = _read_copy(context, manifest, path)
        except (OSError, PlanRefused) as error:
            if is_side_file:
                continue
            raise _unusable(manifest, path, error) from None
        if choice is None:
            continue
        if directory == context.state.inbox and not inbox_ignores(name):
            # Whichever of two files was taken first would win, so the preview could not be relied on.
            raise PlanRefused(
                f"a file of plan {manifest.id} is waiting in the inbox already: {plain(path)}",
                remedy="`reclaimd run --once` processes that file.",
            )
        if is_side_file:
            # A backup made under `--edit` contains that command's filter, which is not meant to last.
            choice = replace(choice, archive=False, delete=(*choice.delete, *choice.filtered), filtered=())
        copies.append(PlanFile(path, choice))
    return copies


def read_plan_files(context: Context, manifest: Manifest) -> list[PlanFile]:
    copies, own = read_copies(context, manifest), read_own_file(context, manifest)
    return [PlanFile(context.state.plan_file(manifest.id), own), *copies] if own else copies


def agreed_choice(manifest: Manifest, files: Sequence[PlanFile]) -> Choice:
    """Delete only the lines that every file lists, and archive if any file asks for it."""
    removed = {line for file in files for line in removed_lines(manifest, file.choice)}
    filtered = {line for file in files for line in file.choice.filtered if line not in file.choice.delete}
    lines = [line for line in whole_plan(manifest).delete if line not in removed]
    return Choice(
        plan=manifest.id,
        archive=any(file.choice.archive for file in files),
        delete=tuple(line for line in lines if line not in filtered),
        filtered=tuple(line for line in lines if line in filtered),
        excepted=tuple(dict.fromkeys(item for file in files for item in file.choice.excepted)),
    )


def _paths(context: Context, manifest: Manifest) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise _unusable(manifest, error.filename, error)

    own = context.state.plan_file(manifest.id)
    for top in (context.state.inbox, os.path.dirname(own), context.state.rejected):
        for directory, _folders, names in os.walk(top, onerror=refuse):
            present = set(names)
            for name in sorted(names):
                # A refused file that happens to be named like a reason has a reason of its own.
                is_reason = name.endswith(REASON_SUFFIX) and name + REASON_SUFFIX not in present
                path = f"{directory}/{name}"
                if path != own and not (is_reason and directory == context.state.rejected):
                    yield path


def _read_copy(context: Context, manifest: Manifest, path: str) -> Choice | None:
    """Read a copy of the plan file. Return None if the file belongs to no plan, or to another."""
    named_for = _PLAN_ID.findall(os.path.basename(path))
    try:
        content = _read(path)
    except OSError:
        if named_for and manifest.id not in named_for:
            return None
        raise
    # Without its last byte, the id in UTF-16 is the same in both byte orders.
    spellings = (manifest.id.encode(), manifest.id.encode("utf-16-le")[:-1])
    if content is None or not (manifest.id in named_for or any(each in content for each in spellings)):
        return None
    choice = parse_plan_file(content)
    if choice.plan != manifest.id:
        # Either another plan's file mentions this one in a title, or the id is mistyped.
        with context.state.history() as history:
            if find_plan(history, choice.plan):
                return None
    return _checked(manifest, choice)


def _read(path: str) -> bytes | None:
    """Read a file, following links. Return None if it is absent or is no regular file, such as a FIFO."""
    if is_absent(path) or not stat.S_ISREG(os.stat(path).st_mode):
        return None
    with open_regular(os.path.realpath(path)) as file:
        return file.read(MAX_FILE_BYTES + 1)


def _checked(manifest: Manifest, choice: Choice) -> Choice:
    check_lines(manifest, choice)
    return replace(choice, plan=manifest.id, approved=False)


def _unusable(manifest: Manifest, path: str, error: OSError | PlanRefused) -> ReclaimdError:
    if isinstance(error, PlanRefused):
        return ReclaimdError(f"{plain(path)}: {error}", remedy="Or remove the file, if it keeps nothing that you want.")
    return PlanRefused(
        f"{plain(path)} may contain your edit of plan {manifest.id}, and cannot be read: {plain(cause_of(error))}",
        remedy="Make it readable, or remove it if it keeps nothing that you want.",
    )
