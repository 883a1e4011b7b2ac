"""Explains what is large in the checkouts that stay."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress

from reclaimd.host.aside import set_aside_in
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, ancestors
from reclaimd.host.reader import Reader
from reclaimd.host.walk import Entries
from reclaimd.model import Advice, Item
from reclaimd.sources.checkouts.build_output.proof import Store
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.places import HARNESS
from reclaimd.sources.checkouts.registered import Standing
from reclaimd.sources.checkouts.survey import Kept
from reclaimd.sources.kit.advice import TRIVIAL_BYTES


def removal_advice(worktree: Item, standing: Standing, outputs: Sequence[Item]) -> Advice:
    """Advise git's own removal, for the bytes that are not in an item of their own."""
    sentences = [f"This registered worktree is {standing.state}.", "Removing it loses no file and no commit."]
    if outputs:
        sentences.append("This size is what that frees beyond its build output.")
    if standing.caveat:
        sentences.append(f"Once it is removed, {standing.caveat}.")
    size = worktree.size_bytes - sum(item.size_bytes for item in outputs)
    text = " ".join(sentences)
    return Advice(HARNESS, worktree.path, size, text, standing.command, worktree.id, worktree.kind, deletes=True)


def pile_advice(kept: Kept, places: Container[str], git: Git, reader: Reader) -> Iterator[Advice]:
    """Explain each large thing in a kept checkout that is neither in a commit nor offered."""
    checkout, contents = kept.checkout, kept.contents
    vetoed = {item.path: item.vetoes[0].reason for item in kept.outputs if item.vetoes}
    for output in contents.outputs:
        path, size = output.tree.path, output.tree.size_bytes
        reason = output.unproven or vetoed.get(path)
        # A checkout within this one gets its own advice.
        nearest = next(each for each in ancestors(path) if each in places)
        holds_another = any(each in places for each in output.tree.checkouts)
        if reason and size >= TRIVIAL_BYTES and nearest == checkout.path and not holds_another:
            text = f"This looks like build output, but it stays: {reason}. Delete it yourself if you can make it again."
            yield Advice(HARNESS, path, size, text, item=kept.item.id)
    rest = contents.tree.size_bytes - sum(output.tree.size_bytes for output in contents.outputs)
    if rest >= TRIVIAL_BYTES and checkout.form in (Form.LINKED, Form.CLONE):
        with suppress(OSError, ValueError):
            yield from _untracked_piles(kept, places, git, reader)


def _untracked_piles(kept: Kept, places: Container[str], git: Git, reader: Reader) -> Iterator[Advice]:
    checkout, outputs = kept.checkout, {output.tree.path for output in kept.contents.outputs}
    text = (
        "git has no copy of this part of a kept worktree, and nothing proves that a build makes it. "
        "Delete it yourself if you do not need it."
    )
    for name in git.ask_of_index(checkout.repository, "ls-files", "-z", "--others", "--directory").split("\0")[:-1]:
        path = f"{checkout.path}/{name}".rstrip("/")
        if path in places or not outputs.isdisjoint(ancestors(path)):
            continue
        if name.endswith("/"):
            size = size_without(checkout.path, path, (outputs, places), reader)
        else:
            size = file.size_bytes if (file := reader.file(checkout.path, path)) else 0
        if size >= TRIVIAL_BYTES:
            yield Advice(HARNESS, path, size, text, item=kept.item.id)


def size_without(root: str, path: str, counted: Sequence[Container[str]], reader: Reader) -> int:
    """Measure a directory, leaving out the paths that are counted elsewhere."""

    def leave_out(directory: str, entries: Entries) -> None:
        entries[:] = [each for each in entries if not any(f"{directory}/{each[0]}" in paths for paths in counted)]

    measured = reader.own_tree(root, path, leave_out)
    return measured.target.size_bytes if measured else 0


def store_advice(checkouts: Iterable[Contents]) -> Iterator[Advice]:
    """Explain, for each package store, the bytes that build output shares with it."""
    shared: Counter[Store] = Counter()
    for output in (output for contents in checkouts for output in contents.outputs):
        if output.store:
            shared[output.store] += output.shared_bytes
    for store, size in shared.items():
        text = (
            f"Packages in worktrees are hard links into {store.name}, so removing them does not free these bytes. "
            "Once they are gone, run this in the repository. What it drops is downloaded again when it is needed."
        )
        path = store.path if store.path and os.path.isdir(store.path) else None
        yield Advice(HARNESS, path, size, text, store.prune)


def forgotten_removal_advice(common_dir: str, reader: Reader) -> Iterator[Advice]:
    """Point out what a removal set aside in a repository that has since moved, or before the history was lost."""
    text = "A removal that you approved was cut short and left this, but its record is gone. Delete it yourself."
    for path in set(set_aside_in(common_dir)) - {each.path for each in reader.set_aside}:
        yield Advice(HARNESS, path, size_without(common_dir, path, (), reader), text)
