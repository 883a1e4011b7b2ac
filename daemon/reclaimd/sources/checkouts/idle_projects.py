"""The build output in main checkouts. `scan --idle-projects` offers it, and any other scan only gives its size."""

import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from reclaimd.host.cache import Found, combined, stamp_of
from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Checkout, Form, ancestors, may_exist, readable_checkouts, registered_worktrees
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Root, Verdict, is_within
from reclaimd.sources.base import doubt, paths_of, running, unreadable, unrecognised
from reclaimd.sources.checkouts.build_output.measuring import near_top
from reclaimd.sources.checkouts.contents import read_contents
from reclaimd.sources.checkouts.outputs import BuildOutput
from reclaimd.sources.checkouts.places import HARNESS, IDLE_PROJECT, MAIN_CHECKOUT
from reclaimd.sources.checkouts.work import cannot_tell, git_state, last_git_work
from reclaimd.units import WEEK


class MainCheckouts:
    """One look at the main checkouts among the roots. `places` are the agents' checkouts, which are not among them."""

    def __init__(
        self, roots: Sequence[Root], places: Container[str], git: Git, reader: Reader, env: Environment
    ) -> None:
        self._git, self._reader, self._env = git, reader, env
        self.is_asked = bool(asked := paths_of(roots, MAIN_CHECKOUT))
        paths = asked or (paths_of(roots, IDLE_PROJECT) if reader.cache else [])  # An apply needs no figure.
        self._checkouts = {
            each.path: each
            for each in readable_checkouts(paths)
            if each.form is Form.CLONE and not any(above in places for above in ancestors(each.path))
        }
        self._worktrees: dict[str, list[str]] = {}
        self._outputs: dict[str, BuildOutput] = {}
        self.measured: dict[str, Sequence[Item]] = {}  # By project.
        for path, checkout in self._checkouts.items():
            try:
                self._worktrees[path] = registered_worktrees(checkout.repository.common_dir)
                if items := self._measure(checkout, reader) if asked else self._recall(checkout):
                    self.measured[path] = items
            except OSError as error:
                failed = unrecognised(HARNESS, Kind.BUILD_OUTPUT, path, path, unreadable(path, error))
                self.measured[path] = [failed._replace(project=path, in_project=True)]

    def items(self, active_at: Mapping[str, float], claim_on: Callable[[str, str], Verdict | None]) -> Iterator[Item]:
        """Yield the items, with what lies outside their projects. `active_at` has each worktree's last activity."""
        for project, items in self.measured.items():
            worktrees = self._worktrees_of(project)
            times = [self._reader.worked_at.get(project, 0.0), *(active_at.get(each, 0.0) for each in worktrees)]
            unseen = (each for each in worktrees if each not in active_at and may_exist(each))
            doubts = [doubt(f"its worktree {each} was not scanned, and may be in use") for each in unseen]
            for item in items:
                vetoes = (*item.vetoes, *doubts, *(claim_on(project, path) for path in item.paths))
                yield item._replace(last_activity=max(item.last_activity, *times), vetoes=tuple(filter(None, vetoes)))

    def in_use(self, project: str, table: ProcessTable) -> Verdict | None:
        """Return a veto while a process uses a project, or a worktree of it, which may load the project's packages."""
        process = next(filter(None, map(table.user_of, [project, *self._worktrees_of(project)])), None)
        return running(f"{process} is using its project") if process else None

    def recheck(self, item: Item) -> Verdict | None:
        project = item.targets[0].root
        try:
            if last_git_work(self._checkouts[project]) > item.last_activity:
                return Verdict(Classification.RECENT, "git has just been used in its project")
        except OSError as error:
            return cannot_tell(error)
        return self._outputs[project].recheck(item)

    def _worktrees_of(self, project: str) -> list[str]:
        return self._worktrees.get(project, [])

    def _recall(self, checkout: Checkout) -> Sequence[Item]:
        """Measure a project for the figure alone: once a week, or sooner if git or anything near its top changes."""
        stamps = combined(map(stamp_of, near_top(checkout.path, self._reader.mounts)))
        inputs = repr((git_state(checkout), stamps, self._env.now() // WEEK))
        reader = replace(self._reader, cache=None)

        def build() -> Found:
            with suppress(OSError):
                items = self._measure(checkout, reader)
                return Found(items=[item for item in items if item.last_activity < self._env.now() - WEEK])
            return Found()

        return self._reader.reuse(f"idle project {checkout.path}", inputs, build, whole_trees=True).items

    def _measure(self, checkout: Checkout, reader: Reader) -> list[Item]:
        # A fetch, or a removal in one of its worktrees, writes in these although nobody works on the project.
        path = checkout.path
        left_out = {checkout.repository.git_dir, *(each for each in self._worktrees[path] if is_within(each, path))}
        contents = read_contents(os.path.dirname(path), path, reader, git_state(checkout), frozenset(left_out))
        if contents is None:
            return []
        if contents.tree.problem:
            raise OSError(contents.tree.problem)
        whole = Item(
            id="",
            harness=HARNESS,
            kind=Kind.WORKTREE,
            title=os.path.basename(path),
            targets=(contents.tree,),
            last_activity=max(contents.tree.mtime, last_git_work(checkout)),
            project=path,
        )
        output = self._outputs[path] = BuildOutput(checkout, contents, self._git, reader)
        return [item._replace(in_project=True) for item in output.items(whole, (), lambda _path: None)]
