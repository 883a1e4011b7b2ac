"""Builds and stores the receipt, which accounts for every approved path.

Scripts read it, so no key may be renamed or removed. A receipt of release 0.1.0 lacks `host` and
`free_space_change_bytes`, and its items lack `loss`, `compressed` and `usage_not_kept`.
"""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from reclaimd.archives.format import archive_directory
from reclaimd.host.aside import SetAside, find_set_aside
from reclaimd.host.reader import Disturbance, Reader
from reclaimd.kinds import KINDS, SHRINKS, Loss
from reclaimd.model import Item, shown_id
from reclaimd.plans.documents import TARGET_KEYS, Document, item_documents, report_document
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.gain import shortfall_notes
from reclaimd.reclaim.results import Fate, Outcome, Result
from reclaimd.reclaim.targets.compaction import UNFINISHED, Compaction
from reclaimd.reclaim.usage.keeping import ccusage_lines
from reclaimd.scan.by_disk import is_elsewhere
from reclaimd.scan.lines import Line, planned_lines
from reclaimd.scan.standing import FREED_MARK
from reclaimd.scan.totals import counted_sizes
from reclaimd.shapes import Shape
from reclaimd.sources import SHARED, source_named
from reclaimd.sources.base import Search
from reclaimd.state.context import Context
from reclaimd.state.files import discard, write_atomically
from reclaimd.state.history import plans
from reclaimd.state.history.store import read_mark, transaction, write_mark
from reclaimd.state.reserve import Step, can_spare, unless_disk_is_full
from reclaimd.text import count

_SMALL_FILE_BYTES = 16 * 1024
_IDS_NAMED = 3


def build_receipt(
    context: Context,
    manifest: Manifest,
    results: Sequence[Result],
    compactions: Mapping[str, Compaction],
    stopped: str | None,
    gained_bytes: int | None = None,
) -> Document:
    by_id, now = {result.item.id: result for result in results}, context.env.now()
    planned = planned_lines(result.item for result in results)
    merged = [_merged(line, [by_id[item.id] for item in line.members]) for line in planned]
    lines = [line._replace(verdict=result.verdict) for line, result in zip(planned, merged, strict=True)]
    items = item_documents(context, lines, now)
    freed: Counter[str] = Counter()
    archive_bytes = sum(each.archive.size_bytes for each in merged if each.archive)
    elsewhere = bool(archive_bytes) and is_elsewhere(archive_directory(context.env), (each.item for each in results))
    for item, result in zip(items, merged, strict=True):
        _add_fates(item, result)
        item["freed_bytes"] -= result.archive.size_bytes if result.archive and not elsewhere else 0
        freed[item["harness"]] += item["freed_bytes"] - result.compacted_bytes
    databases = list(_databases(results, compactions))
    for database in databases:
        freed[database["harness"]] += database["freed_bytes"]
    receipt = report_document(
        context,
        mode="apply",
        caller=manifest.caller,
        older_than_seconds=manifest.requested_age_seconds,
        plan=manifest,
        items=items,
        errors=sum(len(result.errors) + result.verdict.failed_read for result in results),
        sizes=counted_sizes(lines),
    )
    receipt["summary"] |= {
        "freed_bytes": freed.total(),
        "free_space_change_bytes": gained_bytes,
        "freed_bytes_by_harness": dict(freed),
        "archive_bytes": archive_bytes,
        "archives_elsewhere": elsewhere,
        "free_in_databases_bytes": sum(database["free_inside_bytes"] for database in databases),
    }
    complete = all(result.outcome is Outcome.DELETED for result in merged)
    notes = [*filter(None, [stopped]), *_usage_notes(results), *_remarks(results), *_pruning(context, results)]
    done = (each.item for each in results if Fate.REMOVED in each.fates.values())
    notes += ccusage_lines(context, manifest.roots, done)
    notes += shortfall_notes(freed.total(), gained_bytes)
    return receipt | {
        "result": "complete" if complete else "partial",
        "at": now,
        "databases": databases,
        "notes": notes,
    }


def write_receipt(context: Context, manifest: Manifest, receipt: Document) -> bool:
    """Store the receipt. Return False if the disk is too full: the plan then stays unfinished, for `recover`."""
    with context.state.room(Step.RECEIPT), unless_disk_is_full():
        _store(context, manifest, receipt)
        return True
    return False


def write_postponed_files(context: Context) -> None:
    """Write the files of receipts that only the history had room for."""
    with unless_disk_is_full(), context.state.history() as history:
        unfiled = read_mark(history, plans.UNFILED_MARK) or {}
        left = {
            plan: size
            for plan, size in unfiled.items()
            if not (_has_room(context, size) and _write_file(context, plan, _text(plans.find_receipt(history, plan))))
        }
        if left != unfiled:
            write_mark(history, plans.UNFILED_MARK, left)


