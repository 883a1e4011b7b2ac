"""Checks that put a made-up session through the real scan, inbox and restore, in a home of their own."""

import os
import time
from dataclasses import replace
from pathlib import Path

from reclaimd.host.environment import Environment
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import ProcessTable
from reclaimd.model import Classification
from reclaimd.plans.approvers import SCRIPT, Approver
from reclaimd.plans.plan_file import whole_plan
from reclaimd.plans.recording import record
from reclaimd.reclaim.approving.waiting import submit_and_wait
from reclaimd.reclaim.restoring.restore import restore
from reclaimd.scan.context import load_context
from reclaimd.scan.scanning import Request, Scan, scan
from reclaimd.scan.selection import Selection
from reclaimd.service.doctor.trial import REPORT_IT, Failed, Trial
from reclaimd.sources.kit.sample import HARNESS, sample_session
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile, add_pins
from reclaimd.units import DAY

_REQUEST = Request(selection=Selection(harnesses=(HARNESS,)))
_PROJECT, _OTHER_CASE = "Project", "pROJECT"


def check_pins(trial: Trial) -> str:
    context, _files = _made_up_home(trial)
    typed = f"{context.env.home}/{_OTHER_CASE}"
    _scan_offering_it(context)
    add_pins(context, PinFile(paths=[typed]))
    protects = all(each.verdict.classification is Classification.PROTECTED for each in scan(context, _REQUEST).judged)
    ignores_case = os.path.exists(typed)
    if protects != (ignores_case or current_platform().IGNORES_CASE):
        cause = f"A pin in another letter case {'protects another path' if protects else 'protects nothing'}"
        raise Failed(cause, remedy=f"Type pins exactly as `ls` shows them. {REPORT_IT}")
    if ignores_case:
        return "This filesystem is case-insensitive, and so are pins."
    if protects:
        return "The temporary directory is case-sensitive. Pins are not, so they may keep more."
    return "This filesystem is case-sensitive, and so are pins."


def check_round_trip(trial: Trial) -> str:
    context, files = _made_up_home(trial)
    if (plan := record(context, _scan_offering_it(context))) is None:
        raise Failed("A made-up session was not planned", remedy=REPORT_IT)
    receipt = submit_and_wait(context, plan, replace(whole_plan(plan), archive=True), Approver(SCRIPT), lambda: False)
    if any(map(os.path.lexists, files)):
        causes = [*receipt["notes"], *(item["reason"] for item in receipt["items"])]
        raise Failed(f"A made-up session was not deleted: {causes[0]}", remedy=REPORT_IT)
    restore(context, None, plan.id)
    if {path: Path(path).read_bytes() for path in files} != files:
        raise Failed("A made-up session came back changed from its archive", remedy=REPORT_IT)
    return "A made-up session was planned, archived, deleted through an inbox and restored."


def _made_up_home(trial: Trial) -> tuple[Context, dict[str, bytes]]:
    """Write the session. Return a context with no variable of the user's, and a clock by which the session is old."""
    home, real = trial.directory, trial.context.env
    os.mkdir(project := f"{home}/{_PROJECT}")
    files = sample_session(home, project)
    for path, content in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        Path(path).write_bytes(content)
    env = Environment(
        home=home,
        tmp=home,
        variables={},
        directory=None,
        platform=real.platform,
        now=lambda: time.time() + 365 * DAY,
        # The processes have a check of their own, and a real agent that runs meanwhile must not keep this session.
        processes=lambda: ProcessTable(processes=()),
    )
    return load_context(env), files


def _scan_offering_it(context: Context) -> Scan:
    done = scan(context, _REQUEST)
    if not done.candidates:
        cause = done.judged[0].verdict.reason if done.judged else "it was not found"
        raise Failed(f"A made-up session was not offered: {cause}", remedy=REPORT_IT)
    return done
