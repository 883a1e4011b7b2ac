"""Turns a user's choice into a plan file in the inbox."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from reclaimd import policy
from reclaimd.errors import PlanRefused, ReclaimdError
from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular
from reclaimd.model import Caller, Judged
from reclaimd.plans.approvers import Approver, announce
from reclaimd.plans.edits import PlanFile, agreed_choice, read_copies, read_own_file, read_plan_files
from reclaimd.plans.keeps import rules_at_apply, with_planners_keep
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import (
    MAX_FILE_BYTES,
    Choice,
    chosen_items,
    editor_instructions,
    inbox_instructions,
    keeping_only,
    render_bare_plan_file,
    render_plan_file,
    struck_items,
    whole_plan,
)
from reclaimd.scan.lines import Line
from reclaimd.scan.selection import Selection, selects
from reclaimd.state.context import Context
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.pins import load_pins
from reclaimd.text import plain


def asks_for_archives(context: Context, manifest: Manifest) -> bool:
    """Say whether any file of the plan sets `archive`. If one is half edited, say no, so that the plan can be shown."""
    try:
        return any(file.choice.archive for file in read_plan_files(context, manifest))
    except ReclaimdError:
        return False


def narrowed(manifest: Manifest, choice: Choice, selection: Selection) -> Choice:
    """Keep the lines that match a filter. Subagents follow their session, and a group needs all its files to match."""

    def is_selected(line: Line) -> bool:
        return all(selects(selection, item) for item in (line.members if line.item.group else [line.item]))

    lines = {line for line in choice.delete if is_selected(manifest.lines[line])}
    if choice.delete and not lines:
        raise PlanRefused(
            f"no line of plan {manifest.id} matches these filters",
            remedy="A line covers a session with its subagents, or a group of files. To split those, filter the scan.",
        )
    return keeping_only(choice, lines)


def edited(
    context: Context, manifest: Manifest, selection: Selection, edit: Callable[[str], bool], *, asks: bool
) -> tuple[Choice, list[PlanFile], bool]:
    """Let the user edit the plan file. The lines that they remove stay removed, but a filter lasts only for this run.

    Return what all the plan's files then agree on, within the filter, those files, and whether the user saved.
    """
    path, hidden = context.state.plan_file(manifest.id), set()
    copies = read_copies(context, manifest)
    # Without a filter the file is opened as it is, so that a mistake in it can be corrected.
    if selection != Selection() or is_absent(path):
        before = read_own_file(context, manifest) or agreed_choice(manifest, copies)
        shown = narrowed(manifest, before, selection)
        hidden = {*before.delete} - {*shown.delete}
        write_atomically(path, render_plan_file(manifest, shown, context))
    try:
        with _replaced_lines(path, inbox_instructions(manifest, context), editor_instructions(manifest, asks=asks)):
            was_saved = edit(path)
    finally:
        if (after := read_own_file(context, manifest)) is None:
            raise ReclaimdError(
                f"{path} was moved or removed in the editor, so this command approved nothing.",
                remedy=f"`reclaimd show {manifest.id}` prints the plan, or its receipt if it reached the inbox.",
            )
        if hidden:
            wanted = hidden | {*after.delete}
            delete = tuple(line for line in whole_plan(manifest).delete if line in wanted)
            filtered = tuple(line for line in after.filtered if line not in hidden)
            write_atomically(
                path, render_plan_file(manifest, replace(after, delete=delete, filtered=filtered), context)
            )
    files = read_plan_files(context, manifest)
    return keeping_only(agreed_choice(manifest, files), {*after.delete}), files, was_saved


@contextmanager
def _replaced_lines(path: str, usual: Sequence[str], meanwhile: Sequence[str]) -> Iterator[None]:
    """Replace some lines of a file until the block ends. The user's comments and mistakes are left as they are."""

    def swap(old_lines: Sequence[str], new_lines: Sequence[str]) -> None:
        # They are only comments, so a file that cannot be rewritten is still edited.
        with suppress(OSError, UnicodeError):
            with open_regular(real := os.path.realpath(path)) as file:
                content = file.read(MAX_FILE_BYTES + 1)
            text = before = content.decode()
            for old, new in zip(old_lines, new_lines, strict=True):
                text = text.replace(f"\n{old}", f"\n{new}", 1)
            if text != before and len(content) <= MAX_FILE_BYTES:
                write_atomically(real, text)

    swap(usual, meanwhile)
    try:
        yield
    finally:
        swap(meanwhile, usual)


def leave_out_kept(context: Context, manifest: Manifest, choice: Choice, caller: Caller) -> tuple[Choice, list[Judged]]:
    """Drop the lines that today's rules keep, so that the preview is true. Return the choice and the dropped items.

    The apply does not know the approver's working directory, so this is also what protects that.
    """
    rules = rules_at_apply(with_planners_keep(context, manifest), manifest, caller)
    # `keep.last_per_project` is left out, since it needs the sessions outside the plan too.
    rules = replace(rules, keep=replace(rules.keep, last_per_project=0), pins=load_pins(context))
    left_out: list[Judged] = []
    while True:
        staying = {item.id for item in manifest.items} - {item.id for item in chosen_items(manifest, choice)}
        rules = replace(rules, struck=struck_items(manifest, choice))
        verdicts = policy.judge(manifest.items, rules, now=context.env.now(), live={}, staying=staying)
        dropped = {}
        for line in choice.delete:
            items = manifest.lines[line].members
            kept = [verdicts[item.id] for item in items if not verdicts[item.id].is_candidate]
            # A line cannot be split, so if a session is kept, its subagents are dropped too.
            stays = len(kept) == len(items) if manifest.lines[line].item.group else bool(kept)
            if stays or any(any(policy.caller_vetoes(item, caller)) for item in items):
                dropped[line] = [Judged(item, kept[0]) for item in items]
        if not dropped:
            return choice, left_out
        left_out += [each for judged in dropped.values() for each in judged]
        choice = keeping_only(choice, {*choice.delete} - dropped.keys())


def submit(context: Context, manifest: Manifest, choice: Choice, approver: Approver) -> str:
    """Put the approved plan file in the inbox, and return its name there."""
    # The question may have been open for a long time.
    for file in read_plan_files(context, manifest):
        keeps_more = {*choice.delete} - {*file.choice.delete} or {*file.choice.excepted} - {*choice.excepted}
        if keeps_more or (file.choice.archive and not choice.archive):
            raise PlanRefused(
                f"{plain(file.path)} was edited after the preview", remedy="Run the command again for a new preview."
            )
    name, choice = f"{manifest.id}-{secrets.token_hex(3)}.toml", replace(choice, approved=True)
    with context.state.history() as history:
        announce(history, approver._replace(keep=context.settings.keep, rules=context.settings.rules), name, choice)
    write_atomically(f"{context.state.inbox}/{name}", render_bare_plan_file(choice))
    return name


def void(context: Context, plan: Manifest) -> None:
    with context.state.history() as history:
        plans.close_plan(history, plan.id, PlanState.DECLINED)
    discard(context.state.plan_file(plan.id))
