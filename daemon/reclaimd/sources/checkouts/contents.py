"""Measures a checkout in one walk: each directory that may be build output, and the rest."""

import errno
import os
import stat
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from reclaimd.host.cache import Found
from reclaimd.host.fingerprints import digest
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.launchers import leads_out
from reclaimd.host.reader import Reader
from reclaimd.host.records import FINDER_FILE
from reclaimd.host.walk import Entries
from reclaimd.model import Target
from reclaimd.sources.checkouts.build_output.measuring import Output, read_output, unproven_output
from reclaimd.sources.checkouts.build_output.table import Row, row_of
from reclaimd.sources.checkouts.links import Link, links_at


class Contents(NamedTuple):
    tree: Target  # All of the checkout. It has no fingerprint, so it cannot be removed.
    rest: Target  # The checkout without its `outputs`.
    outputs: Mapping[str, Output]  # By path.
    links: tuple[Link, ...] = ()  # Those that lead out of the checkout.
    read_only: str | None = None  # A directory in it that the user cannot empty.
    left_out: frozenset[str] = frozenset()  # What was not measured. Only a main checkout has any.

    def why_kept(self, path: str) -> str | None:
        """Say why an ignored path would be a loss. Return None if it lies in proven build output, or is litter."""
        start = len(self.tree.path) + 1
        if output := next(filter(None, map(self.outputs.get, ancestors(path))), None):
            reason = output.unproven or output.edited
            return reason and f"{output.tree.path[start:]} is not proven build output: {reason}"
        return None if _is_litter(path) else f"{path[start:]} is ignored, and is not known build output"


def read_contents(
    root: str, path: str, reader: Reader, git_state: str = "", left_out: frozenset[str] = frozenset()
) -> Contents | None:
    """Measure a checkout, or return None if it is gone. If any part cannot be read, the tree has a `problem`.

    A scan walks its build output again unless `git_state` and every other file of the checkout are as in the last scan.
    """
    named: dict[str, Row] = {}

    def set_outputs_aside(directory: str, entries: Entries) -> None:
        if left_out:
            entries[:] = [entry for entry in entries if f"{directory}/{entry[0]}" not in left_out]
        for entry in [entry for entry in entries if stat.S_ISDIR(entry[1].st_mode)]:
            if "/.git/" not in f"{directory[len(path) :]}/" and (row := row_of(f"{directory}/{entry[0]}")):
                named[f"{directory}/{entry[0]}"] = row
                entries.remove(entry)

    if (measured := reader.own_tree(root, path, set_outputs_aside)) is None:
        return None
    rest, outputs = measured.target, {}
    if reader.cache and (rest.problem or rest.mtime >= reader.cache.idle_before):
        reader = replace(reader, cache=None)
    nested = set(rest.checkouts) - {path}
    for each, row in sorted(named.items()):
        if nested.isdisjoint(ancestors(each)):
            output = read_output(row, each, path, reader, f"{rest.fingerprint} {git_state}")
        else:
            output = unproven_output(row, each, path, reader, "it lies in another repository")
        if output:
            outputs[each] = output
    tree = _joined(rest, [output.tree for output in outputs.values()])
    if tree.problem:
        return Contents(tree, rest, {})
    symlinks = [each for each in measured.symlinks if leads_out(each, path)]
    symlinks += (each for output in outputs.values() for each in output.symlinks)
    read_only = measured.read_only or next(filter(None, (each.read_only for each in outputs.values())), None)
    return Contents(tree, rest, outputs, tuple(links_at(path, symlinks, reader.mounts)), read_only, left_out)


def whole_tree(contents: Contents, reader: Reader) -> Target:
    """Measure a checkout with one fingerprint for all of it, so that it can be deleted. Raises OSError."""
    rest = contents.rest
    if not contents.outputs:
        return rest

    def build() -> Found:
        if (whole := reader.own_tree(rest.root, rest.path)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), rest.path)
        return Found(targets=[whole.target])

    parts = digest([rest.root, rest.fingerprint, *(each.tree.fingerprint for each in contents.outputs.values())])
    return reader.reuse(f"all of {rest.path}", parts, build, whole_trees=True).targets[0]


def _joined(rest: Target, parts: list[Target]) -> Target:
    trees = [rest, *parts]
    return rest._replace(
        fingerprint="",
        size_bytes=sum(tree.size_bytes for tree in trees),
        mtime=max(tree.mtime for tree in trees),
        entries=sum(tree.entries for tree in trees),
        linked=(),
        problem=next((tree.problem for tree in trees if tree.problem), None),
        checkouts=tuple(path for tree in trees for path in tree.checkouts),
    )


def _is_litter(path: str) -> bool:
    """Say whether a path is Finder's file, or bytecode beside its source."""
    is_bytecode = path.endswith(".pyc") and os.path.isfile(path.removesuffix("c"))
    return (is_bytecode or path.endswith(f"/{FINDER_FILE}")) and os.path.isfile(path)
