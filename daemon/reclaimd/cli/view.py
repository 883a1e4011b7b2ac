"""Runs the full-screen view in this terminal, and does the reading and pinning that the view asks for."""

import asyncio
import gc
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from reclaimd.cli.keep import guard_against_sweeps, pins_for
from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.largest import largest_files
from reclaimd.kinds import SHRINKS
from reclaimd.model import Classification, Judged, Verdict, line_id
from reclaimd.plans.approval import leave_out_kept
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.plans.provenance import provenance_of
from reclaimd.policy import is_pinned
from reclaimd.reports.batches import Row, kept_rows_of, rows_of
from reclaimd.reports.browser.app import Browser
from reclaimd.reports.browser.offer import Contents, Offer, PinChange
from reclaimd.reports.provenance import lowered_ages, made_by
from reclaimd.scan.caller import current_caller
from reclaimd.scan.projects import gone_projects
from reclaimd.sources.kit.conversation import Turn, TurnReader, read_turns
from reclaimd.state.context import Context
from reclaimd.state.pins import add_pins, load_pins, remove_pins

_STDOUT, _STDERR = 1, 2
_USUAL_GC_THRESHOLD = 700
_FILES_SHOWN, _PROBLEMS_SHOWN = 20, 3
_EARLY_TURNS = 8  # Shown at once, since gigabytes of tool output may lie before the next.
_UNPINNED = Verdict(Classification.PROTECTED, "it was pinned when this view opened; the next scan judges it again")
_OWNER_PINNED = Verdict(Classification.PROTECTED, "its session stays: pinned with `reclaimd keep`")

# A plan, and the lines of it that can be chosen.
Choosable = tuple[Manifest, Choice]


def pick(context: Context, plan: Choosable | None, kept: Sequence[Judged]) -> set[str]:
    """Show a plan's lines beside the `kept` items. Return the ticked lines, or none if the user left the view."""
    browser = Browser(_offer(context, plan, kept))
    try:
        with _stdout_on_terminal(), _collecting_garbage():
            # Without the mouse, the terminal's own selection can copy an id or a path.
            return asyncio.run(browser.run_async(mouse=False)) or set()
    except KeyboardInterrupt:
        return set()


@contextmanager
def _stdout_on_terminal() -> Iterator[None]:
    """Point stdout at the terminal. Textual takes its size from stdout, which may be a pipe for the receipt."""
    sys.stdout.flush()
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        os.dup2(saved, _STDOUT)
        os.close(saved)


@contextmanager
def _collecting_garbage() -> Iterator[None]:
    """Collect garbage at the usual pace, since drawing leaves cycles. Existing objects are skipped, for speed."""
    before = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_USUAL_GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*before)
        gc.unfreeze()


def _offer(context: Context, plan: Choosable | None, kept: Sequence[Judged]) -> Offer:
    env, rows = context.env, kept_rows_of(context, kept)
    heading, warning = "Nothing qualifies, so there is no plan", None
    if plan:
        items, provenance = chosen_items(*plan), provenance_of(context, plan[0])
        rows += rows_of(context, items, gone_projects(items, env))
        heading = f"Plan {plan[0].id}, made {made_by(provenance, env.now(), env.home)}"
        warning = lowered_ages(provenance)
    pinned = _pinned_lines(context, rows)
    return Offer(
        heading=heading,
        warning=warning,
        rows=rows,
        pinned=pinned,
        home=env.home,
        toggle_pin=partial(_toggle_pin, context, plan, rows, pinned),
        read=_read,
    )


def _pinned_lines(context: Context, rows: Sequence[Row]) -> set[str]:
    pins = load_pins(context)
    return {row.line for row in rows if is_pinned(row.item, pins)}


def _toggle_pin(
    context: Context, plan: Choosable | None, rows: Sequence[Row], pinned_at_first: set[str], row: Row
) -> PinChange:
    """Pin a row, or unpin it. The plan is then judged again, since a pin also keeps what belongs to the item."""
    own, was_pinned = pins_for([row.item]), is_pinned(row.item, load_pins(context))
    try:
        (remove_pins if was_pinned else add_pins)(context, own)
    except OSError as error:
        raise ReclaimdError(f"The pins were not changed: {cause_of(error)}.", remedy="Try again.") from None
    pinned = _pinned_lines(context, rows)
    kept = {each.line: each.kept for each in rows if each.kept}
    kept |= {line: _UNPINNED for line in pinned_at_first - pinned if line in kept}
    # The plan may contain the subagents or scratchpad of a session that it does not know.
    owners = {item.id for each in rows if each.line in pinned for item in each.members}
    kept |= {each.line: _OWNER_PINNED for each in rows if not each.kept and each.item.owner in owners}
    if plan:
        _choice, left_out = leave_out_kept(context, *plan, current_caller(context.env))
        kept |= {line_id(item): verdict for item, verdict in left_out}
    if not was_pinned:
        is_shrink = row.item.kind in SHRINKS and not row.item.owner
        effect = (
            "no plan will shrink these sessions, but one may delete them" if is_shrink else "no plan will delete it"
        )
        message = " ".join([f"Pinned: {effect}.", *_guard(context, row)])
    elif row.line in pinned:
        message = "A pin on a path still covers it. `reclaimd keep --list` lists the pins."
    else:
        message = "Unpinned."
    return PinChange(pinned, kept, message)


def _guard(context: Context, row: Row) -> list[str]:
    """Copy a conversation that its harness will delete, as `keep` does. The pin is saved even if that fails."""
    try:
        return guard_against_sweeps(context, pins_for([row.item]), [row.item])
    except (OSError, sqlite3.Error, ReclaimdError) as error:
        return [f"It was not checked whether its harness will delete it: {cause_of(error)}"]


def _read(row: Row, characters: int, should_stop: Callable[[], bool]) -> Iterator[Contents]:
    """Read the start of a conversation or, if nothing was said, find the largest files."""
    turns, reader = [], TurnReader()
    for role, text in read_turns(row.item, reader):
        turns.append(Turn(role, text[:characters]))
        if (characters := characters - len(text)) < 0 or should_stop():
            break
        if len(turns) <= _EARLY_TURNS:
            yield Contents(list(turns))
    errors: list[OSError] = []
    files = [] if turns else largest_files(row.item.targets, _FILES_SHOWN, errors.append, should_stop)
    problems = [*reader.problems, *(f"{error.filename}: {cause_of(error)}" for error in errors)]
    yield Contents(turns, characters < 0, files, problems[:_PROBLEMS_SHOWN])
