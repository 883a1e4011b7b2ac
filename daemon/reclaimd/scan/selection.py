"""The filters of a scan or an approval."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from reclaimd.kinds import KINDS, LOSS_RANKS, Kind, Loss
from reclaimd.model import Item, is_within
from reclaimd.sources import LEFTOVERS, NAMES, source_named


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """The filters of a scan. An empty selection selects everything."""

    harnesses: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    project: str | None = None
    max_loss: Loss | None = None
    # With `--idle-projects`, the only option that widens a scan: how long a main checkout must have been idle.
    idle_project_seconds: int | None = None

    @property
    def is_everything(self) -> bool:
        return self == Selection()

    @property
    def takes_whole_stores(self) -> bool:
        return not (self.kinds or self.project or self.max_loss)

    def options(self, spell_project: Callable[[str], str] = shlex.quote) -> list[str]:
        """Write the filters as they are typed in a shell."""
        words = [*(f"--harness {name}" for name in self.harnesses), *(f"--kind {kind}" for kind in self.kinds)]
        words += [f"--project {spell_project(self.project)}"] if self.project else []
        words += ["--idle-projects"] if self.idle_project_seconds is not None else []
        return words + ([f"--max-loss {self.max_loss}"] if self.max_loss else [])

    def allows(self, loss: Loss) -> bool:
        return self.max_loss is None or LOSS_RANKS[loss] <= LOSS_RANKS[self.max_loss]


def wanted_sources(selection: Selection) -> list[str]:
    def is_wanted(name: str) -> bool:
        if selection.harnesses and name not in (*selection.harnesses, LEFTOVERS):
            return False
        source = source_named(name)
        if not any(selection.allows(KINDS[kind].loss) for kind in source.kinds):
            return False
        if selection.kinds:
            return not source.kinds.isdisjoint(selection.kinds)
        return bool(selection.harnesses) or not source.on_request

    return list(filter(is_wanted, NAMES))


def selects(selection: Selection, item: Item) -> bool:
    return (
        (not selection.harnesses or item.harness in selection.harnesses or item.left_by in selection.harnesses)
        and (not selection.kinds or item.kind in selection.kinds)
        and (selection.max_loss is None or selection.allows(item.loss))
        and (selection.project is None or _is_in_project(item, selection.project))
    )


def _is_in_project(item: Item, project: str) -> bool:
    """Say whether an item is in a project. What is in a worktree matches both its repository and the worktree."""
    places = (item.project, item.main_project, item.path if KINDS[item.kind].nests else None)
    return any(place and is_within(place, project) for place in places)
