"""Measures and proves one directory of build output, or reuses what the last scan found there."""

import os
import stat
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.cache import Found, combined, stamp_of
from reclaimd.host.hardlinks import Bundle
from reclaimd.host.launchers import leads_out
from reclaimd.host.reader import Reader
from reclaimd.host.walk import Entries
from reclaimd.model import Classification, Lock, Target, Verdict, is_within
from reclaimd.sources.base import doubt
from reclaimd.sources.checkouts.build_output.proof import Proof, Store, Unproven
from reclaimd.sources.checkouts.build_output.table import Row

# Enough to reach `lib/python3.13/site-packages` or `TRIPLE/debug/deps`, which an install or a build changes.
_STAMPED_DIRECTORIES = 64
_NO_PROOF = Proof("", lambda _directory, _entries: ())


class Output(NamedTuple):
    """A directory that has the name of build output. It is proven if it is neither `unproven` nor `edited`."""

    row: Row
    tree: Target
    # The other fields are stored in the index.
    bundles: Sequence[Bundle] = ()  # Hard links to files outside it, which `tree` does not count.
    unproven: str | None = None  # Which mark it lacks.
    edited: str | None = None  # What in it no build would bring back.
    rebuild: str = ""  # What makes it again.
    remark: str = ""  # What a build would not bring back, though it is no reason to keep it.
    symlinks: tuple[str, ...] = ()  # Those that lead out of the checkout.
    read_only: str | None = None  # A directory in it that the user cannot empty.
    part_of: str = ""  # The directory with which it makes one item, since its proof lies there. It may be itself.
    store: Store | None = None

    @property
    def veto(self) -> Verdict | None:
        if self.unproven:
            return doubt(self.unproven)
        return Verdict(Classification.DIRTY, self.edited) if self.edited else None

    def read_locks(self) -> tuple[Lock, ...]:
        """List the files that its tool locks while it builds. Raises OSError."""
        return tuple(Lock(self.tree.root, path) for path in self.row.locks(self.tree.path))


def read_output(row: Row, path: str, checkout: str, reader: Reader, inputs: str = "") -> Output | None:
    """Measure and prove a directory, or return None if it is gone.

    A scan reuses the last result while `inputs` and the stamps near the top are the same. `inputs` must change with
    whatever the proof reads outside the directory, such as a lock file.
    """
    if output := _reused(row, path, checkout, reader, inputs):
        reader.links.bundles[path] = output.bundles
    return output


def _reused(row: Row, path: str, checkout: str, reader: Reader, inputs: str) -> Output | None:
    def build() -> Found:
        if (output := _proven(row, path, checkout, reader)) is None:
            return Found()
        return Found(targets=[output.tree], facts=(*output[2:-1], output.store and tuple(output.store)))

    try:
        top = reader.cache and reader.empty_directory(checkout, path)
        if not top or top.problem:  # Nothing is stamped behind a link or a mount.
            return _proven(row, path, checkout, reader)
        stamps = combined(stamp_of(status) for status in near_top(path, reader.mounts))
        mounts = sorted(each for each in reader.mounts if is_within(each, path))
        found = reader.reuse(path, repr((Output._fields, checkout, inputs, stamps, mounts)), build, whole_trees=True)
    except OSError as error:  # Caught out here, so that a failed read is not stored.
        return unproven_output(row, path, checkout, reader, cause_of(error))
    if not found.targets:
        return None
    *facts, store = found.facts
    return Output(row, found.targets[0], *facts)._replace(store=store and Store(*store))


def unproven_output(row: Row, path: str, checkout: str, reader: Reader, why: str) -> Output | None:
    output = _walked(row, path, checkout, reader, _NO_PROOF)
    return output and output._replace(unproven=why)


def near_top(top: str, mounts: Container[str]) -> Iterator[os.stat_result]:
    """Yield the status of a directory, of the files directly in it, and of the directories nearest to it.

    Every tool leaves its mark among those files, and installing or building changes one of those directories.
    """
    directories = [top]
    for directory in directories:
        with suppress(OSError):  # A walk reports what cannot be read.
            yield (status := os.lstat(directory))
            if not stat.S_ISDIR(status.st_mode) or len(directories) >= _STAMPED_DIRECTORIES:
                continue
            with os.scandir(directory) as listing:
                entries = [each for each in listing if each.path not in mounts]
            below = sorted(each.path for each in entries if each.is_dir(follow_symlinks=False))
            directories += below[: _STAMPED_DIRECTORIES - len(directories)]
            if directory == top:
                yield from map(os.lstat, sorted(each.path for each in entries if each.is_file(follow_symlinks=False)))


def _proven(row: Row, path: str, checkout: str, reader: Reader) -> Output | None:
    try:
        proof = row.prove(path, checkout)
        output = (_remembered if proof.costly_inputs else _walked)(row, path, checkout, reader, proof)
    except Unproven as error:
        output = unproven_output(row, path, checkout, reader, str(error))
    return output and output._replace(part_of=row.part_of(path, checkout))


def _remembered(row: Row, path: str, checkout: str, reader: Reader, proof: Proof) -> Output | None:
    """Walk a directory, but look for edits only if one of its files has changed since the last scan. Raises OSError."""

    def find_edit(_key: str) -> str | None:
        checked = _walked(row, path, checkout, reader, proof)
        if checked is None or checked.tree.problem:
            raise OSError(checked.tree.problem if checked else "it has just been removed")
        return checked.edited

    output = _walked(row, path, checkout, reader, proof._replace(edits=_NO_PROOF.edits))
    if output is None or output.tree.problem:
        return output
    key = output.tree._replace(path=f"{path}/.", fingerprint=output.tree.fingerprint + proof.costly_inputs)
    return output._replace(edited=reader.remember(key, find_edit))


def _walked(row: Row, path: str, checkout: str, reader: Reader, proof: Proof) -> Output | None:
    edit: str | None = None

    def look_for_an_edit(directory: str, entries: Entries) -> None:
        nonlocal edit
        edit = edit or next(iter(proof.edits(directory, entries)), None)

    if (measured := reader.own_tree(checkout, path, look_for_an_edit)) is None:
        return None
    tree = measured.target
    return Output(
        row,
        tree,
        measured.bundles,
        edited=f"it contains the repository {tree.checkouts[0]}" if tree.checkouts else edit,
        rebuild=proof.rebuild,
        remark=proof.remark,
        symlinks=tuple(each for each in measured.symlinks if leads_out(each, checkout)),
        read_only=measured.read_only,
        part_of=path,
        store=proof.store,
    )
