"""Explains a failure to read or write reclaimd's own files."""

import sqlite3

from reclaimd.errors import cause_of
from reclaimd.state.reserve import is_lack_of_room

_WAYS_ON = """To go on, do one of these:
  approve an earlier plan, if `reclaimd status` lists one;
  free a few megabytes by hand, and scan again;
  set RECLAIMD_STATE_DIR to a new directory on another filesystem, such as
  /dev/shm/reclaimd, and scan again."""


def explain(error: Exception) -> str | None:
    """Explain a failure of a file or a database. Returns None for any other error, which is a bug."""
    if not isinstance(error, OSError | sqlite3.Error):
        return None
    place = getattr(error, "filename", None) or "the state directory"
    cause = f"{place}: {cause_of(error)}. Nothing is deleted without a record of it."
    if not is_lack_of_room(error):
        return f"{cause} Check the free space and permissions there, and try again."
    return f"{cause}\n{_WAYS_ON}"
