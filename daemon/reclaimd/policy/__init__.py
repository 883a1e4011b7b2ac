"""Decides what may be deleted: items, rules and a time in, verdicts out. No I/O and no clock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from reclaimd.kinds import DEFAULT_AGES, KINDS, SHRINKS, Kind
from reclaimd.model import Caller, Item, Pins, Verdict, is_within, lasting_ids, line_id
from reclaimd.model import Classification as Class
from reclaimd.ordering import group_by
from reclaimd.policy.ages import Age, AgeRules
from reclaimd.policy.projects import has_unknown_project, may_be_in, touches
from reclaimd.settings import Keep
from reclaimd.shapes import Shape
from reclaimd.shares import gainless_conversations
from reclaimd.text import one_line
from reclaimd.units import DAY, HOUR, spell_age

_PRECEDENCE = {classification: rank for rank, classification in enumerate(Class)}
_FAMILY_CLASSES = (Class.AMBIGUOUS, Class.RUNNING)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    older_than_seconds: Mapping[Kind, int]
    idle_project_seconds: int = 0  # Build output in a main checkout must be this old too.
    age_rules: AgeRules = field(default_factory=AgeRules)
    caller: Caller = field(default_factory=Caller)
    keep: Keep = field(default_factory=Keep)
    pins: Pins = field(default_factory=Pins)
    struck: frozenset[str] = frozenset()  # Items whose line the user removed from the plan.
    withdrawn: frozenset[str] = frozenset()  # Items whose pile or harness the settings no longer cover.


def judge(
    items: Sequence[Item], rules: Rules, *, now: float, live: Mapping[str, Verdict], staying: Collection[str] = ()
) -> dict[str, Verdict]:
    """Return a verdict for each item, by id.

    `live` has the vetoes that come from running processes. `staying` are the ids that a filter leaves out.
    """
    by_id = {item.id: item for item in items}
    inherited_veto = Families(by_id, rules, lambda item: live.get(item.id)).inherited_veto
    verdicts = {
        item.id: judge_one(item, by_id, rules, now=now, live=live.get(item.id), inherited=inherited_veto(item))
        for item in items
    }
    for item in _latest_per_project(items, rules.keep.last_per_project):
        if verdicts[item.id].is_candidate:
            verdicts[item.id] = Verdict(Class.PROTECTED, "among its project's latest (keep.last_per_project)")
    _keep_needed([item for item in items if item.id in staying or not verdicts[item.id].is_candidate], by_id, verdicts)
    sharing = [item for item in items if item.shares]
    while sharing:
        near = {key for item in sharing for key in (item.id, *item.requirements) if key in by_id}
        going = {key for key in near if verdicts[key].is_candidate and key not in staying}
        if not (gainless := list(gainless_conversations(sharing, going))):
            break
        verdicts |= {item.id: veto for item, veto in gainless}
        _keep_needed([item for item, _veto in gainless], by_id, verdicts)
    return verdicts


def _keep_needed(kept: list[Item], by_id: Mapping[str, Item], verdicts: dict[str, Verdict]) -> None:
    """Change the verdict of every candidate that one of the kept items depends on."""
    while kept:
        item = kept.pop()
        for needed in item.requirements:
            if needed in by_id and verdicts[needed].is_candidate:
                verdicts[needed] = needed_by(item)
                kept.append(by_id[needed])


class Families:
    """Finds the vetoes that items inherit. An ancestor is judged once, however many descendants it has."""

    def __init__(self, by_id: Mapping[str, Item], rules: Rules, live: Callable[[Item], Verdict | None]) -> None:
        self._by_id, self._rules, self._live = by_id, rules, live
        self._passed_down: dict[str, Verdict | None] = {}  # By item id.

    def inherited_veto(self, item: Item) -> Verdict | None:
        """Return the strongest veto among the item's ancestors. Of equally strong vetoes, return the nearest."""
        if item.owner is None or item.owner not in self._by_id:
            return None
        if item.kind in SHRINKS:
            return self._for_shrinks._veto_from(item.owner)
        if (veto := self._veto_from(item.owner)) is None:
            return None
        owner = "checkout" if KINDS[self._by_id[item.owner].kind].nests else "session"
        return Verdict(veto.classification, f"its {owner} stays: {veto.reason}")

    @cached_property
    def _for_shrinks(self) -> "Families":
        """Return the same families under a shrink's rules: a session that is named or struck may still shrink."""
        keep = replace(self._rules.keep, named=False)
        return Families(self._by_id, replace(self._rules, keep=keep, struck=frozenset()), self._live)

    def _veto_from(self, owner: str) -> Verdict | None:
        if owner not in self._passed_down:
            self._judge_lineage(self._by_id[owner])
        return self._passed_down[owner]

    def _judge_lineage(self, item: Item) -> None:
        if item.owner is None:  # As for nearly every session.
            self._passed_down[item.id] = _strongest(_family_vetoes(item, self._rules, self._live(item)))
            return
        chain = lineage(item, self._by_id, known=self._passed_down)
        # A damaged store can contain a loop of owners. A second round passes each veto to all members of the loop.
        is_loop = any(each.id == chain[-1].owner for each in chain)
        for each in reversed(chain * 2 if is_loop else chain):
            vetoes = _family_vetoes(each, self._rules, self._live(each))
            self._passed_down[each.id] = _strongest([*vetoes, self._passed_down.get(each.owner or "")])


