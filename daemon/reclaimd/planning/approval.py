"""Turns a user's choice into a plan file in the inbox."""

import glob
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from reclaimd import policy
from reclaimd.errors import PlanRefused, ReclaimdError
from reclaimd.host.records import open_regular
from reclaimd.model import Caller, Item, Judged
from reclaimd.planning.archivable import split_archivable
from reclaimd.planning.ballot import (
    MAX_FILE_BYTES,
    Ballot,
    check_lines,
    chosen_items,
    full_ballot,
    keeping_only,
    parse_ballot,
    render_ballot,
    struck_items,
)
from reclaimd.planning.context import Context
from reclaimd.planning.manifest import Manifest, Selection
from reclaimd.planning.pins import load_pins
from reclaimd.planning.scan import selects
from reclaimd.planning.state import write_atomically
from reclaimd.text import plain

_HEAD_BYTES = 4096


def starting_ballot(context: Context, manifest: Manifest) -> Ballot:
    """The plan file as the user left it: whoever removed a line there and then runs `approve` means to keep it."""
    for waiting in _files_of(manifest, context.state.inbox):
        # Whichever of two files was taken first would win, so the preview could not be relied on.
        raise PlanRefused(
            f"a file of plan {manifest.id} is waiting in the inbox already: {plain(waiting)}",
            remedy="`reclaimd run --once` takes it up.",
        )
    path = context.state.plan_file(manifest.id)
    if not os.path.lexists(path):
        # One that was moved to the inbox and refused still says what to keep.
        path = max(_files_of(manifest, context.state.rejected), key=os.path.getmtime, default=path)
    try:
        with open(path, "rb") as file:
            ballot = parse_ballot(file.read(MAX_FILE_BYTES + 1))
        check_lines(manifest, ballot)
    except FileNotFoundError:
        return full_ballot(manifest)
    except PlanRefused as refused:
        raise ReclaimdError(f"{path}: {refused}", remedy="Or remove the file to start from the whole plan.") from None
    return replace(ballot, plan=manifest.id, approved=False)


def _files_of(manifest: Manifest, directory: str) -> Iterator[str]:
    """By name or content, since the file may be malformed or renamed."""
    for name in glob.glob("*.toml", root_dir=directory):
        with suppress(OSError), open_regular(f"{directory}/{name}") as file:
            if manifest.id in name or manifest.id.encode() in file.read(_HEAD_BYTES):
                yield f"{directory}/{name}"


def asks_for_archives(context: Context, manifest: Manifest) -> bool:
    """A plan can still be shown while its file is half edited."""
    try:
        return starting_ballot(context, manifest).archive
    except ReclaimdError:
        return False


def narrowed(manifest: Manifest, ballot: Ballot, selection: Selection) -> Ballot:
    """A line is taken whole: a session's subagents follow it, and a group needs all its files to match."""

    def is_selected(line: str) -> bool:
        items = manifest.lines[line]
        return all(selects(selection, item) for item in (items if items[0].group else items[:1]))

    lines = set(filter(is_selected, ballot.delete))
    if ballot.delete and not lines:
        raise PlanRefused(
            f"no line of plan {manifest.id} matches these filters",
            remedy="A line covers a session with its subagents, or a group of files. To split those, filter the scan.",
        )
    return keeping_only(ballot, lines)


def edited(context: Context, manifest: Manifest, selection: Selection, edit: Callable[[str], None]) -> Ballot:
    """Has the plan file itself edited, so that removed lines stay removed if the user stops here. A filter does not."""
    path, hidden = context.state.plan_file(manifest.id), set()
    # Otherwise the file is opened as it is, so that a mistake in it can be corrected.
    if selection != Selection() or not os.path.lexists(path):
        before = starting_ballot(context, manifest)
        shown = narrowed(manifest, before, selection)
        hidden = {*before.delete} - {*shown.delete}
        write_atomically(path, render_ballot(manifest, shown, context))
    try:
        edit(path)
    finally:
        if not os.path.lexists(path):
            raise ReclaimdError(
                f"{path} was moved or removed in the editor, so this command approved nothing.",
                remedy=f"`reclaimd show {manifest.id}` prints the plan, or its receipt if it reached the inbox.",
            )
        ballot = starting_ballot(context, manifest)
        if hidden:
            wanted = hidden | {*ballot.delete}
            delete = tuple(line for line in full_ballot(manifest).delete if line in wanted)
            filtered = tuple(line for line in ballot.filtered if line not in hidden)
            write_atomically(path, render_ballot(manifest, replace(ballot, delete=delete, filtered=filtered), context))
    return ballot


def leave_out_kept(context: Context, manifest: Manifest, ballot: Ballot, caller: Caller) -> tuple[Ballot, list[Judged]]:
    """Drop the lines that are already known to stay, and say which, so that the preview is what will happen.

    The service knows only the manifest's caller, so this is also what protects the approver's session and repository.
    """
    # That rule needs the sessions outside the plan too.
    keep = context.keep_rules().model_copy(update={"last_per_project": 0})
    rules = policy.Rules(
        older_than_seconds=manifest.older_than_seconds, caller=caller, keep=keep, pins=load_pins(context)
    )
    left_out: list[Judged] = []
    while True:
        staying = {item.id for item in manifest.items} - {item.id for item in chosen_items(manifest, ballot)}
        rules = replace(rules, struck=struck_items(manifest, ballot))
        verdicts = policy.judge(manifest.items, rules, now=context.env.now(), live={}, staying=staying)
        dropped = {}
        for line in ballot.delete:
            items = manifest.lines[line]
            kept = [verdicts[item.id] for item in items if not verdicts[item.id].is_candidate]
            # A line cannot be split, so a session that stays takes its subagents out with it.
            stays = len(kept) == len(items) if items[0].group else bool(kept)
            if stays or any(any(policy.caller_vetoes(item, caller)) for item in items):
                dropped[line] = [Judged(item, kept[0]) for item in items]
        if not dropped:
            return ballot, left_out
        left_out += [each for judged in dropped.values() for each in judged]
        ballot = keeping_only(ballot, {*ballot.delete} - dropped.keys())


def going_items(manifest: Manifest, ballot: Ballot) -> list[Item]:
    """What was chosen, less what is skipped because it cannot be archived."""
    items = chosen_items(manifest, ballot)
    return split_archivable(items)[0] if ballot.archive else items


def submit(context: Context, manifest: Manifest, ballot: Ballot) -> str:
    """Put the approved plan file in the inbox, and return its name there."""
    name = f"{manifest.id}-{secrets.token_hex(3)}.toml"
    write_atomically(f"{context.state.inbox}/{name}", render_ballot(manifest, replace(ballot, approved=True), context))
    return name
