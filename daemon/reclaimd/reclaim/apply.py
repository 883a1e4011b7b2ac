"""Carries out an approved plan, item by item, dependants first."""

from collections.abc import Callable, Sequence

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Shape, Verdict
from reclaimd.ordering import dependants_first
from reclaimd.plans.documents import Document
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.reclaim.archiving import Archiver
from reclaimd.reclaim.locks import Locks
from reclaimd.reclaim.receipt import build_receipt
from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.removal import remove_item
from reclaimd.reclaim.results import Fate, Outcome, Result
from reclaimd.reclaim.targets import files
from reclaimd.reclaim.targets.compaction import Compaction, compact
from reclaimd.reclaim.targets.rows import Databases
from reclaimd.state.context import Context


def apply_plan(context: Context, manifest: Manifest, choice: Choice, should_stop: Callable[[], bool]) -> Document:
    """Returns the receipt. The intent must already be on disk."""
    results = {item.id: Result(item) for item in chosen_items(manifest, choice)}
    compactions: dict[str, Compaction] = {}
    archiver = Archiver(context, manifest, results.values()) if choice.archive else None
    try:
        recheck = Recheck(context, manifest, choice)
        stopped = _remove_items(results, recheck, archiver, compactions, should_stop, strict=manifest.strict)
        if not stopped:
            _compact_after_rows(list(results.values()), recheck, compactions)
    except (OSError, ReclaimdError) as error:
        stopped = f"The checks could not go on: {cause_of(error)}"
    if archiver:
        archiver.drop_needless()
    return build_receipt(context, manifest, list(results.values()), compactions, stopped)


def _remove_items(
    results: dict[str, Result],
    recheck: Recheck,
    archiver: Archiver | None,
    compactions: dict[str, Compaction],
    should_stop: Callable[[], bool],
    *,
    strict: bool,
) -> str | None:
    """Returns why it stopped early, if it did."""
    items = _in_removal_order([recheck.items.get(key, result.item) for key, result in results.items()])
    locks = Locks()
    with Databases(items) as databases:
        for item in items:
            if should_stop():
                return "reclaimd was asked to stop, and did so between two items."
            result = results[item.id]
            result.verdict = recheck.verdict(result.item)
            if not result.verdict.is_candidate:
                _skip(result, recheck)
            elif item.kind is Kind.DATABASE:
                databases.close()
                compactions[item.path] = _compact_item(result, recheck)
            elif archiver is None or archiver.secure(result, recheck):
                remove_item(result, item, databases, locks, recheck.mounts, strict=strict)
            if result.outcome is Outcome.DELETED:
                recheck.gone.add(item.id)
            elif strict:
                return "This plan is strict, so it stopped at the first change or failure."
    return None


def _in_removal_order(items: Sequence[Item]) -> list[Item]:
    """Each item after all that it owns or that needs it, and compaction after everything."""
    by_id = {item.id: item for item in items}
    ordered = [by_id[key] for key in dependants_first({item.id: (*item.needs, item.owner) for item in items})]
    return sorted(ordered, key=lambda item: item.kind is Kind.DATABASE)


def _skip(result: Result, recheck: Recheck) -> None:
    result.skip(result.verdict)
    for target in result.item.targets:
        if not files.is_present(target, recheck.mounts):
            result.fates[target.path] = Fate.MISSING


def _compact_item(result: Result, recheck: Recheck) -> Compaction:
    recheck.refresh()
    compaction = compact(result.item.targets[-1], recheck.in_use.table, recheck.mounts, asked=True)
    if compaction.blocked:
        result.skip(Verdict(Classification.PROTECTED, compaction.blocked))
    else:
        result.succeed("compacted; nothing was lost")
    return compaction


def _compact_after_rows(results: Sequence[Result], recheck: Recheck, compactions: dict[str, Compaction]) -> None:
    for result in results:
        for target in result.item.targets:
            if target.shape is Shape.ROWS and target.path in result.free_inside and target.path not in compactions:
                recheck.refresh()
                compactions[target.path] = compact(target, recheck.in_use.table, recheck.mounts, asked=False)
