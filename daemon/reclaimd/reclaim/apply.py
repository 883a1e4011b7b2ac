"""Carries out an approved plan, item by item, dependants first."""

from collections.abc import Callable, Mapping, Sequence

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.kinds import SHRINKS
from reclaimd.model import Item
from reclaimd.ordering import dependants_first
from reclaimd.plans.documents import Document
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.policy import lineage
from reclaimd.reclaim.archiving.archiver import Archiver
from reclaimd.reclaim.gain import Gain
from reclaimd.reclaim.receipt import build_receipt
from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.removal import remove_item
from reclaimd.reclaim.results import Fate, Outcome, Result, is_superseded
from reclaimd.reclaim.targets.actions import Tools, compact_database
from reclaimd.reclaim.targets.compaction import Compaction
from reclaimd.reclaim.targets.files import is_present
from reclaimd.reclaim.targets.rows import Databases
from reclaimd.reclaim.usage.keeping import keeping_usage
from reclaimd.shapes import Shape
from reclaimd.state.context import Context


def apply_plan(context: Context, manifest: Manifest, choice: Choice, should_stop: Callable[[], bool]) -> Document:
    """Remove the chosen items, and return the receipt. The intent must already be on disk."""
    results = {item.id: Result(item) for item in chosen_items(manifest, choice)}
    compactions: dict[str, Compaction] = {}
    archiver = Archiver(context, manifest, results.values()) if choice.archive else None
    gain = Gain((result.item for result in results.values()), context.env.data_home)

    def carry_out() -> str | None:
        """Do the work in a function of its own, so that the discovery's memory is free again for the receipt."""
        recheck = Recheck(context, manifest, choice)
        items = _in_removal_order([recheck.items.get(key, result.item) for key, result in results.items()])
        with Databases(items) as databases:
            tools = Tools(recheck, databases, compactions, manifest.strict)
            return _remove_items(context, {item.id: results[item.id] for item in items}, archiver, tools, should_stop)

    try:
        stopped = carry_out()
    except (OSError, ReclaimdError) as error:
        stopped = f"The checks could not go on: {cause_of(error)}"
    if archiver:
        archiver.drop_needless()
    return build_receipt(context, manifest, list(results.values()), compactions, stopped, gain.measure())


def _remove_items(
    context: Context,
    results: Mapping[str, Result],
    archiver: Archiver | None,
    tools: Tools,
    should_stop: Callable[[], bool],
) -> str | None:
    """Give each item its turn, then compact the databases that lost rows. Return why it stopped early, if it did."""
    recheck = tools.recheck
    for result in results.values():
        if is_superseded(result.item, results):
            result.supersede()
            continue
        if should_stop():
            return "reclaimd was asked to stop, and did so between two items."
        result.verdict = recheck.verdict(result.item)
        with keeping_usage(context, result, recheck):
            if not result.verdict.is_candidate:
                result.skip(result.verdict)
                missing = (each.path for each in result.item.targets if not is_present(each, recheck.mounts))
                result.fates |= dict.fromkeys(missing, Fate.MISSING)
            elif archiver is None or archiver.secure(result, tools):
                remove_item(result, tools)
        if result.outcome is Outcome.DELETED:
            recheck.mark_removed(result.item)
        elif tools.strict:
            return "This plan is strict, so it stopped at the first change or failure."
    for result in results.values():
        for target in result.item.targets:
            if target.path in result.free_inside and target.path not in tools.compactions:
                compact_database(target, tools, asked=False)
    return None


def _in_removal_order(items: Sequence[Item]) -> list[Item]:
    """Put each item after all that it owns or that needs it, then the shrinks, and compaction after everything.

    A family stays together and orphans come late, so that few trees are verified long before they go.
    """
    by_id = {item.id: item for item in items}
    heads: dict[str, Item] = {}
    for item in items:
        if chain := lineage(item, by_id, known=heads):
            heads |= dict.fromkeys((each.id for each in chain), heads.get(chain[-1].owner or "", chain[-1]))
    ranks = {item.id: (item.orphan, position) for position, item in enumerate(items)}
    by_family = sorted(items, key=lambda item: ranks[heads[item.id].id])
    outliving = {item.id: (*item.requirements, item.owner) for item in by_family}
    ordered = [by_id[key] for key in dependants_first(outliving)]
    return sorted(ordered, key=lambda item: (item.targets[-1].shape is Shape.FREE_PAGES, item.kind in SHRINKS))
