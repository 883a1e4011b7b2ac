"""Applies or refuses the plan files in the inbox. User data is deleted in no other way."""

import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from reclaimd.errors import HistoryLost, PlanRefused, ReclaimdError
from reclaimd.host.guarded import folder_holding
from reclaimd.host.spelling import kept_paths
from reclaimd.host.stderr import warn
from reclaimd.plans.approvers import Approver, approver_of, forget_unless_announced
from reclaimd.plans.documents import Document
from reclaimd.plans.edits import REASON_SUFFIX
from reclaimd.plans.keeps import also_keeping, with_planners_keep
from reclaimd.plans.manifest import RESCAN, Manifest, open_manifest
from reclaimd.plans.plan_file import Choice, check_choice, chosen_items, render_bare_plan_file
from reclaimd.reclaim.apply import apply_plan
from reclaimd.reclaim.crashes.recovery import recover
from reclaimd.reclaim.reading import clear_markers, read_choice
from reclaimd.reclaim.receipt import write_receipt
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.history import plans
from reclaimd.state.inbox import waiting
from reclaimd.state.pins import load_pins
from reclaimd.state.reserve import Step, is_lack_of_room, unless_disk_is_full
from reclaimd.text import plain
from reclaimd.units import DAY

# `cp` shows a file before its content, and an editor may save twice.
SETTLE_SECONDS = 0.3
# A command holds this while it waits for its plan. The service then leaves such a plan in the inbox for it.
WAITING_LOCK = "waiting"
_RECEIPT_FILE_SECONDS = 30 * DAY
_MAKE_ROOM = "Approve a smaller plan first, such as that of `reclaimd scan --kind cache --kind log`."


class Refusal(NamedTuple):
    name: str  # In rejected/.
    reason: str


class _LeftToCommand(Exception):
    """The command that submitted the plan is waiting, and applies it itself."""


def work_inbox(context: Context, should_stop: Callable[[], bool] = lambda: False) -> Iterator[Document | Refusal]:
    """Apply or refuse each file that has stopped changing. Does nothing while another process is applying."""
    with context.state.lock("apply", patience_seconds=0.2) as ours:
        if not ours:
            return
        yield from recover(context)
        if before := waiting(context):
            time.sleep(SETTLE_SECONDS)
        for name, seen in before.items():
            if should_stop() or waiting(context).get(name) != seen:
                continue
            with context.state.room(Step.APPLY):
                done = _work(context, name, should_stop)
            if done:
                yield done
        if not waiting(context):
            clear_markers(context.state)
        if before:
            # These plans may have made the room that an earlier receipt lacked.
            with suppress(HistoryLost, OSError, sqlite3.Error):
                yield from recover(context)


def _work(context: Context, name: str, should_stop: Callable[[], bool]) -> Document | Refusal | None:
    path = f"{context.state.inbox}/{name}"
    try:
        try:
            choice = read_choice(context.state, name)
        except PlanRefused:
            if context.env.processes().holder(os.path.realpath(path)):
                return None  # A slow writer has not finished.
            raise
        context, manifest, approver = _admit(context, name, choice)
    except (FileNotFoundError, _LeftToCommand):
        return None
    except PlanRefused as refused:
        return _reject(context, name, str(refused))
    except HistoryLost:
        return _reject(context, name, str(PlanRefused("the plan was lost when the history was damaged", remedy=RESCAN)))
    except (OSError, sqlite3.Error) as error:
        if not is_lack_of_room(error):
            raise
        return _reject(context, name, str(PlanRefused("the disk is too full to record the plan", remedy=_MAKE_ROOM)))
    discard(path)
    # The recheck sees whole stores, so it finds all that the approver's sessions and repositories need.
    sessions = (*manifest.caller.sessions, *approver.sessions)
    repositories = tuple(dict.fromkeys((*manifest.caller.repositories, *approver.repositories)))
    manifest = replace(manifest, caller=replace(manifest.caller, sessions=sessions, repositories=repositories))
    receipt = apply_plan(context, manifest, choice, should_stop) | {"approved_by": approver.name}
    with suppress(HistoryLost):  # The receipt's file is written first.
        if not write_receipt(context, manifest, receipt):
            warn(f"the disk is too full to store the receipt of plan {manifest.id}. It is written once there is room.")
        _drop_old_receipt_files(context)
    return receipt


