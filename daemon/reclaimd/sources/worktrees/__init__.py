"""The checkouts that agents leave under worktree roots."""

import os
import shlex
from collections.abc import Iterable, Sequence
from functools import cache

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Checkout, Form, open_checkout, read_lines
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Root, Target, Verdict, is_within, item_id
from reclaimd.sources.base import Findings, Liveness, Source, doubt, paths_of, unreadable, unrecognised
from reclaimd.sources.worktrees.marks import agent_that_needs, is_stale_claude_lock
from reclaimd.sources.worktrees.neighbours import Neighbours
from reclaimd.sources.worktrees.places import REPOSITORY, find_places, locate_places
from reclaimd.sources.worktrees.work import Inspector, active, cannot_tell, last_git_activity
from reclaimd.units import format_size

HARNESS = "worktrees"


class _Look:
    """The checkouts and the repositories around them, at one moment."""

    def __init__(self, roots: Sequence[Root], reader: Reader, env: Environment, git: Git) -> None:
        self.places = find_places(roots, reader)
        self._neighbours = cache(lambda: _read_neighbours(roots, self.places, git))
        self._processes = cache(env.processes)
        self._inspector = Inspector(git)
        self._env = env

    def describe(self, tree: Target) -> Item:
        """The tree is measured before git is asked, so whatever changes in between fails its fingerprint."""
        item = Item(
            id=item_id(HARNESS, "checkout", tree.path),
            harness=HARNESS,
            kind=Kind.WORKTREE,
            title=os.path.relpath(tree.path, tree.root),
            targets=(tree,),
            last_activity=tree.mtime,
            project=tree.path,
        )
        try:
            checkout = None if tree.problem else open_checkout(tree.path)
            if checkout and checkout.form in (Form.LINKED, Form.ORPHAN):
                main = checkout.repository.common_dir.removesuffix("/.git")
                item = item._replace(project=main, orphan=checkout.form is Form.ORPHAN)
            if checkout and checkout.form is Form.LINKED:
                return self._registered(item, checkout)
            veto = None if tree.problem else self._veto(tree, checkout)
        except (OSError, ValueError) as error:
            veto = cannot_tell(error)
        return item._replace(vetoes=(veto,) if veto else ())

    def _veto(self, tree: Target, checkout: Checkout | None) -> Verdict | None:
        if registered := self._neighbours().registration(tree.path):
            return registered
        if checkout is None:
            return doubt("it is not a git checkout")
        return self._inspector.loss(checkout, _nested(tree)) or self._neighbours().dependence(tree.path)

    def _registered(self, item: Item, checkout: Checkout) -> Item:
        """It always stays. The user is told whether git could remove it without loss."""
        tree, repository = item.targets[0], checkout.repository
        item = item._replace(last_activity=max(tree.mtime, last_git_activity(checkout)))
        note = None
        lock = f"{repository.git_dir}/locked"
        locked, lock_reason = not is_absent(lock), next(iter(read_lines(lock)), "")
        if loss := self._inspector.loss(checkout, _nested(tree)):
            unknown = loss.classification is Classification.AMBIGUOUS
            state = f"its state is unknown: {loss.reason}" if unknown else loss.reason
        elif locked and not is_stale_claude_lock(lock_reason, self._processes()):
            state = ": ".join(filter(None, ["clean and pushed, but locked", lock_reason]))
        elif self._env.now() - item.last_activity < FLOOR_SECONDS or self._in_use(tree.path):
            state = "clean and pushed, but in use"
        else:
            state = "idle, clean and pushed"
            if locked:
                state += "; the Claude Code session that locked it has ended"
            if agent := agent_that_needs(repository):
                state += f"; once it is removed, its {agent} sessions resume only if you add it again"
            main, path = self._quoted(item.project or ""), self._quoted(tree.path)
            steps = ("unlock", "remove") if locked else ("remove",)
            command = " && ".join(f"git -C {main} worktree {step} {path}" for step in steps)
            note = f"to free {format_size(tree.size_bytes)}: {command}"
        return item._replace(vetoes=(active(f"registered; {state}"),), note=note)

    def _quoted(self, path: str) -> str:
        """Reports shorten the home to ~, which a shell does not expand inside quotes."""
        home = f"{self._env.home}/"
        return shlex.quote(home) + shlex.quote(path[len(home) :]) if path.startswith(home) else shlex.quote(path)

    def _in_use(self, path: str) -> bool:
        own = is_within(self._env.directory or "", path)
        return own or bool(self._processes().blind or self._processes().holder_within(path))


def _read_neighbours(roots: Sequence[Root], places: Iterable[str], git: Git) -> Neighbours:
    # A directory that shows no `.git`, such as lost+found, is reported by itself and holds nothing else back.
    checkouts = (path for path in places if os.path.lexists(f"{path}/.git"))
    return Neighbours(git, {*paths_of(roots, REPOSITORY), *checkouts})


def _nested(tree: Target) -> list[str]:
    return [path for path in tree.checkouts if path != tree.path and not path.startswith(f"{tree.path}/.git/")]


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    git = Git(env)
    look = _Look(roots, reader, env, git)
    items = []
    for path, (root, error) in look.places.items():
        if error:
            items.append(unrecognised(HARNESS, Kind.WORKTREE, root, path, unreadable(path, error)))
        elif tree := reader.tree(root, path):
            items.append(look.describe(tree))

    def liveness(_table: ProcessTable) -> Liveness:
        """Reading every neighbour for every item would be quadratic, so they are read with each process table."""
        if all(item.vetoes for item in items):
            return lambda _item: None
        neighbours = _read_neighbours(roots, find_places(roots, Reader()), git)
        return lambda item: None if item.vetoes else neighbours.claim_on(item.path)

    return Findings(items=items, liveness=liveness, recheck=lambda item: _fresh_loss(item.targets[0], git))


def _fresh_loss(tree: Target, git: Git) -> Verdict | None:
    """Ask again about what lies outside a checkout's tree: its remotes, and its entry in its repository."""
    try:
        checkout = open_checkout(tree.path)
    except (OSError, ValueError) as error:
        return cannot_tell(error)
    if checkout is None:
        return doubt("it is not a git checkout")
    if checkout.form is Form.LINKED:
        return active("it is a registered worktree")
    return Inspector(git).loss(checkout, _nested(tree))


SOURCE = Source(
    label="Worktrees",
    kinds=frozenset({Kind.WORKTREE}),
    locate=locate_places,
    discover=_discover,
    per_project=True,
    variables=("CODEX_HOME",),
)
