"""Judges a plan's items again, by the scan's own sources and rules: all at the start, and each before it is deleted."""

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from reclaimd import policy
from reclaimd.host.database import Patience
from reclaimd.host.mounts import read_mounts
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import KINDS, LOSS_RANKS, SHRINKS, Kind
from reclaimd.model import Classification, Item, Target, Verdict
from reclaimd.plans.keeps import rules_at_apply
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import Choice, chosen_items, struck_items
from reclaimd.reclaim.targets import files
from reclaimd.reclaim.walks import Walks, trees_to_skip
from reclaimd.scan.discovery import Discovery, rediscover
from reclaimd.scan.known_homes import read_known_homes
from reclaimd.scan.liveness import InUse
from reclaimd.shapes import SHAPES, Shape
from reclaimd.sources import NAMES, source_named
from reclaimd.sources.homes import editor_folders
from reclaimd.sources.kit.editor_pins import EditorPins, read_editor_pins
from reclaimd.state.context import Context
from reclaimd.state.history.plans import disturbances, set_aside
from reclaimd.state.pins import load_pins

# Processes, mounts and pins are read again before every item while that costs little. In a plan of thousands it would
# cost more than the removals, so there a snapshot serves several items, but never for longer than this. The time
# spent reading it does not count, or a slow one would be stale before its first use.
_SNAPSHOT_LIFE_SECONDS = 1.0
_SNAPSHOT_ALLOWANCE_SECONDS = 0.25


class _Pace:
    """Says when to take a snapshot again. Past the allowance, snapshots get a `share` of the time."""

    def __init__(self, share: float) -> None:
        self._share, self._spent = share, 0.0
        self._started = self._taken_at = time.monotonic()

    def is_due(self) -> bool:
        now = time.monotonic()
        affordable = self._spent < _SNAPSHOT_ALLOWANCE_SECONDS + self._share * (now - self._started)
        return affordable or now > self._taken_at + _SNAPSHOT_LIFE_SECONDS

    @contextmanager
    def reading(self, *, anew: bool) -> Iterator[None]:
        """Time the reading of a new snapshot, or of a further part of the last one."""
        started = time.monotonic()
        yield
        seconds = time.monotonic() - started
        self._spent += seconds
        self._taken_at = (started if anew else self._taken_at) + seconds


def discover_again(
    context: Context,
    manifest: Manifest,
    patience: Patience,
    skipped: Mapping[str, Target],
    whole_since: float = math.inf,
) -> Discovery:
    """Look under the plan's roots without the index, and walk no `skipped` tree. See `Reader.whole_since`."""
    with context.state.history() as history:
        reader = Reader(
            whole_since=whole_since,
            disturbed=disturbances(history),
            set_aside=set_aside(history),
            planned=skipped,
            patience=patience,
        )
        homes = read_known_homes(history)
    projects = (*manifest.caller.repositories, *manifest.other_projects)
    pins = _editor_pins(context, manifest, reader)
    return rediscover(context, manifest.roots, reader, projects, {item.id for item in manifest.items}, homes, pins)


def _editor_pins(context: Context, manifest: Manifest, reader: Reader) -> EditorPins:
    return read_editor_pins([*manifest.editors, *editor_folders(context.env)], reader)


