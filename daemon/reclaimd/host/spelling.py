"""Paths as the user typed them, on filesystems that ignore letter case and Unicode form."""

import os
from collections.abc import Sequence
from contextlib import suppress

from reclaimd.host.mounts import check_answering, resolve, resolve_or_keep
from reclaimd.host.platforms import current_platform
from reclaimd.model import CaselessPath, folded


def kept_paths(paths: Sequence[str]) -> tuple[str, ...]:
    """Return the paths of a keep rule and where each leads. A harness may have recorded a project in either form."""
    forms = dict.fromkeys((*paths, *map(resolve_or_keep, paths)))
    return tuple(CaselessPath(path) if _ignores_case(path) else path for path in forms)


def _ignores_case(path: str) -> bool:
    """Say whether any name on the way is also found in the other case."""
    if current_platform().IGNORES_CASE:
        return True
    try:
        resolve(path)  # It raises where the lines below would hang.
    except OSError:
        return False
    while path:
        parent, _, name = path.rpartition("/")
        with suppress(OSError):
            if name != name.swapcase() and os.path.samestat(os.lstat(path), os.lstat(f"{parent}/{name.swapcase()}")):
                return True
        path = parent
    return False


def as_on_disk(path: str) -> str:
    """Spell a canonical path as its directories list it. `realpath` leaves the case as it was typed."""
    if not current_platform().IGNORES_CASE:
        return path
    spelt = ""
    for name in filter(None, path.split("/")):
        names: list[str] = []
        with suppress(OSError):
            check_answering(spelt)
            names = os.listdir(spelt or "/")
        alike = [name] if name in names else [each for each in names if folded(each) == folded(name)]
        spelt += "/" + (alike[0] if len(alike) == 1 else name)
    return spelt or "/"
