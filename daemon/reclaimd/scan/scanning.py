"""Finds the items on disk and judges them. It changes none of them."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from reclaimd import policy
from reclaimd.host.reader import Reader
from reclaimd.host.spelling import kept_paths
from reclaimd.kinds import KINDS, SHRINKS, Kind
from reclaimd.model import FLOOR_SECONDS, Caller, Classification, Item, Judged, Note, Waiting
from reclaimd.policy.ages import AgeRules, RuleSet
from reclaimd.scan.accounting import Account, layout_warnings, take_accounts
from reclaimd.scan.caller import current_caller
from reclaimd.scan.discovery import Discovery, discover
from reclaimd.scan.known_homes import KnownHomes, read_known_homes
from reclaimd.scan.lasting_pins import remember_pinned
from reclaimd.scan.lines import Line, lines_of
from reclaimd.scan.liveness import InUse, blindness_warnings
from reclaimd.scan.selection import Selection, selects, wanted_sources
from reclaimd.scan.standing import Standing
from reclaimd.scan.sweeps import SWEEP, Sweep, coming_sweeps, sweep_warning, with_causes
from reclaimd.scan.totals import counted_sizes, uncounted_bytes, with_true_sizes, without_superseded
from reclaimd.scan.uncompacted import find_waiting
from reclaimd.shapes import Shape
from reclaimd.state.context import Context, rule_set
from reclaimd.state.history.plans import Origin, disturbances, set_aside
from reclaimd.state.history.scans import OTHER, Total
from reclaimd.state.index import ItemIndex
from reclaimd.state.pins import load_pins
from reclaimd.state.reserve import Step
from reclaimd.text import shorten_home

UNMATCHED_KEEP, UNMATCHED_RULE = "unmatched-keep", "unmatched-rule"


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    origin: Origin = Origin.COMMAND
    command: str = "scan"  # The name of the command that asks, if one does.
    selection: Selection = field(default_factory=Selection)
    older_than_seconds: int | None = None  # For every kind, instead of the settings.
    ages: Mapping[Kind, int] | None = None  # By kind, instead of the settings.
    caller: Caller = field(default_factory=Caller)
    crates: tuple[str, ...] = ()  # Cargo projects to look in, besides the known projects.
    for_cleanup: bool = False
    full: bool = False  # Walk everything, whatever is in the index.
    main_sessions: bool = False  # Lift `keep.main_sessions`.
    alone: bool = False  # Read only the selected stores. That misses what others could keep, so it makes no plan.
    only_sessions: frozenset[str] | None = None  # If set, a source may leave out all other sessions.
    in_brief: bool = False  # The report fits one screen, or there is none.
    strict: bool = False
    label: str | None = None  # Lets a later command find this scan again.


@dataclass(frozen=True, kw_only=True)
class Scan:
    at: float
    request: Request
    discovery: Discovery
    harnesses: Sequence[str]  # Those that were asked for and found.
    rules: policy.Rules
    judged: Sequence[Judged]  # The selected items, each loose file on its own.
    whole: bool  # No filter narrowed it.
    muted: Container[str] = ()  # Codes of notes to leave out.
    unmatched: Sequence[tuple[str, str]] = ()  # A code and a warning for each keep or rule that covers nothing.
    accounts: Mapping[str, Account] = field(default_factory=dict)  # By harness. See `with_accounts`.
    budget: Standing | None = None  # See `with_budget`.
    waiting: Sequence[Waiting] = ()  # By database: what it would give back if it could be compacted.

    def rejudged(self, judged: list[Judged]) -> "Scan":
        """Return the scan with other verdicts for the same items."""
        scan = replace(self, judged=with_true_sizes(judged, self.waiting))
        # Which hard-linked files count for no item depends on the verdicts.
        before, after = (
            uncounted_bytes([item for item, _verdict in each.judged if item.shares]) for each in (self, scan)
        )
        accounts = {
            name: account._replace(other_bytes=account.other_bytes + after[name] - before[name])
            for name, account in self.accounts.items()
        }
        return replace(scan, accounts=accounts)

    @property
    def older_than_seconds(self) -> Mapping[Kind, int]:
        return self.rules.older_than_seconds

    @cached_property
    def lines(self) -> list[Line]:
        return lines_of(self.judged)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The bytes that each line adds to a total, by id."""
        return counted_sizes(self.lines)

    @cached_property
    def waiting_sizes(self) -> dict[str, int]:
        """The bytes of candidates that count as kept, since their database cannot be compacted now. By id."""
        items = [item for item in self.candidates if item.details.waiting] if self.waiting else []
        return {
            item.id: item.waiting_bytes for item in items if item.kind not in SHRINKS or item.owner not in self.sizes
        }

    @cached_property
    def totals(self) -> list[Total]:
        """The lines added up by harness and kind, and each harness's other bytes."""
        sums: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        sizes = self.sizes
        for key, item, verdict, _members, _size in self.lines:
            total, size = sums[item.harness, item.kind], sizes[key]
            total[0] += 1
            total[1] += size + self.waiting_sizes.get(key, 0)
            if verdict.is_candidate:
                total[2] += 1
                total[3] += size
        others = [Total(harness, OTHER, 0, size, 0, 0) for harness, size in self.other.items()]
        return [Total(*key, *total) for key, total in sums.items()] + others

    @cached_property
    def project_sizes(self) -> Counter[str]:
        sizes: defaultdict[str, int] = defaultdict(int)
        for line in self.lines:
            for item in line.members:
                if item.counted_project and item.kind not in SHRINKS:
                    sizes[item.counted_project] += (
                        item.size_bytes if item.group else line.size_bytes + item.waiting_bytes
                    )
        return Counter(sizes)

    @cached_property
    def candidates(self) -> list[Item]:
        return [item for item, verdict in self.judged if verdict.is_candidate]

    @cached_property
    def other(self) -> dict[str, int]:
        return {name: account.other_bytes for name, account in self.accounts.items()}

    @cached_property
    def notes(self) -> list[Note]:
        found = blindness_warnings(self.discovery.processes.blind, self.harnesses)
        found += [note for name in self.harnesses for note in self.discovery.findings[name].notes]
        found += layout_warnings(self.discovery, self.accounts)
        found += [Note(each.harness, SWEEP, sweep_warning(each, self.at)) for each in self._coming_sweeps]
        found += [Note(name, code, text) for code, text in self.unmatched for name in self.harnesses[:1]]
        return [note for note in found if note.code not in self.muted]

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """What the harnesses themselves will delete in the coming week."""
        return [] if SWEEP in self.muted else with_causes(self._coming_sweeps, self.notes)

    @cached_property
    def _coming_sweeps(self) -> list[Sweep]:
        return coming_sweeps([each.item for each in self.judged], self.at)

    @property
    def below_floor(self) -> bool:
        selection = self.request.selection
        kinds = [kind for kind in selection.kinds or self.older_than_seconds if selection.allows(KINDS[kind].loss)]
        return any(self.older_than_seconds.get(kind, FLOOR_SECONDS) < FLOOR_SECONDS for kind in kinds)


