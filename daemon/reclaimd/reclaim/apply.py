"""Carries out an approved plan, item by item: dependants first, and what frees space before what needs some."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum, auto

from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.model import Classification, Item, Verdict
from reclaimd.ordering import dependants_first
from reclaimd.plans.documents import Document
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.policy import lineage
from reclaimd.reclaim.archiving.archiver import Archiver
from reclaimd.reclaim.disturbances import noting_disturbances
from reclaimd.reclaim.gain import Gain
from reclaimd.reclaim.receipt import build_receipt
from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.removal import remove_item
from reclaimd.reclaim.results import Fate, Outcome, Result, is_superseded
from reclaimd.reclaim.targets.actions import Tools
from reclaimd.reclaim.targets.compaction import Compaction, Compactor
from reclaimd.reclaim.targets.files import is_present
from reclaimd.reclaim.targets.rows import Databases
from reclaimd.reclaim.usage.keeping import keeping_usage
from reclaimd.shapes import SHAPES, Shape
from reclaimd.state.context import Context

# Items that need less room than this keep the order of the plan.
_LITTLE_BYTES = 10**6


class _Stage(IntEnum):
    """The order of the work, by the room that it needs."""

    FILES = auto()  # They need none.
    SESSIONS = auto()  # They need a little: a journal for their rows, or a stub of their token counts.
    COPIES = auto()  # They are archived or compressed, so both forms exist for a moment.
    COMPACTION = auto()


def apply_plan(context: Context, manifest: Manifest, choice: Choice, should_stop: Callable[[], bool]) -> Document:
    """Remove the chosen items, and return the receipt. The intent must already be on disk."""
    results = {item.id: Result(item) for item in chosen_items(manifest, choice)}
    compactions: dict[str, Compaction] = {}
    archiver = Archiver(context, manifest, results.values(), asked=choice.archive)
    gain = Gain(result.item for result in results.values())

    def carry_out() -> str | None:
        """Do the work in a function of its own, so that the discovery's memory is free again for the receipt."""
        recheck = Recheck(context, manifest, choice)
        found = [recheck.items.get(key, result.item) for key, result in results.items()]
        items = _in_removal_order(found, archive=choice.archive)
        with noting_disturbances(context, items), Databases(items) as databases:
            tools = Tools(recheck, databases, Compactor(items, databases, context.env, compactions), manifest.strict)
            return _remove_items(context, {item.id: results[item.id] for item in items}, archiver, tools, should_stop)

    try:
        stopped = carry_out()
    except (OSError, ReclaimdError) as error:
        stopped = f"The checks could not continue: {cause_of(error)}"
    archiver.drop_needless()
    return build_receipt(context, manifest, list(results.values()), compactions, stopped, gain.measure())


def _remove_items(
    context: Context,
    results: Mapping[str, Result],
    archiver: Archiver,
    tools: Tools,
    should_stop: Callable[[], bool],
) -> str | None:
    """Give each item its turn, then compact the databases that lost rows. Return why it stopped early, if it did.

    An item that lacked room gets another turn, as long as the others have freed some since.
    """
    # A shrink changes its session, which then looks resumed. So it waits for every deletion of or under that session.
    deletions = [each.item for each in results.values() if each.item.kind not in SHRINKS]
    affected = {key for item in deletions for key in (item.id, item.owner)}
    late = {key: each for key, each in results.items() if each.item.kind in SHRINKS and each.item.owner in affected}
    for waiting in ([each for key, each in results.items() if key not in late], list(late.values())):
        while waiting:
            for result in waiting:
                if is_superseded(result.item, results):
                    result.supersede()
                    continue
                if should_stop():
                    return "reclaimd was asked to stop, and did so between two items."
                _give_turn(context, result, archiver, tools)
                if tools.strict and result.outcome is not Outcome.DELETED:
                    return "This plan is strict, so it stopped at the first change or failure."
            waiting = _worth_another_turn(waiting, tools.compactor)
            archiver.forget_failures()
    tools.compactor.compact_all()
    return None


def _give_turn(context: Context, result: Result, archiver: Archiver, tools: Tools) -> None:
    recheck, compactor = tools.recheck, tools.compactor
    item = recheck.items.get(result.item.id, result.item)
    result.reset()
    compactor.make_room(_room_needed(item, archive=archiver.covers(result.item))[1])
    result.verdict = recheck.verdict(result.item)
    if result.verdict.is_candidate and compactor.prepare(item):
        result.verdict = recheck.verdict(result.item)
    if result.verdict.is_candidate and (obstacle := compactor.obstacle_to(item)):
        reason = f"deleting its rows would free nothing: {obstacle.reason}"
        result.verdict, result.lacked_room = Verdict(Classification.PROTECTED, reason), obstacle.lacks_room
    with keeping_usage(context, result, recheck):
        if not result.verdict.is_candidate:
            result.skip(result.verdict)
            missing = (each.path for each in result.item.targets if not is_present(each, recheck.mounts))
            result.fates |= dict.fromkeys(missing, Fate.MISSING)
        elif not archiver.covers(result.item) or archiver.secure(result, tools):
            remove_item(result, tools)
    if result.outcome is Outcome.DELETED:
        recheck.mark_removed(result.item)
    elif result.lacked_room:
        tools.databases.close()  # A transaction that did not fit has left a WAL that fills the disk.


def _worth_another_turn(results: Sequence[Result], compactor: Compactor) -> list[Result]:
    """Return the items that lacked room and those that they kept, if space has come free since. This compacts first."""
    again, kept, has_freed = [], set[str](), False
    for result in results:
        if result.lacked_room or (result.item.id in kept and result.outcome is Outcome.SKIPPED):
            again.append(result)
            kept.update(result.item.requirements)
        elif again and result.outcome is Outcome.DELETED:
            has_freed = True
    return again if again and (compactor.compact_all() or has_freed) else []


def _room_needed(item: Item, *, archive: bool) -> tuple[_Stage, int]:
    """Return an item's stage, and about how much free space it needs before it frees any."""
    last = item.targets[-1]
    if last.shape is Shape.FREE_PAGES:
        return _Stage.COMPACTION, 0
    if last.shape is Shape.UNCOMPRESSED or (archive and KINDS[item.kind].archived):
        return _Stage.COPIES, item.size_bytes
    is_session = item.orphan or KINDS[item.kind].is_conversation or SHAPES[last.shape].in_database
    rows = sum(each.size_bytes for each in item.targets if each.shape is Shape.ROWS)
    return _Stage.SESSIONS if is_session else _Stage.FILES, rows


def _in_removal_order(items: Sequence[Item], *, archive: bool) -> list[Item]:
    """Put each item after all that it owns or that needs it. Otherwise those that need the least room come first.

    A family stays together and orphans come late, so that few trees are verified long before they go.
    """
    by_id = {item.id: item for item in items}
    heads: dict[str, Item] = {}
    for item in items:
        if chain := lineage(item, by_id, known=heads):
            heads |= dict.fromkeys((each.id for each in chain), heads.get(chain[-1].owner or "", chain[-1]))
    ranks = {}
    for position, item in enumerate(items):
        stage, room = _room_needed(item, archive=archive)
        ranks[item.id] = (stage, item.orphan, max(room, _LITTLE_BYTES), position)
    by_family = sorted(items, key=lambda item: ranks[heads[item.id].id])
    outliving = {item.id: (*item.requirements, item.owner) for item in by_family}
    return [by_id[key] for key in dependants_first(outliving)]
