"""The one door: user data is deleted only for an approved plan file in the inbox."""

import os
import secrets
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from reclaimd.errors import HistoryLost, PlanRefused, ReclaimdError, cause_of
from reclaimd.history import plans
from reclaimd.host.fingerprints import file_fingerprint
from reclaimd.host.records import open_regular
from reclaimd.planning.ballot import MAX_FILE_BYTES, Ballot, check_ballot, parse_ballot
from reclaimd.planning.context import Context
from reclaimd.planning.documents import Document
from reclaimd.planning.manifest import RESCAN, Manifest, open_manifest
from reclaimd.planning.pins import load_pins
from reclaimd.planning.reserve import Step
from reclaimd.planning.state import discard, write_atomically
from reclaimd.reclaim.apply import apply_plan
from reclaimd.reclaim.receipt import write_receipt
from reclaimd.reclaim.recovery import recover
from reclaimd.text import plain
from reclaimd.units import DAY

# `cp` shows a file before its content, and an editor may save twice.
SETTLE_SECONDS = 0.3
REASON_SUFFIX = ".reason.txt"
_RECEIPT_FILE_SECONDS = 30 * DAY


class Refusal(NamedTuple):
    name: str  # In rejected/.
    reason: str


def waiting(context: Context) -> dict[str, str]:
    """The inbox's entries, each with what would show that it is still changing. Editors' own files are passed over."""
    context.state.prepare()
    entries = {}
    for name in sorted(os.listdir(context.state.inbox)):
        if not name.startswith((".", "#")) and not name.endswith("~"):
            try:
                entries[name] = file_fingerprint(os.lstat(f"{context.state.inbox}/{name}"))
            except FileNotFoundError:
                continue
    return entries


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


def _work(context: Context, name: str, should_stop: Callable[[], bool]) -> Document | Refusal | None:
    path = f"{context.state.inbox}/{name}"
    try:
        content = _read(path)
        try:
            ballot = parse_ballot(content)
        except PlanRefused:
            if context.env.processes().holder(os.path.realpath(path)):
                return None  # A slow writer has not finished.
            raise
        context, manifest = _admit(context, ballot, content.decode("utf-8-sig"))
    except FileNotFoundError:
        return None
    except PlanRefused as refused:
        return _reject(context, name, str(refused))
    except HistoryLost:
        return _reject(context, name, str(PlanRefused("its plan went with a damaged history", remedy=RESCAN)))
    discard(path)
    receipt = apply_plan(context, manifest, ballot, should_stop)
    with suppress(HistoryLost):  # The receipt's file is written first.
        write_receipt(context, manifest, receipt)
        _drop_old_receipt_files(context)
    return receipt


def _drop_old_receipt_files(context: Context) -> None:
    """One can take many megabytes. The history keeps a packed copy, which `show` prints."""
    with suppress(OSError, sqlite3.Error), context.state.history() as history:
        for plan in plans.applied_before(history, context.env.now() - _RECEIPT_FILE_SECONDS):
            discard(context.state.receipt_file(plan))


def _read(path: str) -> bytes:
    status = os.lstat(path)
    remedy = "Move or copy the plan file itself into the inbox."
    if not stat.S_ISREG(status.st_mode):
        what = {stat.S_IFLNK: "a symlink", stat.S_IFIFO: "a FIFO", stat.S_IFDIR: "a directory"}
        raise PlanRefused(
            f"it is {what.get(stat.S_IFMT(status.st_mode), 'special')}, not a regular file", remedy=remedy
        )
    if status.st_uid != os.getuid():
        raise PlanRefused(
            "the file belongs to another user", remedy="Copy it into the inbox as yourself, without sudo."
        )
    try:
        with open_regular(path) as file:
            return file.read(min(status.st_size, MAX_FILE_BYTES) + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise PlanRefused(f"the file cannot be read: {cause_of(error)}", remedy=remedy) from None


def _admit(context: Context, ballot: Ballot, text: str) -> tuple[Context, Manifest]:
    """Use the plan up, durably. Returns the context with today's [keep], which may be newer than the service."""
    try:
        context = context.reloaded()
        load_pins(context)
    except ReclaimdError as error:
        cause = f"what you keep cannot be read: {' '.join(str(error).split()).rstrip('.')}"
        raise PlanRefused(cause, remedy="Then move this file to the inbox again.") from None
    with context.state.history() as history:
        manifest = open_manifest(history, ballot.plan, context.env.now())
        check_ballot(manifest, ballot)
        if not plans.record_intent(history, manifest.id, text):
            raise PlanRefused(f"plan {manifest.id} has just been closed", remedy=RESCAN)
    return context, manifest


def _reject(context: Context, name: str, reason: str) -> Refusal:
    kept = os.fsdecode(os.fsencode(name)[:200])
    if os.path.lexists(f"{context.state.rejected}/{kept}"):
        kept = f"{secrets.token_hex(3)}-{kept}"
    # The reason first, so that whoever sees the file leave the inbox finds it.
    write_atomically(f"{context.state.rejected}/{kept}{REASON_SUFFIX}", plain(reason) + "\n")
    os.rename(f"{context.state.inbox}/{name}", f"{context.state.rejected}/{kept}")
    return Refusal(kept, reason)
