"""What the commands that delete have in common: who approves, the preview before, and the receipt after."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from reclaimd.archives.format import Index
from reclaimd.cli.common import at_terminal
from reclaimd.errors import ReclaimdError, Sandboxed
from reclaimd.host.environment import Environment
from reclaimd.host.launchers import own_folders_on_path
from reclaimd.host.signals import stop_requests
from reclaimd.kinds import CONVERSATIONS, Loss
from reclaimd.model import Item
from reclaimd.plans.approvers import SCRIPT, TERMINAL, Approver
from reclaimd.plans.archivable import split_archivable
from reclaimd.plans.documents import Document
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.plans.provenance import provenance_of
from reclaimd.reclaim.approving.forecast import forecast
from reclaimd.reclaim.approving.waiting import submit_and_wait
from reclaimd.reports.plan import Preview
from reclaimd.reports.progress import progress
from reclaimd.reports.receipt import Applied
from reclaimd.scan.archive_catalog import needed_by_archives
from reclaimd.scan.caller import calling_harness, current_caller
from reclaimd.shares import recounted
from reclaimd.state.context import Context


def make_preview(context: Context, manifest: Manifest, items: Sequence[Item], *, archive: bool) -> Preview:
    """Work out what approving these items of a plan would do."""
    going, unarchivable = split_archivable(items) if archive else (items, [])
    going = recounted(going)
    loses_conversations = not archive and any(item.kind in CONVERSATIONS for item in going)
    return Preview(
        provenance=provenance_of(context, manifest),
        archive=archive,
        going=going,
        unarchivable=unarchivable,
        forecast=forecast(context, going, archive=archive),
        archived_forks=_archived_forks(context, going) if loses_conversations else {},
    )


def _archived_forks(context: Context, items: Sequence[Item]) -> Mapping[str, Index] | None:
    try:
        return needed_by_archives(context.env, items)
    except ReclaimdError:
        return None


def current_approver(env: Environment) -> Approver:
    """Say who runs this command. A harness comes first, since some give their commands a terminal."""
    name, caller = calling_harness(env) or (TERMINAL if at_terminal() else SCRIPT), current_caller(env)
    return Approver(name, caller.sessions, caller.repositories, folders_on_path=own_folders_on_path(env))


def with_agents_archives(env: Environment, manifest: Manifest, choice: Choice) -> Choice:
    """Ask for archives if an agent approves conversations, so that its mistake can be undone."""
    if calling_harness(env) and any(item.loss is Loss.HISTORY for item in chosen_items(manifest, choice)):
        return replace(choice, archive=True)
    return choice


def refuse_sandbox(context: Context, options: Sequence[str] = ()) -> None:
    """Refuse an agent that cannot see what is running, or cannot write the state. The plan stays open for the user."""
    if calling_harness(context.env) is None:
        return
    if blind := context.env.processes().blind:
        raise Sandboxed(blind, options)
    if os.path.exists(context.state.directory) and not os.access(context.state.directory, os.W_OK):
        raise Sandboxed("the state directory is read-only here, as in an agent's sandbox", options)


def apply_choice(context: Context, manifest: Manifest, choice: Choice) -> Applied:
    """Approve part of a plan, and show progress until it has been applied. Ctrl-C stops it between two items."""
    refuse_sandbox(context)
    approver = current_approver(context.env)
    activity = "Checking again, archiving and deleting" if choice.archive else "Checking again and deleting"
    with stop_requests() as should_stop, progress(activity):
        return with_file(context, submit_and_wait(context, manifest, choice, approver, should_stop))


def with_file(context: Context, receipt: Document) -> Applied:
    """Pair a receipt with its file, if it has one."""
    path = context.state.receipt_file(receipt["plan"]["id"])
    return Applied(receipt, path if os.path.exists(path) else None)
