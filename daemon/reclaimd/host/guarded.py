"""The folders that macOS guards with a privacy prompt. The service stays out: nobody may be there to answer it."""

import errno
from collections.abc import Iterable

from reclaimd.model import folded, is_within

_avoided: tuple[str, ...] = ()


class Guarded(OSError):
    """A path that this process stays out of. `filename` is the guarded folder."""

    def __init__(self, folder: str, path: str) -> None:
        super().__init__(errno.EPERM, "macOS guards it, so only a command in a terminal looks there", folder)
        self.path = path


def avoid(folders: Iterable[str]) -> None:
    """Keep this process out of these folders. `Environment.activate` calls it."""
    global _avoided
    _avoided = tuple(folders)


def folder_holding(path: str, folders: Iterable[str]) -> str | None:
    return next((folder for folder in folders if is_within(folded(path), folded(folder))), None)


def avoided_folder(path: str) -> str | None:
    """Return the folder that keeps this process from a path, if there is one. It makes no system call."""
    return folder_holding(path, _avoided) if _avoided else None
