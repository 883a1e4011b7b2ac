"""The handlers of a session's rows, and of a database's free pages."""

from collections.abc import Container

from reclaimd.model import Classification, Target, Verdict
from reclaimd.reclaim.restoring.row_restore import RowRestorer
from reclaimd.reclaim.results import Fate, Result
from reclaimd.reclaim.targets.compaction import compact
from reclaimd.reclaim.targets.files import Tally
from reclaimd.reclaim.targets.handler import Evidence, Handler, Kept, Packer, Remains, Tools, Watched
from reclaimd.reclaim.targets.row_export import export_rows


class RowsHandler(Handler):
    watched = Watched.IN_STRICT_PLANS
    restorer = RowRestorer

    def verify(self, target: Target, tools: Tools) -> set[int]:
        if target.rows is None:  # The second look found none.
            raise FileNotFoundError
        tools.databases.verify(target, tools.mounts)
        return set()

    def remove(self, target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
        result.free_inside[target.path] = tools.databases.remove(target, tools.mounts)
        tally.entries += 1
        return True

    def pack(self, target: Target, packer: Packer, mounts: Container[str]) -> None:
        for table, content in export_rows(target, mounts):
            packer.add_rows(table, content)

    def finish(self, target: Target, tools: Tools, result: Result) -> None:
        if target.path in result.free_inside and target.path not in tools.compactions:
            _compact(target, tools, asked=False)

    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        fate = evidence.discovered(target)
        if fate is None:
            return Remains()
        # A fresh look finds rows only through a store that it can see.
        if evidence.ended or (fate is Fate.REMOVED and not evidence.unseen):
            return Remains(gone=True, free_inside_bytes=target.size_bytes)
        return Remains(unknown=evidence.unseen or "its store could not be read")


class FreePagesHandler(Handler):
    goes_last = True
    done = "compacted; nothing was lost"

    def verify(self, target: Target, tools: Tools) -> set[int]:
        return set()  # Compacting keeps whatever the database holds by then.

    def remove(self, target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
        _compact(target, tools, asked=True)
        compaction = tools.compactions[target.path]
        if compaction.blocked:
            raise Kept(Verdict(Classification.PROTECTED, compaction.blocked))
        result.compacted_bytes = compaction.freed_bytes
        tally.entries += 1
        return True

    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        return Remains()


def _compact(target: Target, tools: Tools, *, asked: bool) -> None:
    tools.databases.close()  # Our own connection would keep the compaction out.
    table = tools.snapshot.fresh_processes()
    tools.compactions[target.path] = compact(target, table, tools.mounts, asked=asked)