def judge_one(
    item: Item, by_id: Mapping[str, Item], rules: Rules, *, now: float, live: Verdict | None, inherited: Verdict | None
) -> Verdict:
    """Apply the rules that need only an item and its ancestors. They run again just before the item is deleted."""
    vetoes = [*_family_vetoes(item, rules, live), *item.vetoes, *caller_vetoes(item, rules.caller)]
    if age := required_age(item, by_id, rules):
        vetoes += _age_and_keep_vetoes(item, age, rules, now)
    if (vetoes or inherited) and (veto := _strongest([*vetoes, inherited])):
        return veto
    if not age:
        return Verdict(Class.CANDIDATE, "compacting loses nothing")
    idle = now - item.last_activity
    return _idle_for(idle // DAY * DAY if idle > 2 * DAY else idle, age.explained())


def required_age(item: Item, by_id: Mapping[str, Item], rules: Rules) -> Age | None:
    """Return how long an item and whatever lies inside it must have been idle, or None if age does not apply."""
    if item.kind not in DEFAULT_AGES:
        return None
    usual = rules.older_than_seconds
    if not (rules.age_rules or item.inner):  # As for nearly every item.
        return _usual_age(usual[item.kind])
    sessions = lineage(item, by_id, known=())[1:] if KINDS[item.kind].part_of_owner else ()
    ages = (rules.age_rules.age_of(each, usual, sessions) for each in (item, *item.inner))
    return max(ages, key=lambda age: age.seconds)


_usual_age = lru_cache(Age)


@lru_cache(maxsize=4096)
def _idle_for(seconds: float, rule: str) -> Verdict:
    return Verdict(Class.CANDIDATE, f"idle for {spell_age(seconds)}{rule}")


@lru_cache
def _active_within(age: Age) -> Verdict:
    return Verdict(Class.RECENT, f"active within {spell_age(age.seconds)}{age.explained()}")


def is_pinned(item: Item, pins: Pins) -> bool:
    """Say whether a pin covers the item: by its id, its group's or a path, or a shrink or orphan by its session's."""
    if pins.items and not pins.items.isdisjoint((line_id(item), *lasting_ids(item))):
        return True
    if item.owner in pins.items and (item.orphan or item.kind in SHRINKS):
        return True
    if item.pinned_as and not pins.items.isdisjoint(item.pinned_as):
        return True
    return item.id in pins.items or touches(item, pins.paths)


def is_kept_by_user(item: Item, by_id: Mapping[str, Item], rules: Rules) -> bool:
    """Say whether a pin, a name or `keep.projects` protects the item, an ancestor, or a session that ran in it."""
    sessions = [by_id[key] for key in item.details.sessions or () if key in by_id]
    return any(
        is_pinned(each, rules.pins) or (each.named and rules.keep.named) or touches(each, rules.keep.projects)
        for start in (item, *sessions)
        for each in lineage(start, by_id, known=())
    )


def is_kept_by_rule(item: Item, by_id: Mapping[str, Item], rules: Rules, at: float) -> bool:
    """Say whether one of the `[[rules]]` keeps the item at that time."""
    age = required_age(item, by_id, rules)
    return bool(age and age.rule and at < item.last_activity + age.seconds)


def must_outlast_sweep(family: Sequence[Item], rules: Rules) -> bool:
    """Say whether a pin, `keep.projects` or a rule keeps a session or a subagent after its harness will delete them."""
    head, by_id = family[0], {item.id: item for item in family}
    # A harness counts from the last write to the record, and other files may be a moment younger.
    kept_for = (head.details.swept_at or 0) - head.targets[-1].mtime
    return any(
        is_pinned(item, rules.pins)
        or may_be_in_kept_project(item, (*rules.keep.projects, *rules.pins.paths))
        or is_kept_by_rule(item, by_id, rules, item.last_activity + kept_for + HOUR)
        for item in family
    )


def may_be_in_kept_project(item: Item, projects: Sequence[str]) -> bool:
    is_unknown = has_unknown_project(item)
    may_be = any(item.repository_unknown or (is_unknown and may_be_in(item, path)) for path in projects)
    return may_be or touches(item, projects)


def covers_any(items: Iterable[Item], paths: Sequence[str]) -> bool:
    """Say whether any of the items belongs to one of these paths. Lying below an item's repository is not enough."""
    traced = (item._replace(pinned_as=(), directories=(*item.directories, *item.pinned_places)) for item in items)
    return any(touches(item, paths) for item in traced)


def needed_by(dependant: Item) -> Verdict:
    return Verdict(Class.PROTECTED, f'needed by the kept {dependant.kind} "{one_line(dependant.title, 40)}"')


def lineage(item: Item, by_id: Mapping[str, Item], *, known: Container[str]) -> list[Item]:
    """List the item and its ancestors, nearest first. Stop before the first whose id is `known`."""
    chain: dict[str, Item] = {}
    step: Item | None = item
    while step and step.id not in known and step.id not in chain:
        chain[step.id] = step
        step = by_id.get(step.owner or "")
    return list(chain.values())


def caller_vetoes(item: Item, caller: Caller) -> Iterator[Verdict]:
    """Yield the vetoes that protect the session, directory and repository of the command's caller."""
    if item.session in caller.sessions or item.parent in caller.sessions:
        yield Verdict(Class.RUNNING, "it belongs to the session that ran this command")
    for place in caller.places:
        for target in item.targets:
            if place.startswith(target.path) and target.shape is Shape.TREE and is_within(place, target.path):
                what = "working directory" if place == caller.directory else "current repository"
                yield Verdict(Class.CURRENT_REPO, f"it contains the {what}")
        # A target's root is its project, which may be no repository, or lie under a worktree root.
        if KINDS[item.kind].used_by_project and item.project and is_within(place, item.targets[-1].root):
            yield Verdict(Class.CURRENT_REPO, "it is the current project's build output")
    if item.in_project and (
        any(is_within(item.path, repository) for repository in caller.repositories)
        or (item.project is not None and is_within(caller.directory or "", item.project))
    ):
        yield Verdict(Class.CURRENT_REPO, "it lies in the current repository")


def _strongest(vetoes: Iterable[Verdict | None]) -> Verdict | None:
    strongest = None
    for veto in vetoes:
        if veto and (strongest is None or _PRECEDENCE[veto.classification] < _PRECEDENCE[strongest.classification]):
            strongest = veto
    return strongest


def _family_vetoes(item: Item, rules: Rules, live: Verdict | None) -> Iterator[Verdict]:
    """Yield the vetoes that also keep a session's subagents and scratchpad: running, ambiguous, pinned or struck."""
    for target in item.targets:
        if target.problem:
            yield Verdict(Class.AMBIGUOUS, target.problem, failed_read=True)
    for veto in item.vetoes:
        if veto.classification in _FAMILY_CLASSES:
            yield veto
    if item.session in rules.caller.sessions:
        yield Verdict(Class.RUNNING, "it is the session that ran this command")
    if live:
        yield live
    if is_pinned(item, rules.pins):
        yield Verdict(Class.PROTECTED, "pinned with `reclaimd keep`")
    for inner in item.inner:
        if is_pinned(inner, rules.pins):
            yield Verdict(Class.PROTECTED, f"it contains {inner.path}, which is pinned with `reclaimd keep`")
        if touches(inner, rules.keep.projects):
            yield Verdict(Class.PROTECTED, f"it contains {inner.path}, whose project is kept (keep.projects)")
    if item.named and rules.keep.named:
        yield Verdict(Class.PROTECTED, "you named or pinned it (keep.named)")
    if touches(item, rules.keep.projects):
        yield Verdict(Class.PROTECTED, "its project is kept (keep.projects)")
    if item.id in rules.withdrawn:
        yield Verdict(Class.PROTECTED, "the settings for its pile or harness have changed; scan again")
    if item.id in rules.struck:
        yield Verdict(Class.PROTECTED, "its line was removed from the plan")
    elif item.pinned_as and not rules.struck.isdisjoint(item.pinned_as):
        yield Verdict(Class.PROTECTED, "it belongs with a line that was removed from the plan")


def _age_and_keep_vetoes(item: Item, age: Age, rules: Rules, now: float) -> Iterator[Verdict]:
    idle = now - item.last_activity
    if idle < -60:
        yield Verdict(Class.RECENT, "its last activity is in the future; check the clock")
    elif idle < age.seconds and not item.left_by:
        yield _active_within(age)
    if item.in_project and KINDS[item.kind].as_old_as_root and idle < rules.idle_project_seconds:
        yield Verdict(Class.RECENT, f"its project was active within {spell_age(rules.idle_project_seconds)}")
    keep = rules.keep
    if item.repository_unknown and (keep.projects or rules.pins.paths):
        yield Verdict(Class.PROTECTED, "its worktree is gone, and may have belonged to a project that you keep")
    if has_unknown_project(item):
        may_be_latest = keep.last_per_project and KINDS[item.kind].always_has_project
        may_be_latest = may_be_latest and not (item.orphan or item.kind in SHRINKS)
        if may_be_latest or any(may_be_in(item, path) for path in (*keep.projects, *rules.pins.paths)):
            yield Verdict(Class.PROTECTED, "its project is unknown, and may be one that you keep")
    for each in (item, *item.inner):
        if each.harness in keep.main_sessions and KINDS[each.kind].is_main_session:
            yield Verdict(Class.PROTECTED, "main sessions are kept (keep.main_sessions)")


def _latest_per_project(items: Iterable[Item], number: int) -> Iterator[Item]:
    """Yield the latest sessions of each project. One that lies inside another item gives that item."""
    pairs = ((each, item) for item in (items if number else ()) for each in (item, *item.inner))
    projects = defaultdict(list)
    for session, item in pairs:
        if KINDS[session.kind].is_main_session and not session.orphan and not session.group:
            # Starting a harness and quitting leaves a session without a prompt, which must not displace a conversation.
            # Nor may one that its harness lists nowhere.
            sort = (session.prompt is None, session.details.unlisted)
            projects[session.harness, session.project, sort].append((session, item))
    for found in projects.values():
        found.sort(key=lambda pair: (pair[0].last_activity, pair[0].id), reverse=True)
        # Several homes may each have a copy of one session.
        for copies in list(group_by(found, lambda pair: pair[0].session or pair[0].id).values())[:number]:
            yield from (item for _session, item in copies)
