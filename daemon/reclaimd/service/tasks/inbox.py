"""The service's task of applying the plans in the inbox."""

import os

from reclaimd.host.signals import stop_requests
from reclaimd.reclaim.inbox import Refusal, work_inbox
from reclaimd.reports.messages import refusal_message
from reclaimd.reports.receipt import receipt_headline, receipt_message
from reclaimd.service.tasks import InboxResult
from reclaimd.state.context import Context


def apply_inbox(context: Context, service_pid: int) -> tuple[list[InboxResult], bool]:
    """Apply or refuse each file in the inbox. Returns the results, and whether it was told to stop.

    A signal, or the death of the service, ends it between two items.
    """

    results = []
    with stop_requests() as signalled:
        for done in work_inbox(context, lambda: signalled() or service_pid not in (os.getpid(), os.getppid())):
            if isinstance(done, Refusal):
                facts = {"file": done.name, "reason": done.reason}
                results.append(InboxResult("plan refused", facts, False, refusal_message(done.reason)))
            else:
                facts = {"plan": done["plan"]["id"], "result": receipt_headline(done)}
                complete = done["result"] == "complete"
                results.append(InboxResult("plan applied", facts, complete, receipt_message(done)))
        return results, signalled()
