"""How a command deletes: it puts a plan file in the inbox like anyone else, and waits for the answer."""

import os
import time
from collections.abc import Callable

from reclaimd.errors import ReclaimdError
from reclaimd.history import plans
from reclaimd.history.plans import PlanState
from reclaimd.planning.approval import submit
from reclaimd.planning.ballot import Ballot
from reclaimd.planning.context import Context
from reclaimd.planning.documents import Document
from reclaimd.planning.manifest import Manifest
from reclaimd.planning.state import discard
from reclaimd.reclaim.inbox import REASON_SUFFIX, work_inbox

_POLL_SECONDS = 0.1
# A service that is stopped or stuck still holds its lock. One process applies at a time either way.
_SERVICE_PATIENCE_SECONDS = 10.0


def submit_and_wait(context: Context, manifest: Manifest, ballot: Ballot, should_stop: Callable[[], bool]) -> Document:
    """Returns the receipt, or raises the refusal."""
    name = submit(context, manifest, ballot)
    submitted, reason_file = f"{context.state.inbox}/{name}", f"{context.state.rejected}/{name}{REASON_SUFFIX}"
    deadline = time.monotonic() + _SERVICE_PATIENCE_SECONDS
    while True:
        if time.monotonic() > deadline or not context.state.service_is_running():
            for _answer in work_inbox(context, should_stop):
                pass
        if stopping := should_stop():
            discard(submitted)
        taken = not os.path.lexists(submitted)
        if os.path.exists(reason_file):
            with open(reason_file, encoding="utf-8") as file:
                raise ReclaimdError(file.read().strip(), remedy=f"The file is in {context.state.rejected}.")
        with context.state.history() as history:
            entry, receipt = plans.find_plan(history, manifest.id), plans.find_receipt(history, manifest.id)
        if taken and receipt:
            return dict(receipt)
        if taken and (stopping or entry is None or entry.state not in (PlanState.APPLYING, PlanState.APPLIED)):
            raise ReclaimdError(
                "stopped waiting. Anything that the service has already taken up, it finishes.",
                remedy=f"`reclaimd show {manifest.id}` prints the receipt, or the plan if it is unused.",
            )
        time.sleep(_POLL_SECONDS)