def scan(context: Context, request: Request, on_measure: Callable[[], None] = lambda: None) -> Scan:
    return with_accounts(assess(context, survey(context, request, on_measure), request))


def with_accounts(scan: Scan) -> Scan:
    """Measure what belongs to no item. A filter by kind, project or loss says nothing about the rest of a store."""
    if not scan.request.selection.takes_whole_stores:
        return scan
    accounts = take_accounts(scan.discovery, scan.harnesses)
    for name, size_bytes in uncounted_bytes([item for item, _verdict in scan.judged if item.shares]).items():
        accounts[name] = accounts[name]._replace(other_bytes=accounts[name].other_bytes + size_bytes)
    return replace(scan, accounts=accounts)


def survey(context: Context, request: Request, on_measure: Callable[[], None] = lambda: None) -> Discovery:
    """Find the items, and which of them are in use. What has not changed since the last scan comes from the index."""
    projects = (*request.caller.repositories, *filter(None, [request.selection.project]))
    index = ItemIndex(context.state, context.env.now())
    ages, age_rules = _ages(context, request), _age_rules(context, request)
    earlier: dict[str, Any] = {}  # What the history says of earlier removals.
    homes = KnownHomes()

    def goes_alone(checkout: Item, output: Item) -> bool:
        """Say whether build output is offered apart from its clean clone: if the clone is too young or filtered out."""
        if context.env.now() - checkout.last_activity < age_rules.age_of(checkout, ages).seconds:
            return KINDS[output.kind].as_old_as_root
        return not selects(request.selection, checkout)

    def look() -> Discovery:
        reader = Reader(
            on_measure=on_measure, only_sessions=request.only_sessions, in_brief=request.in_brief, **earlier
        )
        found = discover(
            context,
            wanted_sources(request.selection),
            reader,
            index,
            projects,
            request.crates,
            alone=request.alone,
            for_cleanup=request.for_cleanup,
            offers_projects=request.selection.idle_project_seconds is not None,
            goes_alone=goes_alone,
            known_homes=homes,
            measures_homes=request.selection.takes_whole_stores and not request.alone and not request.for_cleanup,
        )
        table = context.env.processes()
        return replace(found, live=InUse(found.findings, table, context.env).vetoes(found.items), processes=table)

    with context.state.room(Step.LOOK):
        # A first run on a full disk has no history, and can still report.
        with suppress(OSError, sqlite3.Error), context.state.history() as history:
            earlier |= {"disturbed": disturbances(history), "set_aside": set_aside(history)}
            homes = read_known_homes(history)
        with nullcontext() if request.full else index.reading():
            discovery = look()
            # A file that is in use may grow in place, which no stamp shows.
            if index.forget(_paths_in_use(discovery)):
                discovery = look()
                index.forget(_paths_in_use(discovery))
    return discovery


