"""Puts a command's plan file in the inbox, and waits for the answer."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from reclaimd.errors import HistoryLost, ReclaimdError
from reclaimd.host.presence import is_absent
from reclaimd.host.stderr import warn
from reclaimd.plans.approval import submit
from reclaimd.plans.approvers import Approver
from reclaimd.plans.documents import Document
from reclaimd.plans.edits import REASON_SUFFIX
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice
from reclaimd.reclaim.inbox import WAITING_LOCK, Refusal, guarded_folder_of, work_inbox
from reclaimd.state.context import Context
from reclaimd.state.files import discard
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.reserve import Step
from reclaimd.text import count, one_line

_POLL_SECONDS = 0.1
_OTHERS_NAMED = 3
# A service that is stopped or stuck still holds its lock. One process applies at a time either way.
_SERVICE_PATIENCE_SECONDS = 10.0


def submit_and_wait(
    context: Context, manifest: Manifest, choice: Choice, approver: Approver, should_stop: Callable[[], bool]
) -> Document:
    """Submit the choice, and return its receipt. Raise ReclaimdError if it is refused."""
    patience = 0.0 if guarded_folder_of(context, manifest, choice) else _SERVICE_PATIENCE_SECONDS
    with ExitStack() as held:
        with context.state.room(Step.APPLY):
            if context.env.guarded_folders:
                held.enter_context(context.state.lock(WAITING_LOCK, patience_seconds=1.0))
            name = submit(context, manifest, choice, approver)
        return _wait(context, manifest, name, time.monotonic() + patience, should_stop)


def _wait(
    context: Context, manifest: Manifest, name: str, deadline: float, should_stop: Callable[[], bool]
) -> Document:
    while True:
        # Something may be gone by now, so this must end with the answer even if the history does not last.
        with suppress(HistoryLost):
            unaided = time.monotonic() > deadline or not context.state.service_is_running()
            if unaided and (receipt := _work_inbox(context, manifest.id, name, should_stop)):
                return receipt
            if receipt := _answer(context, manifest.id, name, stopping=should_stop(), unaided=unaided):
                return receipt
        time.sleep(_POLL_SECONDS)


def unfinished_plan(plan: str) -> ReclaimdError:
    return ReclaimdError(
        f"plan {plan} was started, but has no receipt yet: it is still being applied, or the disk is too full.",
        remedy="`reclaimd status` says which.",
    )


def _work_inbox(context: Context, plan: str, name: str, should_stop: Callable[[], bool]) -> Document | None:
    """Work the inbox and return this plan's receipt, even if it could not be stored. Report on any other files."""
    receipt, refusal, others = None, None, []
    for done in work_inbox(context, should_stop):
        if isinstance(done, Refusal):
            if done.name == name:
                refusal = done.reason
            else:
                others.append(f"{done.name} was waiting in the inbox too, and was refused: {done.reason}")
        elif (other := done["plan"]["id"]) != plan:
            others.insert(
                0, f"plan {other} was approved earlier, and has been applied too. See `reclaimd show {other}`."
            )
        else:
            receipt = receipt or done
    for message in others[:_OTHERS_NAMED]:
        warn(one_line(message, 400))
    if more := others[_OTHERS_NAMED:]:
        warn(f"the inbox had {count(len(more), 'more file')}. See rejected/ and receipts/ beside it.")
    if refusal:
        raise _refused(context, refusal)
    return receipt


def _refused(context: Context, reason: str) -> ReclaimdError:
    return ReclaimdError(reason, remedy=f"The file is in {context.state.rejected}.")


def _answer(context: Context, plan: str, name: str, *, stopping: bool, unaided: bool) -> Document | None:
    state = context.state
    submitted, reason_file = f"{state.inbox}/{name}", f"{state.rejected}/{name}{REASON_SUFFIX}"
    if stopping:
        discard(submitted)
    taken = is_absent(submitted)
    if not is_absent(reason_file):
        with open(reason_file, encoding="utf-8") as file:
            raise _refused(context, file.read().strip())
    if not taken:
        return None
    # Before the history is read, so that an apply which ends in between is not taken for a stuck one.
    abandoned = unaided and not state.is_locked("apply")
    with state.history() as history:
        entry = plans.find_plan(history, plan)
    under_way = entry.state in (PlanState.APPLYING, PlanState.APPLIED) if entry else state.is_locked("apply")
    if receipt := state.receipt(plan):
        return dict(receipt)
    if stopping or not under_way:
        raise ReclaimdError(
            "stopped waiting. If the service has started to apply the plan, it will finish.",
            remedy=f"`reclaimd show {plan}` prints the receipt, or the plan if it is unused.",
        )
    if abandoned:
        raise unfinished_plan(plan)
    return None
