"""The second look: the scan's own sources and rules, once for the plan and again just before each item."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from reclaimd import policy
from reclaimd.host.database import Patience
from reclaimd.host.mounts import read_mounts
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import KINDS, LOSS_RANKS, SHRINKS
from reclaimd.model import FLOOR_SECONDS, Classification, Item, Target, Verdict
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items, struck_items
from reclaimd.reclaim.harness_keeps import HarnessKeeps
from reclaimd.reclaim.planned_trees import PlannedTrees, trees_to_assume
from reclaimd.reclaim.targets.table import HANDLERS, is_present
from reclaimd.scan.discovery import Discovery, rediscover
from reclaimd.scan.liveness import InUse
from reclaimd.shapes import SHAPES
from reclaimd.state.context import Context
from reclaimd.state.history.plans import disturbances, set_aside
from reclaimd.state.pins import load_pins

# Processes, mounts and pins are read again before every item while that costs little. In a plan of thousands it would
# cost more than the removals, so there a snapshot serves several items, but never for longer than this. The time
# spent reading it does not count, or a slow one would be stale before its first use.
_SNAPSHOT_LIFE_SECONDS = 1.0
_SNAPSHOT_ALLOWANCE_SECONDS = 0.25
_SNAPSHOT_SHARE = 0.01


def discover_again(
    context: Context, manifest: Manifest, assumed: Mapping[str, Target], patience: Patience | None = None
) -> Discovery:
    """Look under the plan's roots without the index. The `assumed` trees are not walked."""
    with context.state.history() as history:
        reader = Reader(
            disturbed=disturbances(history),
            set_aside=set_aside(history),
            planned=assumed,
            patience=patience or Patience(),
        )
    return rediscover(
        context, manifest.roots, reader, manifest.caller.repositories, {item.id for item in manifest.items}
    )


