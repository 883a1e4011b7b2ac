"""Checks the git checkouts that agents make inside a session's files, such as its scratchpad."""

from collections.abc import Iterable

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, open_checkout
from reclaimd.model import Target, Verdict
from reclaimd.sources.worktrees.work import Inspector, active, cannot_tell, dirty


def checkout_vetoes(targets: Iterable[Target], env: Environment) -> tuple[Verdict, ...]:
    """Return a veto for each checkout in the targets, unless it is unregistered, clean and pushed."""
    found = [(target, path) for target in targets for path in target.checkouts]
    if not found:
        return ()

    inspector = Inspector(Git(env))

    def veto_of(target: Target, path: str) -> Verdict | None:
        try:
            checkout = open_checkout(path)
        except (OSError, ValueError) as error:
            return cannot_tell(error)
        if checkout is None:
            return dirty("it is a bare repository, and may be another's only remote")
        if checkout.form is Form.LINKED:
            return active("it is a registered worktree")
        # A remote anywhere in this store may go in the same plan.
        return inspector.loss(checkout, doomed=target.root)

    vetoes = ((path, veto_of(target, path)) for target, path in found)
    return tuple(veto._replace(reason=f"the git checkout {path} stays: {veto.reason}") for path, veto in vetoes if veto)
