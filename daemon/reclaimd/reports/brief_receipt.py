"""The JSON of `approve --brief`. It is apart from a scan's, so that a scan does not import the code that deletes."""

from collections.abc import Sequence
from heapq import nlargest

from reclaimd.model import Judged
from reclaimd.plans.documents import Document, item_documents
from reclaimd.reclaim.results import Outcome
from reclaimd.reports.brief import ITEMS, fitted, only
from reclaimd.scan.lines import lines_of
from reclaimd.state.context import Context


def brief_receipt(context: Context, receipt: Document, left_out: Sequence[Judged]) -> Document:
    """Sum up a receipt. `left_out` are the items that were chosen, but kept before the plan reached the inbox."""
    stayed = [item for item in receipt["items"] if item["outcome"] != Outcome.DELETED]
    kept = item_documents(context, lines_of(left_out), context.env.now())
    stayed += [item | {"outcome": Outcome.SKIPPED, "remedy": None} for item in kept]
    not_done = [
        only(item, "id", "harness", "kind", "title", "bytes", "outcome", "remedy") | {"reason": _reason(item)}
        for item in nlargest(ITEMS, stayed, key=lambda item: item["bytes"])
    ]
    rest = {key: value for key, value in receipt.items() if key != "items"}
    return fitted(rest | {"not_done": not_done, "not_done_total": len(stayed)})


def _reason(item: Document) -> str:
    if item["outcome"] == Outcome.NOT_ATTEMPTED:
        return "the work stopped before its turn"
    return str(item["failed"][0]["error"] if item.get("failed") else item["reason"])
