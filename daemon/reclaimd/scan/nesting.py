"""Settles items that lie inside other items, such as a checkout in a scratchpad, so that each byte has one owner."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from reclaimd.host.gitfiles import ancestors
from reclaimd.host.processes import ProcessTable
from reclaimd.kinds import KINDS
from reclaimd.model import Classification, Item, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.base import Findings, Liveness

# Given a checkout that could be deleted and its build output, says whether to offer only the build output for now.
GoesAlone = Callable[[Item, Item], bool]
_WAITS = Verdict(Classification.PROTECTED, "its build output is offered first")


def settle_nesting(findings: Mapping[str, Findings], goes_alone: GoesAlone) -> Mapping[str, Findings]:
    """Merge each inner item into its outer one, if that could be deleted. The outer item then has the vetoes of both.

    If the outer item is kept anyway, the inner item's bytes are subtracted from it instead. So a dirty clone's Cargo
    target can still be offered.
    """
    everything = [item for each in findings.values() for item in each.items]
    movable = list(filter(_is_movable, everything))
    if not movable:
        return findings
    stores = (item for item in everything if not _is_movable(item))
    hosts = {target.path: item for item in stores for target in item.targets if target.shape is Shape.TREE}
    changed: dict[str, Item | None] = {}
    outputs: defaultdict[str, list[Item]] = defaultdict(list)  # By checkout.
    for item in movable:
        if KINDS[item.kind].used_by_project:
            for checkout in ancestors(item.targets[0].root):
                outputs[checkout].append(item)
    for inner in sorted(movable, key=_outermost_first):
        if place := next((each for each in ancestors(inner.path) if each in hosts), None):
            outer = changed.get(hosts[place].id) or hosts[place]
            if (
                not outer.vetoes
                and KINDS[outer.kind].nests
                and (veto := _why_it_waits(outer, outputs[place], goes_alone))
            ):
                outer = outer._replace(vetoes=(veto,))
            if not outer.vetoes or place == inner.path:
                changed[outer.id], changed[inner.id] = _merged(outer, inner), None
                continue
            changed[outer.id] = _without_bytes(outer, place, inner.size_bytes)
            changed[inner.id] = inner._replace(owner=outer.id)
        hosts |= {target.path: inner for target in inner.targets if target.shape is Shape.TREE}
    if not changed:
        return findings
    return {
        name: replace(
            each,
            items=[kept for item in each.items if (kept := changed.get(item.id, item))],
            liveness=partial(_liveness, findings, name),
        )
        for name, each in findings.items()
    }


def _why_it_waits(checkout: Item, outputs: Sequence[Item], goes_alone: GoesAlone) -> Verdict | None:
    """Return why a checkout that could be deleted is kept for the sake of its build output."""
    if kept := next((each for each in outputs if each.vetoes), None):
        return _on_behalf(kept, kept.vetoes[0])
    return _WAITS if any(goes_alone(checkout, each) for each in outputs) else None


def _outermost_first(item: Item) -> tuple[int, bool]:
    """Build output comes before a pile at the same path, since it may have further trees."""
    return min(len(target.path) for target in item.targets), not KINDS[item.kind].nests


def _is_movable(item: Item) -> bool:
    """Say whether the item lies wherever its project does, rather than in a harness's store."""
    return item.in_project or KINDS[item.kind].nests


def _merged(outer: Item, inner: Item) -> Item:
    return outer._replace(
        inner=(*outer.inner, inner),
        last_activity=max(outer.last_activity, inner.last_activity),
        vetoes=(*outer.vetoes, *(_on_behalf(inner, veto) for veto in inner.vetoes)),
        locks=tuple({lock.path: lock for lock in (*outer.locks, *inner.locks)}.values()),
    )


def _without_bytes(outer: Item, tree: str, size_bytes: int) -> Item:
    targets = (
        target._replace(size_bytes=max(0, target.size_bytes - size_bytes)) if target.path == tree else target
        for target in outer.targets
    )
    return outer._replace(targets=tuple(targets))


def _on_behalf(inner: Item, veto: Verdict) -> Verdict:
    return veto._replace(reason=f"{inner.path} stays: {veto.reason}")


def _liveness(findings: Mapping[str, Findings], name: str, table: ProcessTable) -> Liveness:
    of_source = {name: findings[name].liveness(table)}

    def veto_of(item: Item) -> Verdict | None:
        if veto := of_source[name](item):
            return veto
        for inner in item.inner:
            if inner.harness not in of_source:
                of_source[inner.harness] = findings[inner.harness].liveness(table)
            if veto := of_source[inner.harness](inner):
                return _on_behalf(inner, veto)
        return None

    return veto_of
