"""Keeps every item that contains a git checkout with unsaved work, whichever source made the item."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, checkouts_around, files_below, open_checkout
from reclaimd.host.reader import Reader
from reclaimd.kinds import KINDS, Loss
from reclaimd.model import Classification, Item, Target, Verdict
from reclaimd.sources import OWN_PILES
from reclaimd.sources.checkouts.contents import read_contents
from reclaimd.sources.checkouts.neighbours import Neighbours
from reclaimd.sources.checkouts.work import Inspector, active, cannot_tell, dirty

_MARKS = (".orphaned_at", ".in_use", ".codex-marketplace-install.json")


def checkouts_in_stores(items: Iterable[Item]) -> list[str]:
    """List the checkouts inside the items of harnesses' stores. Those of report-only items are the harness's own."""
    return [
        path
        for item in items
        for target in item.targets
        for path in target.checkouts
        if not KINDS[item.kind].nests
        and (item.owner or all(veto.classification is not Classification.PROTECTED for veto in item.vetoes))
    ]


class CheckoutGuard:
    """Checks the checkouts in items' trees, against their remotes and against all other known repositories."""

    def __init__(self, items: Sequence[Item], projects: Sequence[str], reader: Reader, env: Environment) -> None:
        self._items, self._projects, self._reader, self._git = items, projects, reader, Git(env)
        self._remarks: dict[str, list[str]] = {}  # By checkout: what a rebuild of its output would not bring back.

    def veto(self, item: Item) -> Verdict | None:
        """Return a veto unless each checkout in the item is unregistered, clean, pushed and needed by no other."""
        for target in item.targets:
            for path in target.checkouts:
                if path == target.path and KINDS[item.kind].nests:  # Its source has checked its work.
                    veto = self._neighbours.dependence(path)
                elif veto := self._loss(item, target, path) or self._neighbours.claim_on(path):
                    veto = veto._replace(reason=f"the git checkout {path} stays: {veto.reason}")
                if veto:
                    return veto
        return None

    def noted(self, item: Item) -> Item:
        """Add the remarks on the build output in an item's checkouts. Call `veto` first."""
        remarks = (each for target in item.targets for path in target.checkouts for each in self._remarks.get(path, ()))
        note = "; ".join(filter(None, (item.details.note, *remarks)))
        return item._replace(details=item.details._replace(note=note or None))

    def _loss(self, item: Item, target: Target, path: str) -> Verdict | None:
        # A harness gets plugins and marketplaces by cloning them, and leaves marks of its own there.
        is_download = path == target.path and item.loss is Loss.REBUILDABLE and item.harness != OWN_PILES
        try:
            checkout = open_checkout(path)
            if is_download and checkout and checkout.form is Form.CLONE and _is_unfinished(checkout.repository.git_dir):
                return None
        except (OSError, ValueError) as error:
            return cannot_tell(error)
        if checkout is None:
            return dirty("it is a bare repository, and may be the only remote of a clone")
        if checkout.form is Form.LINKED:
            return active("it is a registered worktree")
        contents = read_contents(target.root, path, self._reader)
        self._remarks[path] = [each.remark for each in contents.outputs.values()] if contents else []
        # A remote anywhere in this store may be deleted by the same plan.
        return contents and Inspector(self._git, _MARKS if is_download else ()).loss(
            checkout, contents, doomed=target.root
        )

    @cached_property
    def _neighbours(self) -> Neighbours:
        own = (item.path for item in self._items if KINDS[item.kind].nests and item.path in item.targets[-1].checkouts)
        # The agents' checkouts have been checked against each other, so they matter only to those in stores.
        in_stores = checkouts_in_stores(self._items)
        return Neighbours(self._git, {*checkouts_around(self._projects), *in_stores, *(own if in_stores else ())})


def _is_unfinished(git_dir: str) -> bool:
    """Say whether a clone was cut short before it had an index or a branch, so that nobody can have worked in it."""
    return not any(any(files_below(f"{git_dir}/{name}")) for name in ("index", "logs", "refs/heads", "reftable"))
