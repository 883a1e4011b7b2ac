"""Agents make checkouts inside their scratchpads too."""

from collections.abc import Iterable

from reclaimd.host.environment import Environment
from reclaimd.model import Classification, Target, Verdict


def checkout_vetoes(targets: Iterable[Target], env: Environment) -> tuple[Verdict, ...]:
    return tuple(
        Verdict(Classification.DIRTY, f"the git checkout {checkout} may hold work that exists nowhere else")
        for target in targets
        for checkout in target.checkouts
    )
