"""The list of checks, and how each is run."""

import os
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.reports.doctor import Check, Finding
from reclaimd.service.doctor import machine, rehearsal
from reclaimd.service.doctor.trial import REPORT_IT, Failed, Skipped, Trial
from reclaimd.state.context import Context
from reclaimd.state.reserve import Step
from reclaimd.text import shorten_home


class _Row(NamedTuple):
    name: str
    run: Callable[[Trial], str]
    essential: bool = False


_SERVICE_MANAGER = _Row("service manager", machine.check_service_manager)
_ROWS = (
    _Row("versions", machine.list_versions),
    _Row("processes", machine.check_processes, essential=True),
    _Row("database", machine.check_database, essential=True),
    _Row("holes", machine.check_holes),
    _Row("pins", rehearsal.check_pins, essential=True),
    _Row("round trip", rehearsal.check_round_trip, essential=True),
    _Row("guarded folders", machine.check_guarded_folders),
    _Row("git", machine.check_git),
    _SERVICE_MANAGER,
    _Row("notification", machine.check_notification),
)


def run_checks(context: Context, *, with_manager: bool = True) -> list[Check]:
    """Run each check in a temporary directory. `install` asks the service manager itself."""
    # On a full disk the checks borrow from the reserve, but they do not create one.
    with context.state.room(Step.LOOK) if os.path.isdir(context.state.directory) else nullcontext():
        return _run_in_scratch(context, [row for row in _ROWS if with_manager or row is not _SERVICE_MANAGER])


def _run_in_scratch(context: Context, rows: list[_Row]) -> list[Check]:
    try:
        scratch = tempfile.TemporaryDirectory(prefix="reclaimd-doctor-", dir=context.env.temp_dir)
    except OSError as error:
        raise ReclaimdError(
            f"the checks need a directory in {context.env.temp_dir}: {cause_of(error)}. Nothing was changed.",
            remedy="Make room there, or set TMPDIR to another place.",
        ) from None
    with scratch:
        return [_run(row, context, os.path.realpath(scratch.name)) for row in rows]


def _run(row: _Row, context: Context, scratch: str) -> Check:
    finding = Finding.FAILED
    try:
        detail, finding = row.run(Trial(context, tempfile.mkdtemp(dir=scratch))), Finding.OK
    except Skipped as skipped:
        detail, finding = str(skipped), Finding.SKIPPED
    except (Failed, ReclaimdError) as error:
        detail = " ".join(str(error).splitlines())
    except (OSError, sqlite3.Error) as error:
        detail = f"It could not be tried: {_cause_and_place(error)}. Check the free space in TMPDIR. {REPORT_IT}"
    except Exception as error:  # On a system that reclaimd has never met, the other checks matter all the more.
        detail = f"It crashed with {error!r}. {REPORT_IT}"
    return Check(row.name, finding, shorten_home(detail, context.env.home), row.essential)


def _cause_and_place(error: Exception) -> str:
    return ": ".join(filter(None, [getattr(error, "filename", None), cause_of(error)]))
