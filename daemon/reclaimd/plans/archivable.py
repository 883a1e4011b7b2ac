"""What `archive = true` means for each item: packed first, deleted as it is, or skipped."""

from collections.abc import Sequence

from reclaimd.kinds import KINDS
from reclaimd.model import Classification, Item, Judged, Target, Verdict
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items
from reclaimd.policy import needed_by
from reclaimd.shapes import SHAPES
from reclaimd.sources import source_named


def goes_in_archive(item: Item, target: Target) -> bool:
    """Say whether an item's archive includes this target. It includes rows only if their source can put them back."""
    traits = SHAPES[target.shape]
    return traits.archived and (
        not traits.in_database or source_named(item.harness).conversations.placement is not None
    )


def archive_veto(item: Item) -> Verdict | None:
    """Return a veto for an item that cannot be archived, since deleting it could not be undone."""
    if KINDS[item.kind].is_archive:
        return Verdict(Classification.PROTECTED, "it is an archive already")
    rows = (target for target in item.targets if SHAPES[target.shape].in_database and goes_in_archive(item, target))
    if item.orphan and KINDS[item.kind].archived and any(rows):
        return Verdict(Classification.PROTECTED, "its rows could not be restored, since their session is gone")
    if not KINDS[item.kind].archived or all(goes_in_archive(item, target) for target in item.targets):
        return None
    if not item.paths:
        return Verdict(Classification.PROTECTED, "it exists only as database rows, which are not archived")
    if not source_named(item.harness).conversations.rows_only_index:
        return Verdict(Classification.PROTECTED, "part of it exists only as database rows, which are not archived")
    return None


def split_archivable(items: Sequence[Item]) -> tuple[list[Item], list[Judged]]:
    """Split items into those to delete and those to skip: what cannot be archived, and all that it needs."""
    by_id = {item.id: item for item in items}
    skipped = [Judged(item, veto) for item in items if (veto := archive_veto(item))]
    for item, _verdict in skipped:
        del by_id[item.id]
    for item, _verdict in skipped:
        skipped += [Judged(by_id.pop(key), needed_by(item)) for key in item.requirements if key in by_id]
    return list(by_id.values()), skipped


def going_items(manifest: Manifest, choice: Choice) -> list[Item]:
    """Return the chosen items, without those that are skipped because they cannot be archived."""
    items = chosen_items(manifest, choice)
    return split_archivable(items)[0] if choice.archive else items
