"""One look at all the checkouts, which makes their items."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Checkout, Form, open_checkout
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Lock, Root, Target, Verdict, item_id
from reclaimd.sources.base import doubt, paths_of, unreadable, unrecognised
from reclaimd.sources.checkouts.build_output.cargo_targets import cargo_locks
from reclaimd.sources.checkouts.build_output.table import CARGO_TARGET, SMALL_CACHES
from reclaimd.sources.checkouts.contents import Contents, read_contents
from reclaimd.sources.checkouts.crates import builds_elsewhere, crates_in, may_build_anywhere
from reclaimd.sources.checkouts.links import IncomingLinks, Link, launchers, links_near_top
from reclaimd.sources.checkouts.neighbours import read_neighbours
from reclaimd.sources.checkouts.outputs import BuildOutput
from reclaimd.sources.checkouts.places import BUILD_OUTPUT, HARNESS, PROJECT, REPOSITORY, find_places
from reclaimd.sources.checkouts.registered import RegisteredWorktrees, Standing
from reclaimd.sources.checkouts.work import Inspector, active, cannot_tell, last_git_activity
from reclaimd.units import format_size


class Kept(NamedTuple):
    """A checkout that stays, and what advice about it needs."""

    item: Item
    checkout: Checkout
    contents: Contents
    outputs: Sequence[Item]
    standing: Standing | None  # Only a registered worktree has one.


class Survey:
    """Measures and judges every checkout.

    Every tree is measured before git is asked, so whatever changes in between fails its fingerprint.
    """

    def __init__(self, roots: Sequence[Root], reader: Reader, env: Environment, git: Git) -> None:
        self._reader, self._env, self._git = reader, env, git
        self._with_build_output = bool(paths_of(roots, BUILD_OUTPUT))
        self._inspector = Inspector(git)
        self._registered = RegisteredWorktrees(git, self._inspector, env)
        self._neighbours = cache(lambda: read_neighbours(roots, self.places, git))
        self._unreadable_crate: str | None = None
        self.places = find_places(roots, reader)
        self.contents: dict[str, Contents] = {}
        self.build_output: dict[str, BuildOutput] = {}
        self.items: list[Item] = []
        self.kept: list[Kept] = []
        trees = []
        for path, (root, error) in self.places.items():
            if error:
                self.items.append(unrecognised(HARNESS, Kind.WORKTREE, root, path, unreadable(path, error)))
            elif tree := self._measure(root, path):
                trees.append(tree)
        others = {*paths_of(roots, REPOSITORY), *paths_of(roots, PROJECT), *(t.path for t in trees if not t.problem)}
        self._links = IncomingLinks(self.contents, self._read_links(sorted(others)))
        for tree in trees:
            self._describe(tree)

    def _measure(self, root: str, path: str) -> Target | None:
        """Measure a checkout. A registered worktree never goes, so it gets no fingerprint and is walked only once."""
        form = None
        with suppress(OSError, ValueError):
            if not os.path.islink(path) and (checkout := open_checkout(path)):
                form = checkout.form
        # The fingerprint comes first, so that it fails if anything changes while the contents are being proven.
        whole = None if form is Form.LINKED else self._reader.own_tree(root, path)
        if form and (contents := read_contents(root, path, self._reader)):
            self.contents[path] = contents
            return whole.target if whole else contents.tree
        return whole.target if whole else None

    def _read_links(self, checkouts: Sequence[str]) -> Iterator[Link]:
        if not self.contents:
            return
        outputs = [output for each in self.contents.values() for output in each.outputs]
        names = {out.tree.path[len(out.tree.root) + 1 :] for out in outputs if out.name not in SMALL_CACHES}
        folders = {*names, *map(os.path.dirname, names)}
        has_targets = any(output.name == CARGO_TARGET for output in outputs)
        yield from launchers(self._env, self._reader.mounts)
        for checkout in checkouts:
            walked = self.contents.get(checkout)
            yield from walked.links if walked else links_near_top(checkout, folders, self._reader.mounts)
            for crate in crates_in(checkout) if has_targets else ():
                try:
                    yield from (Link(checkout, crate, each, "builds in") for each in builds_elsewhere(crate, self._env))
                except (OSError, ValueError):
                    self._unreadable_crate = crate

    def _claim_on(self, checkout: str, path: str) -> Verdict | None:
        if self._unreadable_crate and os.path.basename(path) == CARGO_TARGET:
            return may_build_anywhere(self._unreadable_crate)
        return self._links.veto(checkout, path)

    def _describe(self, tree: Target) -> None:
        item = Item(
            id=item_id(HARNESS, "checkout", tree.path),
            harness=HARNESS,
            kind=Kind.WORKTREE,
            title=os.path.relpath(tree.path, tree.root),
            targets=(tree,),
            last_activity=max(tree.mtime, self._reader.worked_at.get(tree.path, 0.0)),
            project=tree.path,
        )
        contents, standing = self.contents.get(tree.path), None
        try:
            checkout = None if tree.problem else open_checkout(tree.path)
            if checkout and checkout.form in (Form.LINKED, Form.ORPHAN):
                item = item._replace(project=checkout.repository.main_checkout, orphan=checkout.form is Form.ORPHAN)
            if checkout and contents and checkout.form is Form.LINKED:
                item = item._replace(last_activity=max(item.last_activity, last_git_activity(checkout)))
                claim = self._links.veto(tree.path, tree.path)
                standing = self._registered.standing(checkout, contents, item.last_activity, claim)
                item = _as_registered(item, standing)
            elif not tree.problem and (veto := self._veto(tree, checkout, contents)):
                item = item._replace(vetoes=(veto,))
            elif contents:
                item = _with_build_output(item, contents)
        except (OSError, ValueError) as error:
            item, checkout = item._replace(vetoes=(cannot_tell(error),)), None
        self.items.append(item)
        if checkout and contents:
            outputs = self._outputs_of(item, checkout, contents) if self._with_build_output else []
            self.items += outputs
            if item.vetoes:
                self.kept.append(Kept(item, checkout, contents, outputs, standing))

    def _veto(self, tree: Target, checkout: Checkout | None, contents: Contents | None) -> Verdict | None:
        if registered := self._neighbours().registration(tree.path):
            return registered
        if checkout is None:
            return doubt("it is not a git checkout")
        if checkout.form is Form.LINKED or not tree.fingerprint or contents is None:
            return doubt("its entry in its repository changed while it was read")
        claims = (self._claim_on(tree.path, each.path) for each in (tree, *(each.tree for each in contents.outputs)))
        return (
            self._inspector.loss(checkout, contents)
            or self._neighbours().dependence(tree.path)
            or next(filter(None, claims), None)
        )

    def _outputs_of(self, item: Item, checkout: Checkout, contents: Contents) -> list[Item]:
        output = self.build_output[checkout.path] = BuildOutput(checkout, contents.outputs, self._git, self._reader)
        return list(output.items(item, partial(self._claim_on, checkout.path)))


def _with_build_output(item: Item, contents: Contents) -> Item:
    """Give a checkout that may go the locks of its Cargo targets, and what must be said of its build output."""
    targets = (each.tree.path for each in contents.outputs if each.name == CARGO_TARGET and not each.unproven)
    locks = tuple(Lock(item.targets[0].root, lock) for target in targets for lock in cargo_locks(target))
    return item._replace(locks=locks, note="; ".join(filter(None, (each.remark for each in contents.outputs))) or None)


def _as_registered(item: Item, standing: Standing) -> Item:
    caveat = f"; once it is removed, {standing.caveat}" if standing.caveat else ""
    note = standing.command and f"to free {format_size(item.size_bytes)}: {standing.command}"
    return item._replace(vetoes=(active(f"registered; {standing.state}{caveat}"),), note=note)
