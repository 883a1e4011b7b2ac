"""Explains what is large in and around the checkouts, but is not offered."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reclaimd.host.aside import set_aside_in
from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Checkout, Form, ancestors, may_have_refs
from reclaimd.host.hardlinks import bytes_linked_outside, enclosed
from reclaimd.host.reader import Reader
from reclaimd.host.walk import Entries
from reclaimd.model import Advice, Item, Root
from reclaimd.sources.base import paths_of
from reclaimd.sources.checkouts.build_output.proof import Store
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.places import AGENT_REFS, HARNESS, REPOSITORY, common_dirs_of, temp_clones
from reclaimd.sources.checkouts.registered import Standing
from reclaimd.sources.kit.advice import TRIVIAL_BYTES, shell_command

_MEANINGS = {
    "refs/codex/": "Codex keeps snapshots under refs/codex/, from which it restores the worktrees that it removed.",
    "refs/cline/": "Cline keeps checkpoints of uncommitted work under refs/cline/, to undo a task's edits.",
}
_WARNING = (
    "Nothing else refers to this data, so it may be the only copy of that work. To free the space, drop refs you do "
    "not need with `git update-ref -d REF`, then run `git gc --prune=now`. This lists them:"
)


class Kept(NamedTuple):
    """A checkout that stays, and what advice about it needs."""

    item: Item
    checkout: Checkout
    contents: Contents
    outputs: Sequence[Item]
    standing: Standing | None  # Only a registered worktree has one.


def checkout_advice(kept: Iterable[Kept], places: Container[str], git: Git, reader: Reader) -> Iterator[Advice]:
    """Yield advice on each checkout that stays: how to remove it, or else what is large in it."""
    for each in kept:
        if each.standing and each.standing.command:
            yield _removal_advice(each.item, each.standing, each.outputs)
        else:
            yield from _pile_advice(each, places, git, reader)


def repository_advice(roots: Sequence[Root], git: Git, reader: Reader) -> Iterator[Advice]:
    """Yield advice on what agents left in the known repositories. A temporary clone is an item, and counted whole."""
    for common_dir in common_dirs_of(set(paths_of(roots, REPOSITORY)) - temp_clones(roots).keys()):
        yield from _agent_refs_advice(common_dir, git)
        yield from _forgotten_removal_advice(common_dir, reader)


def _removal_advice(worktree: Item, standing: Standing, outputs: Sequence[Item]) -> Advice:
    """Advise `git worktree remove`. The size leaves out build output that is an item of its own."""
    loses = f"no commit, and only {standing.loses}" if standing.loses else "no file and no commit"
    sentences = [f"This registered worktree is {standing.state}.", f"Removing it loses {loses}."]
    if outputs:
        sentences.append("This size leaves out its build output, which is listed separately.")
    if standing.caveat:
        sentences.append(f"Once it is removed, {standing.caveat}.")
    size = worktree.size_bytes - sum(item.size_bytes for item in outputs)
    text = " ".join(sentences)
    advice = Advice(HARNESS, worktree.path, size, text, standing.command, worktree.id, worktree.kind, deletes=True)
    return advice._replace(loses_files=bool(standing.loses))


def _pile_advice(kept: Kept, places: Container[str], git: Git, reader: Reader) -> Iterator[Advice]:
    """Explain each large thing in a kept checkout that is neither in a commit nor offered."""
    checkout, contents = kept.checkout, kept.contents
    vetoed = {item.path: item.vetoes[0].reason for item in kept.outputs if item.vetoes}
    for path, output in contents.outputs.items():
        size = output.tree.size_bytes
        reason = output.unproven or vetoed.get(path)
        # A checkout within this one gets its own advice.
        nearest = next(each for each in ancestors(path) if each in places)
        holds_another = any(each in places for each in output.tree.checkouts)
        if reason and size >= TRIVIAL_BYTES and nearest == checkout.path and not holds_another:
            text = f"This looks like build output, but it stays: {reason}. Delete it yourself if you can make it again."
            yield Advice(HARNESS, path, size, text, item=kept.item.id)
    if contents.rest.size_bytes >= TRIVIAL_BYTES and checkout.form in (Form.LINKED, Form.CLONE):
        with suppress(OSError, ValueError):
            yield from _untracked_piles(kept, places, git, reader)


def _untracked_piles(kept: Kept, places: Container[str], git: Git, reader: Reader) -> Iterator[Advice]:
    checkout, outputs = kept.checkout, kept.contents.outputs.keys()
    text = (
        "git has no copy of this part of a kept worktree, and nothing proves that a build makes it. "
        "Delete it yourself if you do not need it."
    )
    for name in git.ask_of_index(checkout.repository, "ls-files", "-z", "--others", "--directory").split("\0")[:-1]:
        path = f"{checkout.path}/{name}".rstrip("/")
        if path in places or not outputs.isdisjoint(ancestors(path)):
            continue
        if name.endswith("/"):
            size = _size_without(checkout.path, path, (outputs, places), reader)
        else:
            size = file.size_bytes if (file := reader.file(checkout.path, path)) else 0
        if size >= TRIVIAL_BYTES:
            yield Advice(HARNESS, path, size, text, item=kept.item.id)


def _size_without(root: str, path: str, counted: Sequence[Container[str]], reader: Reader) -> int:
    """Measure a directory, leaving out the paths that are counted elsewhere."""

    def leave_out(directory: str, entries: Entries) -> None:
        entries[:] = [each for each in entries if not any(f"{directory}/{each[0]}" in paths for paths in counted)]

    measured = reader.own_tree(root, path, leave_out)
    return measured.target.size_bytes if measured else 0


def store_advice(checkouts: Iterable[Contents]) -> Iterator[Advice]:
    """Explain, for each package store, the bytes that build output shares with it."""
    shared: Counter[Store] = Counter()
    outputs = [output for contents in checkouts for output in contents.outputs.values()]
    storeless = enclosed({output.tree.path: output.bundles for output in outputs})
    for output in outputs:
        if output.store:
            shared[output.store] += bytes_linked_outside(each for each in output.bundles if each[0] not in storeless)
    for store, size in shared.items():
        text = (
            f"Packages in worktrees are hard links into {store.name}, so removing them does not free these bytes. "
            "After removing the worktrees, run this in the repository. Packages are downloaded again when needed."
        )
        path = store.path if store.path and os.path.isdir(store.path) else None
        yield Advice(HARNESS, path, size, text, store.prune)


def _forgotten_removal_advice(common_dir: str, reader: Reader) -> Iterator[Advice]:
    """Point out what a removal set aside in a repository that has since moved, or before the history was lost."""
    text = "A removal that you approved was cut short and left this, but its record is gone. Delete it yourself."
    for path in set(set_aside_in(common_dir)) - {each.path for each in reader.set_aside}:
        yield Advice(HARNESS, path, _size_without(common_dir, path, (), reader), text)


def _agent_refs_advice(common_dir: str, git: Git) -> Iterator[Advice]:
    """Yield, for each agent, the size of the objects that only its refs keep."""
    repository, top = Repository.bare(common_dir), common_dir.removesuffix("/.git")
    for index, prefix in enumerate(AGENT_REFS):
        if not may_have_refs(common_dir, prefix):
            continue
        # Objects that two agents keep count for the first.
        others = [*(f"--exclude={each}*" for each in AGENT_REFS[index:]), "--all"]
        # A ref may name a tree, and only this option takes the branches' files off that.
        asked = ("rev-list", "--disk-usage", "--objects-edge-aggressive", f"--glob={prefix}*", "--not", *others)
        with suppress(OSError, ValueError):
            size = int(git.ask(repository, *asked).split()[-1])
            listing = shell_command("git", "-C", top, "for-each-ref", prefix)
            yield Advice(HARNESS, top, size, f"{_MEANINGS[prefix]} {_WARNING}", listing)
