"""A check's argument, and the exceptions that end it. A check that passes returns a sentence on what it saw."""

from typing import NamedTuple

from reclaimd.state.context import Context

REPORT_IT = "Please report this, with all that `reclaimd doctor` prints."


class Trial(NamedTuple):
    context: Context  # The user's own. A check reads its settings and variables, and never its stores.
    directory: str  # Canonical, empty, and this check's alone.


class Failed(Exception):
    def __init__(self, cause: str, *, remedy: str) -> None:
        super().__init__(f"{cause.rstrip('.')}. {remedy}")


class Skipped(Exception):
    """The check does not apply here. The message says why."""
