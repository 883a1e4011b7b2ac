"""Which items are in use, by one snapshot of the processes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.launchers import command_folders, editable_sources, launcher_links
from reclaimd.host.mounts import read_mounts
from reclaimd.host.open_links import OpenLinks
from reclaimd.host.processes import Process, ProcessTable
from reclaimd.kinds import KINDS
from reclaimd.model import Classification, Item, Note, Target, Verdict
from reclaimd.shapes import SHAPES, Held
from reclaimd.sources.base import Findings, Liveness, doubt, running, unreadable

_UNKNOWN = "cannot tell whether it is running"


def blindness_warnings(blind: str | None, harnesses: Sequence[str]) -> list[Note]:
    """Say once, under the first harness, why a scan that cannot see the processes offers nothing."""
    remedy = "Run `reclaimd scan` in your own terminal, or see `reclaimd doctor`."
    text = f"Nothing is offered, of any harness: {blind}. {remedy}"
    return [Note(name, "processes-hidden", text) for name in harnesses[:1] if blind]


class InUse:
    def __init__(self, findings: Mapping[str, Findings], table: ProcessTable, env: Environment) -> None:
        self.table = table
        self._env = env
        self._links = OpenLinks(table)
        self._findings = findings
        self._liveness: dict[str, Liveness] = {}

    def vetoes(self, items: Iterable[Item]) -> dict[str, Verdict]:
        """Return, by id, a veto for each item that is running or cannot be shown to be idle."""
        return {item.id: veto for item in items if (veto := self.veto(item))}

    def prepare(self, item: Item) -> None:
        """Read the slow parts of the snapshot that `veto` needs for this item. Each is read only once."""
        self._liveness_of(item.harness)
        self._launched.get(item.path)
        self._imported.get(item.path)
        self._links.prepare(item.targets)
        if KINDS[item.kind].may_be_mapped:
            self.table.mapper_within(item.path)

    def veto(self, item: Item) -> Verdict | None:
        if self.table.blind:
            return doubt(f"cannot tell what is running: {self.table.blind}")
        try:
            if veto := self._liveness_of(item.harness)(item):
                return veto
        except (OSError, ValueError) as error:
            return unreadable(_UNKNOWN, error)
        for target in item.targets:
            if process := self._holder(item, target):
                return running(f"{process} has it open{SHAPES[target.shape].held_remedy}")
            if (target.linked or self._links.under_deleted_names) and (found := self._links.holder(target)):
                return running(f"{found[0]} has it open under another name, {found[1]}")
        for path in item.paths:
            if process := self.table.namer_within(path):
                return running(f"{process} names it on its command line or in a variable such as PATH")
            if process := self._imported.get(self.table.spell(path)):
                return running(f"{process} uses an environment in which it is installed as an editable package")
            if link := self._launched.get(self.table.spell(path)):
                return Verdict(
                    Classification.PROTECTED,
                    f"{link[0]} is on your PATH" if link[0] == link[1] else " links to ".join(link),
                )
        return None

    @cached_property
    def _imported(self) -> dict[str, Process]:
        """Map the source of each editable package in a running program's environment, and the folders above it."""
        mounts, named = read_mounts(), self.table.named_within
        folders = sorted(command_folders(named))
        sources = ((source, named[folder]) for folder in folders for source in editable_sources(folder, mounts))
        return {self.table.spell(place): process for source, process in sources for place in ancestors(source)}

    @cached_property
    def _launched(self) -> dict[str, tuple[str, str]]:
        """Map each path that one of the user's commands leads to or into, to that link and its destination."""
        links = launcher_links(self._env, read_mounts())
        return {self.table.spell(place): link for link in links for place in ancestors(link[1])}

    def _liveness_of(self, harness: str) -> Liveness:
        if harness not in self._liveness:
            try:
                self._liveness[harness] = self._findings[harness].liveness(self.table)
            except (OSError, ValueError) as error:
                veto = unreadable(_UNKNOWN, error)
                self._liveness[harness] = lambda _item: veto
        return self._liveness[harness]

    def _holder(self, item: Item, target: Target) -> Process | None:
        held = SHAPES[target.shape].held
        if held is Held.NEVER:
            return None
        if held is Held.AT_PATH:
            return self.table.holder(target.path)
        return self.table.holder_within(target.path) or (
            self.table.mapper_within(target.path) if KINDS[item.kind].may_be_mapped else None
        )
