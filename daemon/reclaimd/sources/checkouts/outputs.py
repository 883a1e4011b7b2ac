"""Makes items of the build output in a checkout, and checks before one is deleted that the checkout is still idle."""

import math
import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence

from reclaimd.host.cache import read_stamp
from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import Checkout, Form, ancestors, open_checkout, registered_worktrees
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.walk import open_directory, walk
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Details, Item, Verdict, folded, item_id
from reclaimd.ordering import group_by
from reclaimd.sources.base import doubt, is_own, running
from reclaimd.sources.checkouts.build_output.measuring import Output, near_top
from reclaimd.sources.checkouts.build_output.table import CARGO_TARGET
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.places import HARNESS
from reclaimd.sources.checkouts.work import cannot_tell, dirty, git_state, last_git_activity

_PATHS_PER_QUESTION = 200
# Before each item, an apply walks its checkout and asks git. For a workspace's hundreds of items that takes quadratic
# time. So once both allowances are used up, items share a look for its life, while git's files stay equal.
_OWN_LOOKS, _OWN_LOOKS_SECONDS, _LOOK_LIFE_SECONDS = 3, 0.25, 1.0


class BuildOutput:
    """The build output of one checkout, for the length of a scan or an apply."""

    def __init__(self, checkout: Checkout, contents: Contents, git: Git, reader: Reader) -> None:
        self._checkout, self._contents, self._git, self._reader = checkout, contents, git, reader
        # A clone's target is an item of the kind `cargo-target`.
        self._outputs = {
            path: output
            for path, output in contents.outputs.items()
            if checkout.form is Form.LINKED or output.row is not CARGO_TARGET
        }
        self._proven = [path for path, output in self._outputs.items() if not output.unproven]
        self._going: set[str] = set()
        self._looks, self._spent, self._stale_at, self._git_state = 0, 0.0, -math.inf, ""
        self._of_git: dict[str, Verdict] = {}

    def items(
        self, of_checkout: Item, ignored: Container[str], claim_on: Callable[[str], Verdict | None]
    ) -> Iterator[Item]:
        """Yield the items, each as old as the whole checkout.

        git need not be asked about the `ignored` paths. `claim_on` says whether another checkout uses a path.
        """
        try:
            if not self._outputs or not _may_be_stripped(self._checkout, self._contents):
                return
        except OSError:
            return  # The checkout's own item says what cannot be read.
        of_git = git_vetoes(
            self._git, self._checkout.repository, [each for each in self._proven if each not in ignored]
        )
        small = []
        for key, outputs in self._groups(ignored).items():
            veto = self._first_veto(outputs, lambda path: of_git.get(path) or claim_on(path))
            if outputs[-1].row.small and not veto:
                small += outputs
            else:
                item = self._item(of_checkout, key, self._name_of(outputs), outputs, veto)
                # Each directory may have been pinned while it was an item of its own.
                yield item._replace(pinned_as=tuple(_id_of(path) for path in item.paths if path != key))
        if small:
            names = ", ".join(sorted({os.path.basename(output.tree.path) for output in small}))
            yield self._item(of_checkout, self._checkout.path, names, small, None)

    def recheck(self, item: Item) -> Verdict | None:
        """Return a veto if the checkout has been used since the apply began, or git now knows the item's files."""
        self._going.update(item.paths)
        try:
            if open_checkout(self._checkout.path) != self._checkout or not _may_be_stripped(
                self._checkout, self._contents
            ):
                return doubt("its checkout is no longer what the plan described")
            state = f"{git_state(self._checkout)} {read_stamp(f'{self._checkout.path}/.gitignore')}"
            is_affordable, started = self._looks < _OWN_LOOKS or self._spent < _OWN_LOOKS_SECONDS, time.monotonic()
            if is_affordable or started > self._stale_at or state != self._git_state:
                self._stale_at = -math.inf  # Only a look that finds the checkout idle is shared.
                if changed := self._changed_since(item.last_activity):
                    return Verdict(Classification.RECENT, f"its worktree has just been active: {changed} changed")
                self._of_git = git_vetoes(self._git, self._checkout.repository, self._proven)
                self._looks, self._git_state = self._looks + 1, state
                self._spent += time.monotonic() - started
                self._stale_at = time.monotonic() + _LOOK_LIFE_SECONDS
        except (OSError, ValueError) as error:
            return cannot_tell(error)
        return next(filter(None, map(self._of_git.get, item.paths)), None)

    def _groups(self, ignored: Container[str]) -> dict[str, list[Output]]:
        """Return each item's directories, ending with the one that has the proof, so a killed apply can be finished.

        An unproven directory is left out if it is empty, contains tracked files or lies in another repository.
        """
        nested = set(self._contents.rest.checkouts) - {self._checkout.path}
        shown = {
            path: output
            for path, output in self._outputs.items()
            if not output.unproven or (output.tree.entries and nested.isdisjoint(ancestors(path)))
        }
        doubtful = [path for path, output in shown.items() if output.unproven and path not in ignored]
        tracked = git_vetoes(self._git, self._checkout.repository, doubtful, ignored=False)
        groups = defaultdict(list)
        for path in sorted(shown.keys() - tracked, key=lambda path: (shown[path].part_of == path, path)):
            groups[shown[path].part_of].append(shown[path])
        return groups

    def _first_veto(self, outputs: Sequence[Output], veto_of: Callable[[str], Verdict | None]) -> Verdict | None:
        for output in reversed(outputs):
            if veto := output.veto or veto_of(output.tree.path):
                place = f"{self._name_of([output])}: " if len(outputs) > 1 else ""
                return veto._replace(reason=place + veto.reason)
        return None

    def _name_of(self, outputs: Sequence[Output]) -> str:
        *others, last = (output.tree.path[len(self._checkout.path) + 1 :] for output in outputs)
        if len(others) > 1:
            return f"{last} and {len(others)} more"
        return " and ".join([last, *others])

    def _item(self, of_checkout: Item, key: str, name: str, outputs: Sequence[Output], veto: Verdict | None) -> Item:
        try:
            locks = outputs[-1].read_locks()
        except OSError as error:
            locks, veto = (), cannot_tell(error)
        rebuild = outputs[-1].rebuild
        notes = dict.fromkeys([rebuild and f"{rebuild} makes it again", *(output.remark for output in outputs)])
        return Item(
            id=_id_of(key),
            harness=HARNESS,
            kind=Kind.BUILD_OUTPUT,
            title=f"{name} in {of_checkout.title}",
            targets=tuple(output.tree for output in outputs),
            last_activity=of_checkout.last_activity,
            project=of_checkout.project,
            details=Details(None if veto else "; ".join(filter(None, notes)) or None),
            vetoes=(veto,) if veto else (),
            locks=locks,
        )

    def _changed_since(self, moment: float) -> str | None:
        """Name something in the checkout that is newer than a moment. Proven output is checked only near its top."""
        top, mounts = self._checkout.path, self._reader.mounts
        outputs = {path for path, each in self._contents.outputs.items() if not each.unproven and not each.edited}
        if self._checkout.form is Form.LINKED and last_git_activity(self._checkout) > moment:
            return "its HEAD"
        # Removing build output moves the time of the directory that held it, in this apply as in earlier ones.
        emptied = {os.path.dirname(path) for path in self._going if not os.path.lexists(path)}
        emptied |= {self._checkout.repository.common_dir} if emptied else set()  # Trees are set aside there.
        ours = self._reader.disturbed.get(top)
        directories = max(moment, ours.until) if ours else moment

        def is_new(path: str, status: os.stat_result) -> bool:
            if stat.S_ISDIR(status.st_mode):
                return self._reader.directory_time(path, status.st_mtime) > directories and path not in emptied
            return status.st_mtime > moment

        with open_directory(top) as fd:
            if is_new(top, os.fstat(fd)):
                return top
            for _fd, directory, entries in walk(fd, top, mounts, skip=outputs | self._contents.left_out):
                for name, status in entries or ():
                    if status.st_mtime > moment and is_new(f"{directory}/{name}", status):
                        return f"{directory}/{name}"
        staying = (path for path in outputs if path not in self._going)
        return next((path for path in staying if any(is_new(path, each) for each in near_top(path, mounts))), None)


