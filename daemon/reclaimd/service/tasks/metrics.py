"""The service's task of writing `metrics.textfile`."""

import os
from contextlib import suppress

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.records import open_regular
from reclaimd.reports.metrics import FIRST_WORDS, render_metrics
from reclaimd.service.status import read_status
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.state.history.scans import freed_so_far, latest_totals

_READABLE_BY_ALL = 0o644  # The exporter usually runs as a user of its own.


def write_metrics(context: Context) -> None:
    """Replace the file with what the history and the status say now."""
    path = context.settings.metrics.textfile
    with context.state.history() as history:
        totals, freed = latest_totals(history), freed_so_far(history)
    text = render_metrics(read_status(context), totals, freed)
    try:
        _refuse_other_content(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, text, _READABLE_BY_ALL)
    except OSError as error:
        raise ReclaimdError(
            f"{path} cannot be written: {cause_of(error)}.", remedy="Fix that, or change metrics.textfile."
        ) from None


def _refuse_other_content(path: str) -> None:
    """Keep a slip in the setting from overwriting one of the user's files."""
    with suppress(FileNotFoundError), open_regular(path) as file:
        if file.read(len(FIRST_WORDS)) not in (b"", FIRST_WORDS.encode()):
            raise ReclaimdError(
                f"{path} contains something other than reclaimd's metrics, and was left as it is.",
                remedy="Remove it, or change metrics.textfile.",
            )