def _paths_in_use(discovery: Discovery) -> set[str]:
    running = {key for key, veto in discovery.live.items() if veto.classification is Classification.RUNNING}
    return {path for item in discovery.items if item.id in running for path in item.paths}


def _ages(context: Context, request: Request) -> Mapping[Kind, int]:
    ages = request.ages or context.settings.ages()
    return ages if request.older_than_seconds is None else dict.fromkeys(ages, request.older_than_seconds)


def _age_rules(context: Context, request: Request) -> AgeRules:
    return AgeRules(own=rule_set(context.settings.rules), requested_seconds=request.older_than_seconds)


def assess(
    context: Context, discovery: Discovery, request: Request, wanted: Callable[[Item], bool] | None = None
) -> Scan:
    """Judge what was found. `wanted` is a further filter. An item that a filter leaves out keeps what it depends on."""
    remember_pinned(context, discovery.items)
    rules = policy.Rules(
        older_than_seconds=_ages(context, request),
        idle_project_seconds=request.selection.idle_project_seconds or context.settings.older_than.project,
        age_rules=_age_rules(context, request),
        caller=request.caller,
        keep=context.keep_rules(lifted=context.settings.keep.main_sessions if request.main_sessions else ()),
        pins=load_pins(context),
    )
    harnesses = [name for name in wanted_sources(request.selection) if name in discovery.roots]
    items, now = discovery.items, context.env.now()
    taken = [item for item in items if item.harness in harnesses]
    if not request.selection.is_everything or wanted:
        taken = [item for item in taken if selects(request.selection, item) and (wanted is None or wanted(item))]
    staying = {item.id for item in items} - {item.id for item in taken} if len(taken) < len(items) else ()
    verdicts = policy.judge(items, rules, now=now, live=discovery.live, staying=staying)
    whole = request.selection.is_everything and wanted is None
    taken = _without_removal_lines(taken, items, rules, now)
    judged = [tuple.__new__(Judged, (item, verdicts[item.id])) for item in taken]
    waiting = _find_waiting(context, discovery, request, judged)
    return Scan(
        at=now,
        request=request,
        discovery=discovery,
        harnesses=harnesses,
        rules=rules,
        judged=with_true_sizes(judged, waiting),
        waiting=waiting,
        whole=whole,
        unmatched=list(_unmatched(context, items, rules.age_rules.own)) if whole else (),
        muted=context.settings.notify.mute,
    )


def _without_removal_lines(taken: list[Item], items: Sequence[Item], rules: policy.Rules, now: float) -> list[Item]:
    """Take the `git worktree remove` line off each registered worktree that the user keeps."""
    by_id = cache(lambda: {item.id: item for item in items})

    def checked(item: Item) -> Item:
        if policy.is_kept_by_user(item, by_id(), rules) or policy.is_kept_by_rule(item, by_id(), rules, now):
            return item._replace(details=item.details._replace(note="a pin or your settings keep it"))
        return item

    return [checked(it) if it.kind is Kind.WORKTREE and it.vetoes and it.details.note else it for it in taken]


def _find_waiting(context: Context, discovery: Discovery, request: Request, judged: Sequence[Judged]) -> list[Waiting]:
    """Find the rows and free pages that would be reclaimable if their database could be compacted."""
    if request.alone or request.for_cleanup or request.strict:  # These show whole sizes, and their previews warn.
        return []
    items = [
        item
        for item, verdict in judged
        if verdict.is_candidate or (item.kind is Kind.DATABASE and item.targets[-1].shape is Shape.FREE_PAGES)
    ]
    with context.state.room(Step.LOOK):
        return find_waiting(without_superseded(items), lambda: discovery.processes)


def _unmatched(context: Context, items: Sequence[Item], rules: RuleSet) -> Iterator[tuple[str, str]]:
    """Yield a warning, with its code, for each entry of `keep.projects` and each rule that covers no item."""
    for project in context.settings.keep.projects:
        if not policy.covers_any(items, kept_paths([project])):
            name = shorten_home(project, context.env.home)
            text = f"keep.projects lists {name}, but nothing that was found belongs to it. Check its spelling."
            yield UNMATCHED_KEEP, text
    for rule in context.settings.rules:
        if not any(rules.matches(rule, item) for item in items):
            name = shorten_home(rule.subject, context.env.home)
            yield UNMATCHED_RULE, f"The rule for {name} matches nothing that was found. Check its spelling."


def scan_unrecorded(context: Context, harnesses: Sequence[str] = (), sessions: frozenset[str] | None = None) -> Scan:
    """Scan without recording it or making a plan."""
    selection = Selection(harnesses=tuple(harnesses))
    request = Request(selection=selection, caller=current_caller(context.env), alone=True, only_sessions=sessions)
    return assess(context, survey(context, request), request)
