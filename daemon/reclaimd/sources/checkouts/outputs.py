"""Makes items of the build output in a checkout, and checks just before one goes that the checkout is still idle."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence

from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Checkout, Form, ancestors, open_checkout, registered_worktrees
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.walk import open_directory, walk
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Lock, Verdict, item_id
from reclaimd.sources.base import doubt, is_own, running
from reclaimd.sources.checkouts.build_output.cargo_targets import cargo_locks
from reclaimd.sources.checkouts.build_output.table import CARGO_TARGET, SMALL_CACHES
from reclaimd.sources.checkouts.contents import Output
from reclaimd.sources.checkouts.crates import build_veto
from reclaimd.sources.checkouts.places import HARNESS
from reclaimd.sources.checkouts.work import cannot_tell, dirty, last_git_activity

_PATHS_PER_QUESTION = 200


class BuildOutput:
    """The build output of one checkout, for the length of a scan or an apply."""

    def __init__(self, checkout: Checkout, outputs: Sequence[Output], git: Git, reader: Reader) -> None:
        self._checkout, self._git, self._reader = checkout, git, reader
        # A clone's target is an item of the kind `cargo-target`.
        self._outputs = {
            output.tree.path: output
            for output in outputs
            if not output.unproven and (checkout.form is Form.LINKED or output.name != CARGO_TARGET)
        }
        self._going: set[str] = set()

    def items(self, of_checkout: Item, claim_on: Callable[[str], Verdict | None]) -> Iterator[Item]:
        """Yield the items, each as old as the whole checkout. `claim_on` says whether another checkout uses a path."""
        try:
            if not self._outputs or not _may_be_stripped(self._checkout):
                return
        except OSError:
            return  # The checkout's own item says what cannot be read.
        of_git, small = self._git_vetoes(list(self._outputs)), []
        for path, output in self._outputs.items():
            veto = dirty(output.edited) if output.edited else of_git.get(path) or claim_on(path)
            if output.name in SMALL_CACHES and not veto:
                small.append(output)
            else:
                yield self._item(of_checkout, path, path[len(self._checkout.path) + 1 :], [output], veto)
        if small:
            names = ", ".join(sorted({output.name for output in small}))
            yield self._item(of_checkout, self._checkout.path, names, small, None)

    def recheck(self, item: Item) -> Verdict | None:
        """Look at all of the checkout again, apart from what this apply removes."""
        self._going.update(item.paths)
        try:
            if open_checkout(self._checkout.path) != self._checkout or not _may_be_stripped(self._checkout):
                return doubt("its checkout is no longer what the plan described")
            if changed := self._changed_since(item.last_activity):
                return Verdict(Classification.RECENT, f"its worktree has just been active: {changed} changed")
        except (OSError, ValueError) as error:
            return cannot_tell(error)
        return next(iter(self._git_vetoes(item.paths).values()), None)

    def _item(self, of_checkout: Item, key: str, name: str, outputs: Sequence[Output], veto: Verdict | None) -> Item:
        top, locks = self._checkout.path, []
        try:
            if outputs[0].name == CARGO_TARGET:
                locks = [Lock(top, path) for path in cargo_locks(key)]
        except OSError as error:
            veto = cannot_tell(error)
        return Item(
            id=item_id(HARNESS, Kind.BUILD_OUTPUT, key),
            harness=HARNESS,
            kind=Kind.BUILD_OUTPUT,
            title=f"{name} in {of_checkout.title}",
            targets=tuple(output.tree for output in outputs),
            last_activity=of_checkout.last_activity,
            project=of_checkout.project,
            note=None if veto else outputs[0].note,
            vetoes=(veto,) if veto else (),
            locks=tuple(locks),
        )

    def _git_vetoes(self, paths: Sequence[str]) -> dict[str, Verdict]:
        try:
            return dict(_known_to_git(self._git, self._checkout.repository, paths))
        except (OSError, ValueError) as error:
            return dict.fromkeys(paths, cannot_tell(error))

    def _changed_since(self, moment: float) -> str | None:
        top = self._checkout.path
        if self._checkout.form is Form.LINKED and last_git_activity(self._checkout) > moment:
            return "its HEAD"
        # Removing build output moves the time of the directory that held it, in this apply as in earlier ones.
        emptied = {os.path.dirname(path) for path in self._going if not os.path.lexists(path)}
        emptied |= {self._checkout.repository.common_dir} if emptied else set()  # Trees are set aside there.
        ours = self._reader.disturbed.get(top)
        directories = max(moment, ours.until) if ours else moment
        with open_directory(top) as fd:
            if top not in emptied and os.fstat(fd).st_mtime > directories:
                return top
            for _fd, directory, entries in walk(fd, top, self._reader.mounts, skip=self._going):
                for name, status in entries or ():
                    if status.st_mtime > moment:
                        path = f"{directory}/{name}"
                        if not stat.S_ISDIR(status.st_mode) or (status.st_mtime > directories and path not in emptied):
                            return path
        return None


def _may_be_stripped(checkout: Checkout) -> bool:
    """Whether it is the user's own linked worktree, or a clone that is not the main checkout of other worktrees."""
    common_dir = checkout.repository.common_dir
    if not is_own(common_dir, os.getuid()):
        return False
    return checkout.form is Form.LINKED or (checkout.form is Form.CLONE and not registered_worktrees(common_dir))


def _known_to_git(git: Git, repository: Repository, paths: Sequence[str]) -> Iterator[tuple[str, Verdict]]:
    """Yield each path that holds a file which git tracks, or does not ignore."""
    top, asked = repository.work_tree, ("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard", "--")
    pending = set(paths)
    for start in range(0, len(paths), _PATHS_PER_QUESTION):
        pathspecs = (f":(literal){path}" for path in paths[start : start + _PATHS_PER_QUESTION])
        for entry in git.ask_of_index(repository, *asked, *pathspecs).split("\0")[:-1]:
            is_tracked, name = entry[0] != "?", entry[2:]
            path = next((each for each in ancestors(f"{top}/{name}") if each in pending), None)
            if path:
                pending.remove(path)
                yield path, dirty(f"git tracks {name}" if is_tracked else f"git does not ignore {name}")


def use_of_checkout(item: Item, table: ProcessTable) -> Verdict | None:
    """Return a veto if a process uses anything in the checkout of some build output."""
    checkout = item.targets[0].root
    if process := table.user_of(checkout):
        return running(f"{process} is using its worktree")
    return build_veto(item, table)
