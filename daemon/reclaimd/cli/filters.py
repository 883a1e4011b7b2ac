"""The options that narrow a scan or an approval."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from reclaimd.errors import UsageError
from reclaimd.host.gitfiles import may_exist
from reclaimd.kinds import Kind, Loss
from reclaimd.model import Item
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.scan.selection import Selection, selects
from reclaimd.sources import NAMES
from reclaimd.state.context import Context
from reclaimd.text import plain

Harnesses = Annotated[
    list[str] | None,
    typer.Option(
        "--harness", metavar="NAME", help="Only this harness. Repeatable.", autocompletion=lambda: list(NAMES)
    ),
]
Kinds = Annotated[
    list[Kind] | None, typer.Option("--kind", metavar="KIND", help=f"Only this kind: {', '.join(Kind)}. Repeatable.")
]
MaxLoss = Annotated[
    Loss | None,
    typer.Option("--max-loss", metavar="LOSS", help=f"Only items that lose at most this: {' < '.join(Loss)}."),
]
Project = Annotated[str | None, typer.Option("--project", metavar="PATH", help="Only this project and those below it.")]


def selection_of(
    context: Context,
    harnesses: Sequence[str] | None,
    kinds: Sequence[Kind] | None,
    project: str | None,
    max_loss: Loss | None,
) -> Selection:
    """Check the filters, and return what they select."""

    for name in harnesses or ():
        if name not in NAMES:
            raise UsageError(f"--harness: {name!r} is unknown.", remedy=f"Choose from {', '.join(NAMES)}.")
    return Selection(
        harnesses=tuple(harnesses or ()),
        kinds=tuple(kinds or ()),
        project=None if project is None else context.env.resolve(project),
        max_loss=max_loss,
    )


def check_project(context: Context, project: str | None, found: Iterable[Item]) -> None:
    """Refuse a `--project` that does not exist and has no items. `found` are the items that are known already."""

    def has_any(items: Iterable[Item]) -> bool:
        return any(selects(Selection(project=project), item) for item in items)

    if project is None or may_exist(project) or has_any(found):
        return
    # Another filter may have left out the stores that name it.
    if not has_any(scan_unrecorded(context, NAMES).discovery.items):
        raise UsageError(
            f"--project: {plain(project)} does not exist, and no item belongs to it. Nothing was changed.",
            remedy="Check its spelling. `reclaimd list` shows each item's project.",
        )
