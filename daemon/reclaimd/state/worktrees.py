"""Remembers which repository each worktree belonged to, so that a project's pin outlasts its worktrees.

It is stored beside the pins, since the history may be lost or begun anew while they still stand.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent
from reclaimd.host.records import list_at, read_document
from reclaimd.host.roots import check_link_is_mounted
from reclaimd.state.files import file_lock, write_atomically

FORMAT = 1
WORKTREES = "worktrees"  # Each with its main checkout.
ALIASES = "aliases"  # Each with a path or a remote that it stands for. See `scan/project_aliases.py`.
_MOST_BYTES = 64 * 2**20
_PATIENCE_SECONDS = 5.0


def worktrees_file(env: Environment) -> str:
    return f"{env.default_data_directory}/worktrees.json"


def remember_pairs(env: Environment, name: str, seen: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    """Add pairs of paths to one of the two lists, and return all that it has.

    Raises OSError or ValueError if the file cannot be read. A full disk only puts off the writing.
    """
    path = worktrees_file(env)
    check_link_is_mounted(path)  # A file written there would make the pins look absent, not unseen.
    before = _read(path)[name]
    if (known := before.union(seen)) != before:
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            with file_lock(f"{path}.lock", _PATIENCE_SECONDS):
                stored = _read(path)  # Another scan may have added to it.
                known = stored[name] = known | stored[name]
                text = json.dumps({"format": FORMAT} | {key: sorted(pairs) for key, pairs in stored.items()})
                write_atomically(os.path.realpath(path), f"{text}\n")
    return known


def _read(path: str) -> dict[str, set[tuple[str, str]]]:
    stored = {} if is_absent(path) else read_document(os.path.realpath(path), _MOST_BYTES)
    if stored.get("format", FORMAT) != FORMAT:
        raise ValueError("a newer reclaimd wrote it")
    return {
        name: {(str(pair[0]), str(pair[-1])) for pair in list_at(stored, name) if isinstance(pair, list) and pair}
        for name in (WORKTREES, ALIASES)
    }