class Recheck:
    def __init__(self, context: Context, manifest: Manifest, choice: Choice) -> None:
        self._context, self._manifest = context, manifest
        self._rules = replace(rules_at_apply(context, manifest, manifest.caller), struck=struck_items(manifest, choice))
        approved = chosen_items(manifest, choice)
        self._approved = {item.id for item in approved}
        self._snapshots, self._keep_readings = _Pace(share=0.01), _Pace(share=0.03)
        self._patience = Patience()
        # Where a session worked matters if a project is kept now, or may be kept once the session is in an archive.
        rules = (manifest.rules, context.settings.rules, *context.planners_rules)
        self._places_matter = any((*rules, context.settings.keep.projects, choice.archive))
        self._workplaces = [item for item in approved if item.kind is Kind.SCRATCHPAD or KINDS[item.kind].nests]
        self._gone: set[str] = set()
        self._confirmed: set[str] = set()  # Items whose own and ancestors' trees have been walked.
        self._discover(trees_to_skip(approved))
        # An item that stays may be why another can be deleted, as with a project's latest session.
        refused = (item for item in self.items.values() if not self._verdicts[item.id].is_candidate)
        if not self.walks.confirm(refused, self.mounts):
            self._discover({})

    def _discover(self, skipped: Mapping[str, Target]) -> None:
        """Find and judge all items, using the plan's measurements for the `skipped` trees."""
        self._harness_keeps = self._read_harness_keeps(read_mounts())  # First, so that no pin falls between the two.
        self._traced_for = set(load_pins(self._context).paths)  # Gone worktrees are traced only to kept projects.
        self._discovery = discover_again(self._context, self._manifest, self._patience, skipped, self._whole_since())
        items = self._discovery.items
        self.items = {item.id: item for item in items}
        self.walks = Walks(skipped)
        self.refresh()
        self._dependants: defaultdict[str, list[Item]] = defaultdict(list)
        self._unconfirmed_sessions: defaultdict[str, list[Item]] = defaultdict(list)  # By harness.
        for item in items:
            for needed in item.requirements:
                self._dependants[needed].append(item)
            if item.session and not KINDS[item.kind].as_young_as_owner:
                self._unconfirmed_sessions[item.harness].append(item)
        staying = self.items.keys() - self._approved
        live = self.in_use.vetoes(items)
        now = self._context.env.now()
        self._verdicts: Mapping[str, Verdict] = policy.judge(items, self._rules, now=now, live=live, staying=staying)
        self._failed_reads = {
            (item.harness, item.path): self._verdicts[item.id].reason
            for item in reversed(items)
            if self._verdicts[item.id].failed_read
        }

    def _whole_since(self) -> float:
        """Return the time from which it matters where a session worked. An older one could not keep an item young."""
        pins = load_pins(self._context)
        shares_pins = any(item.kind in (Kind.SCRATCHPAD, Kind.WORKTREE) for item in self._workplaces)
        if self._places_matter or pins.paths or (shares_pins and (pins.items or self._harness_keeps)):
            return -math.inf
        ages = [self._rules.older_than_seconds.get(item.kind, 0) for item in self._workplaces]
        ages += (self._rules.idle_project_seconds for item in self._workplaces if item.in_project)
        return self._context.env.now() - max(ages, default=-math.inf)

    def refresh(self) -> None:
        """Take a new snapshot of the processes, mounts and pins."""
        with self._snapshots.reading(anew=True):
            self.mounts = read_mounts()
            self.in_use = InUse(self._discovery.findings, self._context.env.processes(), self._context.env)
            self._rules = replace(self._rules, pins=load_pins(self._context))
            self._families = policy.Families(self.items, self._rules, self.in_use.veto)

    def fresh_processes(self) -> ProcessTable:
        self.refresh()
        return self.in_use.table

    def verdict(self, planned: Item) -> Verdict:
        """Say whether the item may be deleted now. Its fingerprints are still to be compared after this."""
        while self._keep_readings.is_due() and not self._read_harness_keeps(self.mounts) <= self._harness_keeps:
            self._discover({})
        verdict = self._judge(planned)
        while verdict.is_candidate and not self._traced_for.issuperset(self._rules.pins.paths):
            self._discover({})
            verdict = self._judge(planned)
        if verdict.is_candidate and not self._confirm_trees(self.items[planned.id]):
            self._discover({})
            return self._judge(planned)
        return verdict

    def mark_removed(self, item: Item) -> None:
        self._gone.add(item.id)

    def _read_harness_keeps(self, mounts: frozenset[str]) -> set[Hashable]:
        """Return what the user has pinned in the harnesses, and the name of each harness whose pins cannot be read."""
        keeps, roots, reader = set[Hashable](), self._manifest.roots, Reader(mounts=mounts, patience=self._patience)
        with self._keep_readings.reading(anew=True):
            keeps.update(_editor_pins(self._context, self._manifest, reader).items())
            for name in roots.keys() & NAMES:
                try:
                    keeps.update((name, each) for each in source_named(name).conversations.keeps(roots[name], reader))
                except Exception:  # As in a scan, one store's trouble does not stop the others.
                    keeps.add(name)
        return keeps

    def _confirm_trees(self, item: Item) -> bool:
        """Walk each skipped tree that the item's verdict depends on, and say whether all are as planned."""
        # An item is an orphan only if no session's files claim it, and all of them can be read.
        if item.orphan and not self.walks.confirm(self._unconfirmed_sessions.pop(item.harness, ()), self.mounts):
            return False
        lineage = policy.lineage(item, self.items, known=self._confirmed)
        # The trees of an item with locks are walked later, while the locks are held.
        family = [each for each in reversed(lineage) if each is not item or not item.locks]
        self._confirmed.update(each.id for each in family)
        return self.walks.confirm(family, self.mounts, remember=True)

    def _judge(self, planned: Item) -> Verdict:
        if self._snapshots.is_due():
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
                return _unavailable([target]) or changed(f"{target.path} no longer belongs to this item alone")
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
        with self._snapshots.reading(anew=False):
            self.in_use.prepare(item)
            inherited = self._families.inherited_veto(item)
        live = self.in_use.veto(item)
        now = self._context.env.now()
        return policy.judge_one(item, self.items, self._rules, now=now, live=live, inherited=inherited)

    def _unrecognised(self, planned: Item) -> Verdict:
        """Say why the new discovery did not find a planned item."""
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
        return not SHAPES[target.shape].shares_path and files.is_present(target, self.mounts)

    def _was_resumed(self, session: Item) -> bool:
        """Say whether a session's record has changed. That is cheap to tell only if the record is a file."""
        record = session.targets[-1]
        try:
            if session.id not in self._gone and record.shape is Shape.FILE:
                files.verify(record, self.mounts)
        except (files.Changed, OSError):
            return True
        return False


def _unavailable(targets: Iterable[Target]) -> Verdict | None:
    causes = filter(None, map(why_unavailable, dict.fromkeys(target.root for target in targets)))
    return next((Verdict(Classification.AMBIGUOUS, cause) for cause in causes), None)


def changed(reason: str) -> Verdict:
    return Verdict(Classification.RECENT, reason)
