"""The service's scan."""

from typing import Any

from reclaimd.plans.recording import record
from reclaimd.scan.scanning import Request, scan
from reclaimd.service.tasks.rescue import rescue_on_schedule, tell_of_sweeps
from reclaimd.state.context import Context
from reclaimd.state.history.plans import Origin


def scan_on_schedule(context: Context) -> dict[str, Any]:
    """Scan every store for the service, record the plan and rescue what is due. Returns the figures for the log."""
    done = scan(context, Request(origin=Origin.SERVICE, in_brief=True))
    # First, since the archives may have room where the state directory has none.
    rescued = rescue_on_schedule(context, done)
    plan = record(context, done)
    tell_of_sweeps(context, done, rescued)
    return {"items": len(done.lines), "plan": plan and plan.id, "rescued": len(rescued.copied)}
