"""Lists the inbox. The idle service does this at every tick, without loading the code that applies a plan."""

import os

from reclaimd.host.fingerprints import file_fingerprint
from reclaimd.state.context import Context


def inbox_ignores(name: str) -> bool:
    """Say whether the inbox skips a file of this name, such as an editor's backup."""
    return name.startswith((".", "#")) or name.endswith("~")


def waiting(context: Context) -> dict[str, str]:
    """List the inbox's entries, each with a fingerprint that shows whether it is still changing."""
    context.state.prepare()
    entries = {}
    for name in sorted(os.listdir(context.state.inbox)):
        if not inbox_ignores(name):
            try:
                entries[name] = file_fingerprint(os.lstat(f"{context.state.inbox}/{name}"))
            except FileNotFoundError:
                continue
    return entries
