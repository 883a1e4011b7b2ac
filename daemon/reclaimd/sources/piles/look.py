"""One look under a row's roots: what the interpreter and the row's hooks share."""

import os
from collections.abc import Callable, Hashable, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar, cast

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.model import Root
from reclaimd.sources.base import Lister

T = TypeVar("T")


class Look:
    def __init__(self, harness: str, roots: Sequence[Root], reader: Reader, env: Environment) -> None:
        self.harness, self.roots, self.reader, self.env = harness, roots, reader, env
        self.lister = Lister(harness, reader)
        self._answers: dict[Hashable, object] = {}

    def matching(self, root: str, directory: str, pattern: str) -> list[str]:
        """Expand a glob below `directory`. Hidden names are skipped, and a final `/` matches only directories.

        A name without a wildcard is not looked up, so its path may not exist.
        """
        if not pattern:
            return [directory]
        name, slash, rest = pattern.partition("/")
        if "*" in name or "[" in name:
            names = [each for each in self.lister.names(root, directory) if each[0] != "." and fnmatchcase(each, name)]
            paths = [f"{directory}/{each}" for each in names if not slash or os.path.isdir(f"{directory}/{each}")]
        else:
            paths = [f"{directory}/{name}"]
        return [found for path in paths for found in self.matching(root, path, rest)]

    def once(self, read: Callable[..., T], *arguments: Hashable) -> T:
        """Return `read(*arguments)`, which is called only the first time. It suits an index that many sessions need."""
        if (key := (read, *arguments)) not in self._answers:
            self._answers[key] = read(*arguments)
        return cast(T, self._answers[key])