def _text(receipt: Document) -> str:
    return json.dumps(receipt) + "\n"


def _has_room(context: Context, size_bytes: int) -> bool:
    """Say whether a receipt's file leaves room for the next scan. The history's copy is some 20 times smaller."""
    return size_bytes <= _SMALL_FILE_BYTES or can_spare(context.state.directory, size_bytes)


def _write_file(context: Context, plan: str, text: str) -> bool:
    with unless_disk_is_full():
        write_atomically(context.state.receipt_file(plan), text)
        return True
    return False


def _store(context: Context, manifest: Manifest, receipt: Document) -> None:
    discard(context.state.plan_file(manifest.id))
    # The file first: if a crash comes before the history has it, the next start adopts the file.
    size_bytes = len(text := _text(receipt))
    filed = _has_room(context, size_bytes) and _write_file(context, manifest.id, text)
    del text  # It can be many megabytes, and the history makes its own.
    written = os.stat(context.state.receipt_file(manifest.id)).st_mtime if filed else time.time()
    failed = {failure["path"] for item in receipt["items"] for failure in item["failed"]}
    partial = {item["id"] for item in receipt["items"] if item["outcome"] == Outcome.PARTIAL}
    unfinished = {item["id"] for item in receipt["items"] if item["failed"] or item[Fate.MISSING]}
    set_aside = [each for item in manifest.items if shown_id(item) in unfinished for each in _left_aside(item)]
    # Our own removals moved these directories' times, which must not make what is left look recent.
    trees = [
        (each, item.last_activity)
        for item in manifest.items
        for each in item.targets
        if each.shape is Shape.EMPTY_DIRECTORY and (each.path in failed or (item.group is None and item.id in partial))
    ]
    # Nor must the removal of build output make its checkout look active.
    touched = partial | {item["id"] for item in receipt["items"] if item["outcome"] == Outcome.DELETED}
    stripped = {
        item.targets[0].root: item.last_activity
        for item in manifest.items
        if item.id in touched and KINDS[item.kind].as_old_as_root
    }
    with context.state.history() as history, transaction(history):
        plans.add_receipt(history, manifest.id, receipt["at"], receipt, receipt["summary"]["freed_bytes_by_harness"])
        write_mark(history, FREED_MARK, (read_mark(history, FREED_MARK) or 0) + _freed_from_totals(manifest, receipt))
        if not filed and plans.find_plan(history, manifest.id):
            write_mark(
                history, plans.UNFILED_MARK, (read_mark(history, plans.UNFILED_MARK) or {}) | {manifest.id: size_bytes}
            )
        if set_aside:
            plans.add_set_aside(history, set_aside)
        for checkout, before in stripped.items():
            plans.add_disturbance(history, checkout, Disturbance(until=written, mtime_before=before))
        for tree, before in trees:
            if left := Reader().tree(tree.root, tree.path):
                # Of a tree that cannot be read, we know only that we last touched it before the receipt.
                until = written if left.problem else left.mtime
                plans.add_disturbance(history, tree.path, Disturbance(until=until, mtime_before=before))


def _freed_from_totals(manifest: Manifest, receipt: Document) -> int:
    """Return by how much a receipt lowers what a whole scan found. The budget measures the archives separately."""
    summary, by_harness = receipt["summary"], receipt["summary"]["freed_bytes_by_harness"]
    freed = sum(size for name, size in by_harness.items() if name not in SHARED)
    archived = 0 if summary.get("archives_elsewhere") else summary["archive_bytes"]
    # A whole scan counts neither archives nor the build output of main checkouts.
    uncounted = {
        item.id
        for item in manifest.items
        if KINDS[item.kind].is_archive or (item.in_project and KINDS[item.kind].as_old_as_root)
    }
    return int(freed + archived - sum(item["freed_bytes"] for item in receipt["items"] if item["id"] in uncounted))


def _left_aside(item: Item) -> Iterator[SetAside]:
    """Yield what is left of an item's trees after they were set aside."""
    for tree in item.targets:
        if tree.shape is Shape.TREE and (path := find_set_aside(tree)):
            project, planned = item.main_project or item.project, (tree.mtime, tree.changed_ns, list(tree.linked))
            yield SetAside(path, tree.path, item.id, item.harness, item.kind, project, *planned, item.owner)


