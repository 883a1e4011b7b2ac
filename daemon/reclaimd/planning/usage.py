"""Which items are in use, by one snapshot of the processes."""

from collections.abc import Iterable, Mapping

from reclaimd.host.processes import Process, ProcessTable
from reclaimd.model import CONVERSATIONS, Item, Kind, Shape, Target, Verdict
from reclaimd.sources.base import Findings, Liveness, doubt, running, unreadable


class Usage:
    def __init__(self, findings: Mapping[str, Findings], table: ProcessTable) -> None:
        self.table = table
        self._findings = findings
        self._liveness: dict[str, Liveness] = {}

    def vetoes(self, items: Iterable[Item]) -> dict[str, Verdict]:
        """By item id, for each item that is running or cannot be shown to be idle."""
        return {item.id: veto for item in items if (veto := self._veto(item))}

    def _veto(self, item: Item) -> Verdict | None:
        if self.table.blind:
            return doubt(f"cannot tell what is running: {self.table.blind}")
        try:
            if item.harness not in self._liveness:
                self._liveness[item.harness] = self._findings[item.harness].liveness(self.table)
            if veto := self._liveness[item.harness](item):
                return veto
        except (OSError, ValueError) as error:
            return unreadable("cannot tell whether it is running", error)
        for target in item.targets:
            if process := self._holder(item, target):
                remedy = "; stop it to compact" if target.shape is Shape.FREE_PAGES else ""
                return running(f"{process} has it open{remedy}")
        return None

    def _holder(self, item: Item, target: Target) -> Process | None:
        if target.shape is Shape.ROWS:
            return None  # Holding the database says nothing about one session in it.
        if target.shape is Shape.EMPTY_DIRECTORY:
            return self.table.holder(target.path)
        may_be_mapped = item.kind not in CONVERSATIONS and item.kind is not Kind.LOG
        return self.table.holder_within(target.path) or (
            self.table.mapper_within(target.path) if may_be_mapped else None
        )
