"""Writes the receipts that a crash or a full disk left unwritten."""

from pkgutil import resolve_name

from reclaimd.state.context import Context
from reclaimd.state.history.plans import owes_receipts


def recover_if_idle(context: Context) -> None:
    """Write any receipt that is owed, unless a plan is being applied. The code for it is imported only then."""
    with context.state.history() as history:
        owed = owes_receipts(history)
    if owed:
        with context.state.lock("apply") as idle:
            if idle:
                resolve_name("reclaimd.reclaim.crashes.recovery:recover")(context)