def _id_of(path: str) -> str:
    return item_id(HARNESS, Kind.BUILD_OUTPUT, path)


def _may_be_stripped(checkout: Checkout, contents: Contents) -> bool:
    """Say whether a checkout is the user's own linked worktree or main checkout, or a clone that has no worktrees."""
    common_dir = checkout.repository.common_dir
    if not is_own(common_dir, os.getuid()):
        return False
    if checkout.form is Form.CLONE:
        return bool(contents.left_out) or not registered_worktrees(common_dir)
    return checkout.form is Form.LINKED


def git_vetoes(git: Git, repository: Repository, paths: Sequence[str], *, ignored: bool = True) -> dict[str, Verdict]:
    """Return a veto for each path with a file that git tracks or, if all must be `ignored`, does not ignore."""
    asked = ["ls-files", "-z", "-t", "--cached", *(["--others", "--exclude-standard"] if ignored else []), "--"]
    # On macOS, git prints names in one Unicode form, whichever the disk has.
    top, wanted, vetoes = repository.work_tree, group_by(paths, folded), dict[str, Verdict]()
    try:
        for start in range(0, len(paths), _PATHS_PER_QUESTION):
            pathspecs = (f":(literal){path}" for path in paths[start : start + _PATHS_PER_QUESTION])
            for entry in git.ask_of_index(repository, *asked, *pathspecs).split("\0")[:-1]:
                is_tracked, name = entry[0] != "?", entry[2:]
                for path in (each for place in ancestors(folded(f"{top}/{name}")) for each in wanted.get(place, ())):
                    vetoes.setdefault(
                        path, dirty(f"git tracks {name}" if is_tracked else f"git does not ignore {name}")
                    )
    except (OSError, ValueError) as error:
        return dict.fromkeys(paths, cannot_tell(error))
    return vetoes


def build_veto(item: Item, table: ProcessTable) -> Verdict | None:
    """Return a veto while a build has locked one of the item's lock files."""
    return next((running(f"a build holds {lock.path}") for lock in item.locks if table.is_locked(lock.path)), None)
