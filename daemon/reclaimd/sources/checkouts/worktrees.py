"""The checkouts that agents leave behind, and the build output in them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import starmap

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Checkout, Form, open_checkout, readable_checkouts
from reclaimd.host.launchers import launcher_links
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Details, Item, Root, Target, Verdict
from reclaimd.sources.base import Agent, Findings, Liveness, Source, doubt, paths_of, running, unreadable, unrecognised
from reclaimd.sources.checkouts.advice import Kept, checkout_advice, repository_advice, store_advice
from reclaimd.sources.checkouts.build_output.table import CARGO_TARGET
from reclaimd.sources.checkouts.contents import Contents, read_contents, whole_tree
from reclaimd.sources.checkouts.crates import builds_elsewhere, crates_in, may_build_anywhere
from reclaimd.sources.checkouts.idle_projects import MainCheckouts
from reclaimd.sources.checkouts.links import IncomingLinks, Link, installed_links, links_near_top
from reclaimd.sources.checkouts.neighbours import Neighbours
from reclaimd.sources.checkouts.outputs import BuildOutput, build_veto
from reclaimd.sources.checkouts.places import (
    BUILD_OUTPUT,
    HARNESS,
    PROJECT,
    REPOSITORY,
    TEMP,
    checkout_id,
    find_places,
    locate_places,
    temp_clones,
)
from reclaimd.sources.checkouts.registered import RegisteredWorktrees, Standing, is_in_use
from reclaimd.sources.checkouts.temp_clones import clones_in, origin_note
from reclaimd.sources.checkouts.work import Inspector, active, cannot_tell, git_state, last_git_activity
from reclaimd.units import format_size


class _Survey:
    """One look at all the checkouts, which makes their items."""

    def __init__(self, roots: Sequence[Root], reader: Reader, env: Environment) -> None:
        self._roots, self._reader, self._env, self._git = roots, reader, env, Git(env)
        self._inspector, self._processes = Inspector(self._git), cache(env.processes)
        self._registered = RegisteredWorktrees(self._git, self._inspector, env, self._processes)
        self._places, self._originals = find_places(roots, reader), temp_clones(roots)
        self._projects = [*paths_of(roots, REPOSITORY), *paths_of(roots, PROJECT)]
        self._neighbours = cache(lambda: self._read_neighbours(self._places))
        self._unreadable_crate: str | None = None
        self._contents: dict[str, Contents] = {}
        self._build_output: dict[str, BuildOutput] = {}
        self._items: list[Item] = []
        self._kept: list[Kept] = []
        trees = []
        for path, (root, error) in self._places.items():
            if error:
                self._items.append(unrecognised(HARNESS, Kind.WORKTREE, root, path, unreadable(path, error)))
            elif tree := self._measure(root, path):
                trees.append(tree)
        self._main = MainCheckouts(roots, self._places, self._git, reader, env)
        users = {*self._projects, *(tree.path for tree in trees if not tree.problem)}
        self._links = IncomingLinks({*self._contents, *self._main.measured}, self._read_links(sorted(users)))
        for tree in trees:
            self._describe(tree)

    def findings(self) -> Findings:
        findings = Findings(items=self._items, liveness=self._liveness, recheck=self._recheck, advice=self._advice)
        active_at = {item.path: item.last_activity for item in self._items if item.kind is Kind.WORKTREE}
        in_projects = list(self._main.items(active_at, self._claim_on))
        if self._main.is_asked:
            return replace(findings, items=[*self._items, *in_projects])
        unused = [item for item in in_projects if not self._main.in_use(item.targets[0].root, self._processes())]
        return replace(findings, in_idle_projects=unused)

    def _measure(self, root: str, path: str) -> Target | None:
        """Measure a checkout, or whatever else stands where one belongs."""
        if os.path.islink(path) or not (checkout := next(readable_checkouts([path]), None)):
            return whole.target if (whole := self._reader.own_tree(root, path)) else None
        if contents := read_contents(root, path, self._reader_for(checkout), git_state(checkout)):
            self._contents[path] = contents
        return contents.tree if contents else None

    def _reader_for(self, checkout: Checkout) -> Reader:
        """Return a reader that reuses nothing if the checkout was used lately, since files may change in place."""
        if self._reader.cache and not is_in_use(checkout.path, self._processes(), self._env):
            with suppress(OSError):
                used_at = max(self._reader.worked_at.get(checkout.path, 0.0), last_git_activity(checkout))
                if used_at < self._reader.cache.idle_before:
                    return self._reader
        return replace(self._reader, cache=None)

    def _read_neighbours(self, places: Iterable[str]) -> Neighbours:
        # A directory that shows no `.git`, such as lost+found, is reported by itself and keeps nothing else.
        checkouts = (path for path in places if os.path.lexists(f"{path}/.git"))
        # A clone in a temporary directory may have been cloned again.
        in_temp = (path for temp in paths_of(self._roots, TEMP) for path in clones_in(temp, self._env))
        return Neighbours(self._git, {*paths_of(self._roots, REPOSITORY), *checkouts, *in_temp})

    def _read_links(self, checkouts: Sequence[str]) -> Iterator[Link]:
        if not self._contents and not self._main.measured:
            return
        outputs = [output for each in self._contents.values() for output in each.outputs.values()]
        names = {each.tree.path[len(each.tree.root) + 1 :] for each in outputs if not each.row.small}
        names.update(os.path.relpath(item.path, top) for top, items in self._main.measured.items() for item in items)
        folders = {*names, *map(os.path.dirname, names)}
        has_targets = any(output.row is CARGO_TARGET for output in outputs)
        yield from starmap(Link, launcher_links(self._env, self._reader.mounts))
        for checkout in checkouts:
            walked = self._contents.get(checkout)
            yield from walked.links if walked else links_near_top(checkout, folders, self._reader.mounts)
            yield from installed_links(checkout, self._reader.mounts)
            for crate in crates_in(checkout) if has_targets else ():
                try:
                    yield from (Link(crate, each, checkout, "builds in") for each in builds_elsewhere(crate, self._env))
                except (OSError, ValueError):
                    self._unreadable_crate = crate

    def _claim_on(self, checkout: str, path: str) -> Verdict | None:
        if self._unreadable_crate and os.path.basename(path) == "target":
            return may_build_anywhere(self._unreadable_crate)
        return self._links.veto(checkout, path)

    def _describe(self, tree: Target) -> None:
        original = self._originals.get(tree.path)
        item = Item(
            id=checkout_id(tree.path),
            harness=HARNESS,
            kind=Kind.WORKTREE,
            title=tree.path if original else os.path.relpath(tree.path, tree.root),
            targets=(tree,),
            last_activity=max(tree.mtime, self._reader.worked_at.get(tree.path, 0.0)),
            project=original or tree.path,
        )
        contents, standing = self._contents.get(tree.path), None
        try:
            checkout = None if tree.problem else open_checkout(tree.path)
            if checkout and checkout.form in (Form.LINKED, Form.ORPHAN):
                item = item._replace(project=checkout.repository.main_checkout, orphan=checkout.form is Form.ORPHAN)
            if checkout and contents and checkout.form is Form.LINKED:
                item, contents, standing = self._as_registered(item, checkout, contents)
            elif not tree.problem and (veto := self._veto(tree, checkout, contents)):
                item = item._replace(vetoes=(veto,))
            elif checkout and contents:
                item = _as_removable(item, contents, self._reader_for(checkout))
            if original and checkout and checkout.form is Form.CLONE:
                notes = (origin_note(self._git, checkout, original), item.details.note)
                item = item._replace(details=Details("; ".join(filter(None, notes))))
        except (OSError, ValueError) as error:
            item, checkout = item._replace(vetoes=(cannot_tell(error),)), None
        self._items.append(item)
        if checkout and contents:
            outputs = self._outputs_of(item, checkout, contents) if paths_of(self._roots, BUILD_OUTPUT) else []
            self._items += outputs
            if item.vetoes:
                self._kept.append(Kept(item, checkout, contents, outputs, standing))

    def _as_registered(self, item: Item, checkout: Checkout, contents: Contents) -> tuple[Item, Contents, Standing]:
        """Say what state a registered worktree is in. Raises OSError.

        No apply guards its `git worktree remove` line, so that is given only after a walk of all its build output.
        """
        path, cache = checkout.path, self._reader.cache
        active_at = max(item.last_activity, last_git_activity(checkout))
        judge = partial(
            self._registered.standing, checkout, claim=self._links.veto(path, path) or self._reader.named_by(path)
        )
        standing = judge(contents, active_at)
        if standing.command and cache and any(output in cache.reused for output in contents.outputs):
            if self._reader.in_brief:
                standing = standing._replace(command=f"reclaimd list --kind {Kind.WORKTREE}")
            elif walked := read_contents(contents.tree.root, path, replace(self._reader, cache=None)):
                item, contents, active_at = (
                    item._replace(targets=(walked.tree,)),
                    walked,
                    max(active_at, walked.tree.mtime),
                )
                standing = Standing(walked.tree.problem) if walked.tree.problem else judge(walked, active_at)
            else:
                standing = Standing("it has just been removed")
        caveat = f"; once it is removed, {standing.caveat}" if standing.caveat else ""
        loses = f", deleting also {standing.loses}" if standing.loses else ""
        note = standing.command and f"to free {format_size(item.size_bytes)}{loses}: {standing.command}"
        veto = active(f"registered; {standing.state}{caveat}")
        return item._replace(last_activity=active_at, vetoes=(veto,), details=Details(note)), contents, standing

    def _veto(self, tree: Target, checkout: Checkout | None, contents: Contents | None) -> Verdict | None:
        if registered := self._neighbours().registration(tree.path):
            return registered
        if checkout is None:
            return doubt("it is not a git checkout")
        if contents is None:
            return doubt("its entry in its repository changed while it was read")
        claims = (self._claim_on(tree.path, path) for path in (tree.path, *contents.outputs))
        return (
            self._inspector.loss(checkout, contents)
            or self._neighbours().dependence(tree.path)
            or next(filter(None, claims), None)
        )

    def _outputs_of(self, item: Item, checkout: Checkout, contents: Contents) -> list[Item]:
        output = self._build_output[checkout.path] = BuildOutput(checkout, contents, self._git, self._reader)
        return list(output.items(item, self._inspector.ignored, partial(self._claim_on, checkout.path)))

    def _liveness(self, table: ProcessTable) -> Liveness:
        """Make the check of what uses an item. Neighbours are read once per process table, not once per item."""
        offered, mounts = {item.kind for item in self._items if not item.vetoes}, self._reader.mounts
        offered.update([Kind.BUILD_OUTPUT] if self._main.is_asked else [])
        places = find_places(self._roots, Reader(mounts=mounts)) if offered else {}
        neighbours = self._read_neighbours(places) if Kind.WORKTREE in offered else None
        users = [*places, *self._projects] if offered else []
        found = (link for user in users for link in (*links_near_top(user, (), mounts), *installed_links(user, mounts)))
        links = IncomingLinks({*places, *self._main.measured}, found)

        def veto_of(item: Item) -> Verdict | None:
            if item.kind is Kind.BUILD_OUTPUT:
                if item.in_project and (veto := self._main.in_use(item.targets[0].root, table)):
                    return veto
                if process := table.user_of(item.targets[0].root):
                    return running(f"{process} is using its worktree")
                claims = filter(None, (links.veto(target.root, target.path) for target in item.targets))
                return build_veto(item, table) or next(claims, None)
            if neighbours and not item.vetoes:
                return neighbours.claim_on(item.path) or links.veto(item.path, item.path) or build_veto(item, table)
            return None

        return veto_of

    def _recheck(self, item: Item) -> Verdict | None:
        """Ask again about what lies outside an item's trees, such as a checkout's remotes and its registration."""
        if item.in_project:
            return self._main.recheck(item)
        if item.kind is Kind.BUILD_OUTPUT:
            return self._build_output[item.targets[0].root].recheck(item)
        try:
            checkout = open_checkout(item.path)
        except (OSError, ValueError) as error:
            return cannot_tell(error)
        if checkout is None:
            return doubt("it is not a git checkout")
        if checkout.form is Form.LINKED:
            return active("it is a registered worktree")
        return Inspector(self._git).loss(checkout, self._contents[item.path])

    def _advice(self) -> Iterator[Advice]:
        reader = replace(self._reader, cache=None)  # The index has been closed by now.
        yield from checkout_advice(self._kept, self._places, self._git, reader)
        yield from store_advice(self._contents.values())
        yield from repository_advice(self._roots, self._git, reader)


def _as_removable(item: Item, contents: Contents, reader: Reader) -> Item:
    """Give a checkout that may be deleted a fingerprint of all of it, and its build output's locks and remarks.

    A file that changed since git was asked makes the item recent, and an apply asks git again.
    """
    tree, outputs = whole_tree(contents, reader), contents.outputs.values()
    return item._replace(
        targets=(tree,),
        last_activity=max(item.last_activity, tree.mtime),
        locks=tuple(lock for each in outputs if not each.unproven for lock in each.read_locks()),
        details=Details("; ".join(filter(None, (each.remark for each in outputs))) or None),
    )


SOURCE = Source(
    label="Worktrees",
    kinds=frozenset({Kind.WORKTREE, Kind.BUILD_OUTPUT}),
    locate=locate_places,
    discover=lambda roots, reader, env: _Survey(roots, reader, env).findings(),
    per_project=True,
    agent=Agent(variables=("CODEX_HOME",)),
)
