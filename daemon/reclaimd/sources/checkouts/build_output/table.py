"""The directories that may be build output, and how each is proven to be. A name alone proves nothing."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.cargo_targets import cargo_locks, prove_target
from reclaimd.sources.checkouts.build_output.next_builds import prove_next
from reclaimd.sources.checkouts.build_output.node_managers import workspace_modules
from reclaimd.sources.checkouts.build_output.node_modules import prove_node_modules
from reclaimd.sources.checkouts.build_output.proof import Proof, Unproven, files_in, find_upwards, has_cache_tag
from reclaimd.sources.checkouts.build_output.venvs import prove_venv


class Row(NamedTuple):
    """One tool's directory: the marks that it must have, and the files that it may contain."""

    tagged: bool = False  # It must have a CACHEDIR.TAG.
    marks: tuple[str, ...] = ()  # Files that must all be in it.
    project_files: tuple[str, ...] = ()  # Globs. One must match a file beside it, or above it in the checkout.
    files: str = ""  # A regular expression that every file's path from the top of the directory must match.
    complaint: str = "is no part of the cache"  # What to say of a file that does not match.
    rebuild: str = ""  # The command that makes it again. Empty for a cache that comes back by itself.
    # Replaces the last three where a pattern is not enough. It gets the directory and the checkout.
    prover: Callable[[str, str], Proof] | None = None
    locks: Callable[[str], Iterable[str]] = lambda _path: ()  # Lists the files that the tool locks while it builds.
    # Returns the directory in which its proof lies. All that share one make one item, and that one is deleted last.
    part_of: Callable[[str, str], str] = lambda path, _checkout: path
    small: bool = False  # A checkout has many of these, and together they make one item.

    def prove(self, path: str, checkout: str) -> Proof:
        """Check the marks, and return the check for each file. Raises Unproven or OSError."""
        if self.tagged and not has_cache_tag(path):
            raise Unproven("it has no CACHEDIR.TAG")
        for mark in self.marks:
            if not os.path.isfile(f"{path}/{mark}"):
                raise Unproven(f"it has no {mark}")
        if self.project_files and not find_upwards(os.path.dirname(path), checkout, self.project_files):
            raise Unproven(f"its project has no {self.project_files[0]}")
        if self.prover:
            return self.prover(path, checkout)
        matches = re.compile(self.files).fullmatch

        def edits(directory: str, entries: Entries) -> Iterator[str]:
            names = (name for name, _status in files_in(path, directory, entries))
            return (f"{name} {self.complaint}" for name in names if not matches(name))

        return Proof(self.rebuild, edits)


def _tagged_cache(files: str) -> Row:
    return Row(tagged=True, marks=(".gitignore",), files=rf"CACHEDIR\.TAG|\.gitignore|README\.md|{files}", small=True)


CARGO_TARGET = Row(prover=prove_target, locks=cargo_locks)
_VENV = Row(marks=("pyvenv.cfg",), prover=prove_venv)

# By the directory's name.
ROWS: Mapping[str, Row] = {
    "node_modules": Row(prover=prove_node_modules, part_of=workspace_modules),
    ".venv": _VENV,
    "venv": _VENV,
    "target": CARGO_TARGET,
    ".next": Row(project_files=("package.json",), prover=prove_next),
    "__pycache__": Row(files=r"[^/]+\.pyc", complaint="is not bytecode", small=True),
    ".pytest_cache": _tagged_cache(r"v/.+/[^./]+"),
    ".ruff_cache": _tagged_cache(r"(?:[0-9.]+|content)/\w+"),
    ".mypy_cache": _tagged_cache(r"missing_stubs|[0-9.]+/.+\.(?:json|ff|db(?:-\w+)?)"),
    ".turbo": Row(
        project_files=("turbo.json", "turbo.jsonc"),
        files=r"turbo-[^/]+\.log|cache/[0-9a-f]+(?:\.tar\.zst|-\w+\.json)|cookies/[^/]+\.cookie"
        r"|daemon/[^/]+\.log[^/]*|runs/\w+\.json|preferences/tui\.json",
        small=True,
    ),
    ".gradle": Row(
        project_files=("build.gradle*", "settings.gradle*"),
        files=r"file-system\.probe|(?:buildOutputCleanup|configuration-cache|vcs-1|noVersion|\d+\.[^/]+)/(?:.+/)?"
        r"(?:(?:gc|cache)\.properties|[^/]*\.(?:bin|lock|work|tmp)|(?:RootProject|Libraries)[^/]*\.(?:java|class))",
    ),
}
