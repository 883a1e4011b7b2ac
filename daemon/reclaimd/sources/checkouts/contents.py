"""Measures a checkout in one walk: each directory that may be build output, and the rest."""

import os
import stat
from collections.abc import Callable, Container
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.reader import Measured, Reader
from reclaimd.host.records import FINDER_FILE
from reclaimd.host.walk import Entries
from reclaimd.model import Target
from reclaimd.sources.checkouts.build_output.proof import Proof, Store, Unproven
from reclaimd.sources.checkouts.build_output.table import PROVERS
from reclaimd.sources.checkouts.links import Link, links_out_of

_NO_PROOF = Proof("", lambda _directory, _entries: ())


class Output(NamedTuple):
    """A directory that has the name of build output. It is proven if it is neither `unproven` nor `edited`."""

    tree: Target
    shared_bytes: int  # Hard links to files outside it, which `tree` does not count.
    unproven: str | None = None  # Which mark it lacks.
    edited: str | None = None  # What in it no build would bring back.
    store: Store | None = None
    rebuild: str = ""  # What makes it again.
    remark: str = ""  # What a build would not bring back, though it is no reason to keep it.

    @property
    def note(self) -> str | None:
        return "; ".join(filter(None, [self.rebuild and f"{self.rebuild} makes it again", self.remark])) or None

    @property
    def name(self) -> str:
        return os.path.basename(self.tree.path)


class Contents(NamedTuple):
    tree: Target  # All of the checkout. It has no fingerprint, so it cannot be removed.
    outputs: tuple[Output, ...] = ()
    links: tuple[Link, ...] = ()  # Those that lead out of the checkout.
    read_only: str | None = None  # A directory in it that the user cannot empty.

    def why_kept(self, path: str) -> str | None:
        """Say why an ignored path would be a loss. Return None if it lies in proven build output, or is litter."""
        places, start = set(ancestors(path)), len(self.tree.path) + 1
        if output := next((each for each in self.outputs if each.tree.path in places), None):
            reason = output.unproven or output.edited
            return reason and f"{output.tree.path[start:]} is not proven build output: {reason}"
        return None if _is_litter(path) else f"{path[start:]} is ignored, and is not known build output"


def read_contents(root: str, path: str, reader: Reader) -> Contents | None:
    """Return None if the checkout is gone. If any part cannot be read, the tree has a `problem`."""
    named: list[str] = []

    def set_outputs_aside(directory: str, entries: Entries) -> None:
        for entry in [entry for entry in entries if entry[0] in PROVERS and stat.S_ISDIR(entry[1].st_mode)]:
            if "/.git/" not in f"{directory[len(path) :]}/":
                named.append(f"{directory}/{entry[0]}")
                entries.remove(entry)

    if (rest := reader.own_tree(root, path, set_outputs_aside)) is None:
        return None
    outputs, links = [], list(links_out_of(path, rest.symlinks, reader.mounts))
    read_only = rest.read_only
    nested = set(rest.target.checkouts) - {path}
    for each in sorted(named):
        if found := read_output(each, path, _prover_of(each, nested), reader):
            output, measured = found
            outputs.append(output)
            links += links_out_of(path, measured.symlinks, reader.mounts)
            read_only = read_only or measured.read_only
    tree = _joined(rest.target, [output.tree for output in outputs])
    return Contents(tree) if tree.problem else Contents(tree, tuple(outputs), tuple(links), read_only)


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


def read_output(
    path: str, checkout: str, prove: Callable[[str, str], Proof], reader: Reader
) -> tuple[Output, Measured] | None:
    """Measure a directory that may be build output, and check every entry against its proof."""
    proof, unproven = _NO_PROOF, None
    try:
        proof = prove(path, checkout)
    except (Unproven, OSError) as error:
        unproven = cause_of(error)
    edit: str | None = None

    def look_for_an_edit(directory: str, entries: Entries) -> None:
        nonlocal edit
        edit = edit or next(iter(proof.edits(directory, entries)), None)

    if (measured := reader.own_tree(checkout, path, look_for_an_edit)) is None:
        return None
    tree = measured.target
    if tree.checkouts:
        edit = f"it holds the repository {tree.checkouts[0]}"
    return Output(tree, measured.shared_bytes, unproven, edit, proof.store, proof.rebuild, proof.remark), measured


def _prover_of(path: str, nested: Container[str]) -> Callable[[str, str], Proof]:
    def refuse(_path: str, _checkout: str) -> Proof:
        raise Unproven("it lies in another repository")

    return refuse if any(each in nested for each in ancestors(path)) else PROVERS[os.path.basename(path)]


def _is_litter(path: str) -> bool:
    """Say whether a path is Finder's file, or bytecode beside its source."""
    is_bytecode = path.endswith(".pyc") and os.path.isfile(path.removesuffix("c"))
    return (is_bytecode or path.endswith(f"/{FINDER_FILE}")) and os.path.isfile(path)