def _drop_old_receipt_files(context: Context) -> None:
    """Remove old receipt files, which can take many megabytes. The history keeps a packed copy, which `show` prints."""
    with suppress(OSError, sqlite3.Error), context.state.history() as history:
        for plan in plans.applied_before(history, context.env.now() - _RECEIPT_FILE_SECONDS):
            discard(context.state.receipt_file(plan))


def _admit(context: Context, name: str, choice: Choice) -> tuple[Context, Manifest, Approver]:
    """Check the choice, and record durably that its plan is used.

    The context that is returned has the current `[keep]`, which may have changed since the service started.
    """
    with _reading_keeps():
        context = context.reloaded()
        load_pins(context)
    with context.state.history() as history:
        manifest = open_manifest(history, choice.plan, context.env.now())
        check_choice(manifest, choice)
        with _reading_keeps():
            context = with_planners_keep(context, manifest)
        if context.env.is_service and (folder := guarded_folder_of(context, manifest, choice)):
            if context.state.is_locked(WAITING_LOCK):
                raise _LeftToCommand
            cause = f"the service stays out of {folder}, which macOS guards, so it cannot check this plan"
            raise PlanRefused(cause, remedy=f"Run `reclaimd approve {manifest.id}` in a terminal.")
        forget_unless_announced(history, name, choice)
        approver = approver_of(history, manifest.id)
        if not plans.record_intent(history, manifest.id, render_bare_plan_file(choice)):
            raise PlanRefused(f"plan {manifest.id} has just been closed", remedy=RESCAN)
    if approver.folders_on_path:
        path = ":".join((context.env.variables.get("PATH", os.defpath), *approver.folders_on_path))
        context = replace(context, env=replace(context.env, variables={**context.env.variables, "PATH": path}))
    return also_keeping(context, approver.keep or context.settings.keep, approver.rules), manifest, approver


def guarded_folder_of(context: Context, manifest: Manifest, choice: Choice) -> str | None:
    """Return a folder that macOS guards, if applying the plan would have to look into one."""
    if not (folders := context.env.guarded_folders):
        return None
    kept = [*kept_paths(context.protected_projects), *load_pins(context).paths]
    in_projects = {name for name in NAMES if source_named(name).per_project}
    places = {*kept, *(root.path for roots in manifest.roots.values() for root in roots)}
    for item in chosen_items(manifest, choice):
        # A session's project matters only in that it could be a link to a kept path.
        if kept or item.harness in in_projects:
            places.update(filter(None, (item.project, item.real_project)))
    return next(filter(None, (folder_holding(place, folders) for place in sorted(places))), None)


@contextmanager
def _reading_keeps() -> Iterator[None]:
    try:
        yield
    except ReclaimdError as error:
        remedy = f"The cause: {error.line} Then move this file to the inbox again."
        raise PlanRefused("your settings or pins cannot be read", remedy=remedy) from None


def _reject(context: Context, name: str, reason: str) -> Refusal:
    """Move the file to rejected/, even if the reason finds no room beside it."""
    kept = os.fsdecode(os.fsencode(name)[:200])
    if os.path.lexists(f"{context.state.rejected}/{kept}"):
        kept = f"{secrets.token_hex(3)}-{kept}"
    with context.state.room(Step.RECEIPT):
        # The reason first, so that whoever sees the file leave the inbox finds it.
        with unless_disk_is_full():
            write_atomically(f"{context.state.rejected}/{kept}{REASON_SUFFIX}", plain(reason) + "\n")
        os.rename(f"{context.state.inbox}/{name}", f"{context.state.rejected}/{kept}")
    return Refusal(kept, reason)
