"""How a command deletes: it puts a plan file in the inbox like anyone else, and waits for the answer."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from reclaimd.errors import HistoryLost, ReclaimdError
from reclaimd.history import plans
from reclaimd.history.plans import PlanState
from reclaimd.host.stderr import warn
from reclaimd.planning.approval import submit
from reclaimd.planning.ballot import Ballot
from reclaimd.planning.context import Context
from reclaimd.planning.documents import Document
from reclaimd.planning.manifest import Manifest
from reclaimd.planning.reserve import Step
from reclaimd.planning.state import discard
from reclaimd.reclaim.inbox import REASON_SUFFIX, Refusal, work_inbox

_POLL_SECONDS = 0.1
# A service that is stopped or stuck still holds its lock. One process applies at a time either way.
_SERVICE_PATIENCE_SECONDS = 10.0


def submit_and_wait(context: Context, manifest: Manifest, ballot: Ballot, should_stop: Callable[[], bool]) -> Document:
    """Returns the receipt, or raises the refusal."""
    with context.state.room(Step.APPLY):
        name = submit(context, manifest, ballot)
    deadline = time.monotonic() + _SERVICE_PATIENCE_SECONDS
    while True:
        # Something may be gone by now, so this must end with the answer even if the history does not last.
        with suppress(HistoryLost):
            if time.monotonic() > deadline or not context.state.service_is_running():
                for done in work_inbox(context, should_stop):
                    _mention_other(done, manifest.id, name)
            if receipt := _answer(context, manifest.id, name, stopping=should_stop()):
                return receipt
        time.sleep(_POLL_SECONDS)


def _mention_other(done: Document | Refusal, plan: str, name: str) -> None:
    """With no service, nothing else would tell the user what became of a file that was waiting."""
    if isinstance(done, Refusal):
        if done.name != name:
            warn(f"{done.name} was waiting in the inbox too, and was refused: {done.reason}")
    elif (other := done["plan"]["id"]) != plan:
        warn(f"plan {other} was approved earlier, and has been applied too. See `reclaimd show {other}`.")


def _answer(context: Context, plan: str, name: str, *, stopping: bool) -> Document | None:
    state = context.state
    submitted, reason_file = f"{state.inbox}/{name}", f"{state.rejected}/{name}{REASON_SUFFIX}"
    if stopping:
        discard(submitted)
    taken = not os.path.lexists(submitted)
    if os.path.exists(reason_file):
        with open(reason_file, encoding="utf-8") as file:
            raise ReclaimdError(file.read().strip(), remedy=f"The file is in {state.rejected}.")
    if not taken:
        return None
    with state.history() as history:
        entry = plans.find_plan(history, plan)
    under_way = entry.state in (PlanState.APPLYING, PlanState.APPLIED) if entry else state.is_locked("apply")
    if receipt := state.receipt(plan):
        return dict(receipt)
    if stopping or not under_way:
        raise ReclaimdError(
            "stopped waiting. Anything that the service has already taken up, it finishes.",
            remedy=f"`reclaimd show {plan}` prints the receipt, or the plan if it is unused.",
        )
    return None
