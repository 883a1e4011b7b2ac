"""The JSON shape that scans, plans and receipts share. Its keys are public."""

from collections.abc import Mapping, Sequence
from typing import Any

from reclaimd.kinds import KINDS
from reclaimd.model import Caller, Classification, Item
from reclaimd.plans.manifest import Manifest
from reclaimd.scan.lines import Line
from reclaimd.scan.projects import gone_projects
from reclaimd.shapes import SHAPES
from reclaimd.state.context import Context
from reclaimd.units import DAY

Document = dict[str, Any]

FORMAT = 1
TARGET_KEYS = tuple(dict.fromkeys(traits.json_key for traits in SHAPES.values() if traits.json_key))
_OLD_SECONDS = 30 * DAY


def item_documents(context: Context, lines: Sequence[Line], now: float) -> list[Document]:
    """Turn lines into JSON. This looks up which of their projects no longer exist."""
    documents, gone = [], gone_projects((line.item for line in lines), context.env)
    for _id, item, verdict, _members, size_bytes in lines:
        age = now - item.last_activity
        flags = {
            "old": age > _OLD_SECONDS,
            "today": age < DAY,
            "project-gone": item.project in gone,
            "orphan": item.orphan,
            "archived": item.details.archived,
        }
        documents.append(
            {
                "id": item.id,
                "category": KINDS[item.kind].category,
                "harness": item.harness,
                "kind": item.kind,
                "loss": item.loss,
                "session": item.session,
                "parent": item.parent,
                "project": item.project,
                "title": item.title,
                "classification": verdict.classification,
                "reason": verdict.reason,
                "note": item.details.note,
                "flags": [flag for flag, applies in flags.items() if applies],
                "path": item.group.directory if item.group else item.path,
                **_target_lists(item),
                "age_seconds": max(0, int(age)),
                "bytes": size_bytes,
                **({"working_bytes": item.details.working_bytes} if item.details.working_bytes else {}),
            }
        )
    return documents


def _target_lists(item: Item) -> Document:
    """Name each target under its shape's key: by its path alone, or by an object to which a receipt adds a state."""
    lists: Document = {key: [] for key in TARGET_KEYS}
    for target in item.targets:
        traits = SHAPES[target.shape]
        if traits.json_key:
            rows = {"count": target.entries} if traits.in_database else {}
            lists[traits.json_key].append(target.path if traits.takes_path else {"path": target.path, **rows})
    return lists


def report_document(
    context: Context,
    *,
    mode: str,
    caller: Caller,
    older_than_seconds: int | None,
    plan: Manifest | None,
    items: Sequence[Document],
    errors: int,
    sizes: Mapping[str, int] | None = None,
) -> Document:
    """Wrap items in a report with their summary. `sizes` says what each adds to a total, if not its own bytes."""

    def total(some: Sequence[Document]) -> int:
        return sum(sizes[item["id"]] if sizes else item["bytes"] for item in some)

    candidates = [item for item in items if item["classification"] == Classification.CANDIDATE]
    deleted = sum(item["classification"] == Classification.DELETED for item in items)
    return {
        "format": FORMAT,
        "host": context.env.host,
        "mode": mode,
        "repo": next(iter(caller.repositories), None),
        "older_than_seconds": older_than_seconds,
        "plan": plan and {"id": plan.id, "file": context.state.plan_file(plan.id)},
        "summary": {
            "candidates": len(candidates),
            "skipped": len(items) - len(candidates) - deleted,
            "deleted": deleted,
            "errors": errors,
            "bytes": total(items),
            "candidate_bytes": total(candidates),
        },
        "items": items,
    }
