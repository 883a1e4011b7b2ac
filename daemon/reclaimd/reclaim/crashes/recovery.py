"""Writes the receipt of an interrupted apply from what is on disk. The apply is never resumed."""

import json
from contextlib import suppress

from reclaimd.host.mounts import read_mounts
from reclaimd.plans.approvers import approver_of
from reclaimd.plans.documents import Document
from reclaimd.plans.manifest import Manifest, decode
from reclaimd.plans.plan_file import chosen_items, parse_plan_file
from reclaimd.reclaim.archiving.archiver import adopt_archives
from reclaimd.reclaim.crashes.remains import results_from_disk
from reclaimd.reclaim.receipt import build_receipt, write_postponed_files, write_receipt
from reclaimd.reclaim.targets.compression import drop_unfinished
from reclaimd.reclaim.usage.keeping import adopt_stubs
from reclaimd.shapes import Shape
from reclaimd.state.context import Context
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState

_INTERRUPTED = (
    "reclaimd was interrupted, so this receipt was written afterwards from what is on disk. "
    "Run `reclaimd scan`, which offers what is left."
)


def recover(context: Context) -> list[Document]:
    """Write and return the receipts of interrupted plans. One that finds no room waits for the next call.

    The caller holds the apply lock, so nothing is being applied.
    """
    with context.state.history() as history:
        entries = plans.plans_in(history, PlanState.APPLYING)
        interrupted = [(decode(plans.stored_manifest(history, entry.id)), entry.intent or "") for entry in entries]
    receipts = []
    for manifest, intent in interrupted:
        receipt = _written_receipt(context, manifest) or _receipt_from_disk(context, manifest, intent)
        if write_receipt(context, manifest, receipt):
            receipts.append(receipt)
    write_postponed_files(context)
    return receipts


def _written_receipt(context: Context, manifest: Manifest) -> Document | None:
    with suppress(FileNotFoundError, ValueError), open(context.state.receipt_file(manifest.id), "rb") as file:
        return dict(json.load(file))
    return None


def _receipt_from_disk(context: Context, manifest: Manifest, intent: str) -> Document:
    choice = parse_plan_file(intent.encode())
    items, mounts = chosen_items(manifest, choice), read_mounts()
    for target in (target for item in items for target in item.targets):
        if target.shape is Shape.UNCOMPRESSED:
            drop_unfinished(target, mounts)
    results = results_from_disk(context, manifest, items)
    adopt_stubs(context, results)
    adopt_archives(context, manifest.id, results, asked=choice.archive)
    with context.state.history() as history:
        approver = approver_of(history, manifest.id)
    return build_receipt(context, manifest, results, {}, _INTERRUPTED) | {"approved_by": approver.name}