class Recheck:
    def __init__(self, context: Context, manifest: Manifest, choice: Choice) -> None:
        self._context, self._manifest = context, manifest
        self._rules = policy.Rules(
            older_than_seconds={kind: max(age, FLOOR_SECONDS) for kind, age in manifest.older_than_seconds.items()},
            caller=manifest.caller,
            keep=context.keep_rules(main_sessions_lifted=manifest.main_sessions),
            struck=struck_items(manifest, choice),
        )
        approved = chosen_items(manifest, choice)
        self._approved = {item.id for item in approved}
        self._started, self._spent = time.monotonic(), 0.0
        self._patience = Patience()
        self._gone: set[str] = set()
        self._verified_families: set[str] = set()  # Items whose own and ancestors' trees have been verified.
        self._discover(trees_to_assume(approved))
        # What stays may be what lets another item go, as a project's latest session does.
        refused = (item for item in self.items.values() if not self._verdicts[item.id].is_candidate)
        if not self._trees.verify(refused, self.mounts):
            self._discover({})

    def _discover(self, assumed: Mapping[str, Target]) -> None:
        """Find and judge all items, taking the `assumed` trees as the plan saw them."""
        self._harness_keeps = HarnessKeeps(self._manifest.roots, read_mounts(), self._patience)
        self._discovery = discover_again(self._context, self._manifest, assumed, self._patience)
        items = self._discovery.items
        self.items = {item.id: item for item in items}
        self._trees = PlannedTrees(assumed, items)
        self.refresh()
        self._dependants: defaultdict[str, list[Item]] = defaultdict(list)
        for item in items:
            for needed in item.requirements:
                self._dependants[needed].append(item)
        staying = self.items.keys() - self._approved
        live = self.in_use.vetoes(items)
        now = self._context.env.now()
        self._verdicts: Mapping[str, Verdict] = policy.judge(items, self._rules, now=now, live=live, staying=staying)
        self._failed_reads = {
            (item.harness, item.path): self._verdicts[item.id].reason
            for item in reversed(items)
            if self._verdicts[item.id].failed_read
        }

    def refresh(self) -> None:
        """Take a new snapshot of the processes, mounts and pins."""
        self._stale_at = time.monotonic() + _SNAPSHOT_LIFE_SECONDS
        with self._reading_snapshot():
            self.mounts = read_mounts()
            self.in_use = InUse(self._discovery.findings, self._context.env.processes(), self._context.env)
            self._rules = replace(self._rules, pins=load_pins(self._context))
            self._families = policy.Families(self.items, self._rules, self.in_use.veto)

    def fresh_processes(self) -> ProcessTable:
        self.refresh()
        return self.in_use.table

    def verdict(self, planned: Item) -> Verdict:
        """Say whether the item may go now. Assumed trees are compared here, and other targets as it goes."""
        while self._harness_keeps.have_grown(self.mounts):
            self._discover({})
        verdict = self._judge(planned)
        if verdict.is_candidate and not self._trees_are_as_planned(self.items[planned.id]):
            self._discover({})
            return self._judge(planned)
        return verdict

    def take_walks(self, item: Item) -> dict[str, set[int]]:
        """Return, by path, the entries of the item's trees that have just been verified."""
        return self._trees.take_walks(item)

    def mark_removed(self, item: Item) -> None:
        self._gone.add(item.id)
        self._trees.mark_removed(item)

    def _trees_are_as_planned(self, item: Item) -> bool:
        """Verify every assumed tree that the item's verdict rests on."""
        # It is an orphan only if no session's files claim it, and all of them can be read.
        if item.orphan and not self._trees.verify_sessions(item.harness, self.mounts):
            return False
        lineage = policy.lineage(item, self.items, known=self._verified_families)
        # The trees of an item with locks are verified as it goes, while those are held.
        family = [each for each in reversed(lineage) if each is not item or not item.locks]
        self._verified_families.update(each.id for each in family)
        return self._trees.verify_for_removal(family, self.mounts)

    def _judge(self, planned: Item) -> Verdict:
        now = time.monotonic()
        affordable = self._spent < _SNAPSHOT_ALLOWANCE_SECONDS + _SNAPSHOT_SHARE * (now - self._started)
        if affordable or now > self._stale_at:
            self.refresh()
        item = self.items.get(planned.id)
        if item is None:
            return self._unrecognised(planned)
        if not self._verdicts[item.id].is_candidate:
            return self._verdicts[item.id]
        # An earlier release may have labelled it too lightly.
        if LOSS_RANKS[item.loss] > LOSS_RANKS[planned.loss] or not self._manifest.selection.allows(item.loss):
            return Verdict(Classification.PROTECTED, f"its loss is {item.loss}, which the plan did not say; scan again")
        approved = {(target.path, target.shape) for target in planned.targets}
        for target in item.targets:
            if (target.path, target.shape) not in approved:
                return changed(f"{target.path} was not part of it when the plan was made")
        # A target may have become shared, such as tool output that a newer fork also names.
        found = {target.path for target in item.targets}
        for target in planned.targets:
            if target.path not in found and self._shows_on_disk(target):
                return _unavailable([target]) or changed(f"{target.path} is no longer its own alone")
        for dependant in self._dependants[item.id]:
            if dependant.id not in self._gone:
                return policy.needed_by(dependant)
        owner = self.items.get(item.owner or "")
        traits = KINDS[item.kind]
        # Some harnesses write a session's name into its record.
        if (traits.as_young_as_owner or traits.part_of_owner) and owner and self._was_resumed(owner):
            return changed("its session has just been active")
        for each in (item, *item.inner):
            if veto := self._discovery.findings[each.harness].recheck(each):
                return veto
        with self._reading_snapshot():
            self.in_use.prepare(item)
            inherited = self._families.inherited_veto(item)
        live = self.in_use.veto(item)
        return policy.judge_one(item, self._rules, now=self._context.env.now(), live=live, inherited=inherited)

    @contextmanager
    def _reading_snapshot(self) -> Iterator[None]:
        """Count the time as part of the snapshot's cost, and not of its age."""
        started = time.monotonic()
        yield
        seconds = time.monotonic() - started
        self._spent += seconds
        self._stale_at += seconds

    def _unrecognised(self, planned: Item) -> Verdict:
        """Say why the second look did not find a planned item."""
        for target in planned.targets:
            place = target.path
            while place:
                if cause := self._failed_reads.get((planned.harness, place)):
                    return Verdict(Classification.AMBIGUOUS, cause)
                place = place.rpartition("/")[0]
        if unavailable := _unavailable(planned.targets):
            return unavailable
        if any(map(self._shows_on_disk, planned.targets)):
            return Verdict(Classification.AMBIGUOUS, "it is no longer what the plan described")
        if planned.kind in SHRINKS:
            return Verdict(Classification.AMBIGUOUS, "there is nothing to shrink now")
        return Verdict(Classification.AMBIGUOUS, "it was already gone")

    def _shows_on_disk(self, target: Target) -> bool:
        return not SHAPES[target.shape].shares_path and is_present(target, self.mounts)

    def _was_resumed(self, session: Item) -> bool:
        record = session.targets[-1]
        return session.id not in self._gone and HANDLERS[record.shape].was_written(record, self.mounts)


def _unavailable(targets: Iterable[Target]) -> Verdict | None:
    causes = filter(None, map(why_unavailable, dict.fromkeys(target.root for target in targets)))
    return next((Verdict(Classification.AMBIGUOUS, cause) for cause in causes), None)


def changed(reason: str) -> Verdict:
    return Verdict(Classification.RECENT, reason)