def _merged(line: Line, members: Sequence[Result]) -> Result:
    """Merge the results of a group's loose files into one."""
    if line.item.group is None:
        return members[0]
    # Harnesses prune their own logs, so some are often gone already.
    present = [each for each in members if each.fates.get(each.item.path) is not Fate.MISSING] or members
    left = [each for each in present if each.outcome is not Outcome.DELETED]
    speaker = max(left or present, key=lambda each: (bool(each.errors), each.outcome is Outcome.SKIPPED))
    merged = Result(line.item, speaker.verdict, speaker.outcome, remedy=speaker.remedy)
    if 0 < len(left) < len(present):
        merged.outcome = Outcome.PARTIAL
        reason = f"{len(left):,} of {count(len(members), 'file')} not removed: {speaker.verdict.reason}"
        merged.verdict = speaker.verdict._replace(reason=reason)
    for each in members:
        merged.fates |= each.fates
        merged.errors |= each.errors
        merged.freed_bytes += each.freed_bytes
        merged.archive = merged.archive or each.archive
    return merged


def _add_fates(item: Document, result: Result) -> None:
    item["outcome"] = result.outcome
    # A tree that was set aside has left its own path. What failed is the removal of the rest, where that lies now.
    rests = {each.original_path: each.path for each in _left_aside(result.item)} if result.errors else {}
    fates = result.fates | dict.fromkeys(rests, Fate.REMOVED)
    for fate in (Fate.REMOVED, Fate.MISSING, Fate.NOT_ATTEMPTED):
        item[fate] = [path for path in item["paths"] if fates.get(path, Fate.NOT_ATTEMPTED) is fate]
    item["failed"] = [{"path": rests.get(path, path), "error": error} for path, error in result.errors.items()]
    for entry in (entry for key in TARGET_KEYS if key != "paths" for entry in item[key]):
        entry["state"] = result.fates.get(entry["path"], Fate.NOT_ATTEMPTED)
    item["freed_bytes"] = result.freed_bytes + result.compacted_bytes - result.usage_bytes
    item["archive"] = result.archive and result.archive.path
    item["remedy"] = result.remedy
    item["usage_not_kept"] = result.usage_not_kept


def _databases(results: Sequence[Result], compactions: Mapping[str, Compaction]) -> Iterator[Document]:
    inside: Counter[tuple[str, str]] = Counter()
    for result in results:
        for target in result.item.targets:
            if target.path in result.free_inside or target.path in compactions:
                inside[result.item.harness, target.path] += result.free_inside.get(target.path, 0)
    for (harness, path), free in inside.items():
        compaction = compactions.get(path, UNFINISHED)
        yield {
            "harness": harness,
            "path": path,
            "freed_bytes": compaction.freed_bytes,
            "free_inside_bytes": max(0, free - compaction.freed_bytes) if compaction.blocked else 0,
            "not_compacted": compaction.blocked,
        }


def _usage_notes(results: Sequence[Result]) -> Iterator[str]:
    """Say whose token counts were lost, in one note for each cause."""
    lost = defaultdict(list)
    for result in results:
        if result.usage_not_kept:
            lost[result.usage_not_kept].append(result.item.id)
    for cause, ids in lost.items():
        named = ", ".join(ids[:_IDS_NAMED]) + (" and others" if len(ids) > _IDS_NAMED else "")
        yield f"Token counts of {count(len(ids), 'conversation')} were not kept ({named}): {cause}."


def _remarks(results: Sequence[Result]) -> list[str]:
    deleted = defaultdict(list)
    for result in results:
        if result.outcome is Outcome.DELETED and result.item.kind not in SHRINKS:
            deleted[result.item.harness].append(result.item)
    remarks: list[str] = []
    for harness, items in deleted.items():
        with suppress(OSError):  # A remark is not worth losing the receipt for.
            remarks += source_named(harness).conversations.remarks(items)
    return remarks


def _pruning(context: Context, results: Sequence[Result]) -> list[str]:
    """Say which shared caches are worth pruning, if a tree was deleted that may have depended on one."""
    deleted = (each.item for each in results if each.outcome is Outcome.DELETED)
    targets = ((item, target) for item in deleted for target in item.targets if target.shape is Shape.TREE)
    trees = [tree for item, tree in targets if tree.linked or item.loss is Loss.REBUILDABLE]
    notes: list[str] = []
    for name in SHARED if trees else ():
        source, settings = source_named(name), context.settings.harness(name)
        with suppress(OSError):
            if source.after_apply and settings.enabled:
                roots = source.locate(Search(env=context.env, configured=settings.roots))
                notes += source.after_apply(list(roots), trees, context.env)
    return notes
