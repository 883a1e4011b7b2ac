"""Decides what may go: items, rules and a time in, verdicts out. No I/O and no clock."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from reclaimd.kinds import DEFAULT_AGES, KINDS, SHRINKS, Kind
from reclaimd.model import Caller, CaselessPath, Item, Pins, Shape, Verdict, folded, in_plan_group, is_within, shown_id
from reclaimd.model import Classification as Class
from reclaimd.settings import Keep
from reclaimd.text import one_line
from reclaimd.units import spell_age

_PRECEDENCE = {classification: rank for rank, classification in enumerate(Class)}
_KEPT_PROJECT = Verdict(Class.PROTECTED, "its project is kept (keep.projects)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    older_than_seconds: Mapping[Kind, int]
    caller: Caller = field(default_factory=Caller)
    keep: Keep = field(default_factory=Keep)
    pins: Pins = field(default_factory=Pins)
    struck: Collection[str] = frozenset()  # Items whose line the user removed from the plan.


def judge(
    items: Sequence[Item], rules: Rules, *, now: float, live: Mapping[str, Verdict], staying: Collection[str] = ()
) -> dict[str, Verdict]:
    """Return a verdict for each item, by id.

    `live` holds the vetoes that come from running processes. `staying` are the ids that a filter leaves out.
    """
    by_id = {item.id: item for item in items}
    families = Families(by_id, rules, lambda item: live.get(item.id))
    verdicts = {
        item.id: judge_one(item, rules, now=now, live=live.get(item.id), inherited=families.inherited_veto(item))
        for item in items
    }
    for item in _latest_per_project(items, rules.keep.last_per_project):
        if verdicts[item.id].is_candidate:
            verdicts[item.id] = Verdict(Class.PROTECTED, "among its project's latest (keep.last_per_project)")
    kept = [item for item in items if item.id in staying or not verdicts[item.id].is_candidate]
    while kept:
        item = kept.pop()
        for needed in item.requirements:
            if needed in by_id and verdicts[needed].is_candidate:
                verdicts[needed] = needed_by(item)
                kept.append(by_id[needed])
    return verdicts


class Families:
    """Finds what keeps an item's ancestors. Each is judged once, however many descendants it has."""

    def __init__(self, by_id: Mapping[str, Item], rules: Rules, live: Callable[[Item], Verdict | None]) -> None:
        self._by_id, self._rules, self._live = by_id, rules, live
        self._passed_down: dict[str, Verdict | None] = {}  # By item id.

    def inherited_veto(self, item: Item) -> Verdict | None:
        """Return the strongest veto among its ancestors, and of equal ones the nearest."""
        if item.owner is None or item.owner not in self._by_id:
            return None
        if item.kind in SHRINKS:
            return self._for_shrinks._veto_from(item.owner)
        veto = self._veto_from(item.owner)
        owner = "checkout" if KINDS[self._by_id[item.owner].kind].nests else "session"
        return veto and Verdict(veto.classification, f"its {owner} stays: {veto.reason}")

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
        chain = lineage(item, self._by_id, known=self._passed_down)
        # A damaged store can hold a loop of owners. A second round takes each veto to all of its members.
        is_loop = chain[-1].owner is not None and any(each.id == chain[-1].owner for each in chain)
        for each in reversed(chain * 2 if is_loop else chain):
            own = _family_vetoes(each, self._rules, self._live(each))
            self._passed_down[each.id] = _strongest([*own, self._passed_down.get(each.owner or "")])


def judge_one(item: Item, rules: Rules, *, now: float, live: Verdict | None, inherited: Verdict | None) -> Verdict:
    """Apply the rules that need only an item and its ancestors. They run again just before it goes."""
    if veto := _strongest([*_family_vetoes(item, rules, live), *_own_vetoes(item, rules, now), inherited]):
        return veto
    if item.kind not in DEFAULT_AGES:
        return Verdict(Class.CANDIDATE, "compacting loses nothing")
    return Verdict(Class.CANDIDATE, f"idle for {spell_age(now - item.last_activity)}")


def is_pinned(item: Item, pins: Pins) -> bool:
    """Say whether a pin covers the item: by its own id, its group's or a path, or for a shrink by its session's id."""
    if pins.items and shown_id(in_plan_group(item)) in pins.items:
        return True
    if item.kind in SHRINKS and item.owner in pins.items:
        return True
    if item.pinned_as and not pins.items.isdisjoint(item.pinned_as):
        return True
    return item.id in pins.items or (bool(pins.paths) and any(_touches(item, path) for path in pins.paths))


def is_kept_by_user(item: Item, by_id: Mapping[str, Item], rules: Rules) -> bool:
    """Say whether a pin, a name or `keep.projects` holds the item or an ancestor, whichever verdict is shown."""
    return any(
        is_pinned(each, rules.pins)
        or (each.named and rules.keep.named)
        or any(_touches(each, project) for project in rules.keep.projects)
        for each in lineage(item, by_id, known=())
    )


def covers_any(items: Iterable[Item], paths: Sequence[str]) -> bool:
    """Say whether keeping these paths would keep any of the items."""
    return any(_touches(item, path) for item in items for path in paths)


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
    if item.session in caller.sessions or item.parent in caller.sessions:
        yield Verdict(Class.RUNNING, "it belongs to the session that ran this command")
    for place in caller.places:
        for target in item.targets:
            if place.startswith(target.path) and target.shape is Shape.TREE and is_within(place, target.path):
                what = "working directory" if place == caller.directory else "current repository"
                yield Verdict(Class.CURRENT_REPO, f"it holds the {what}")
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
        if veto.classification in (Class.AMBIGUOUS, Class.RUNNING):
            yield veto
    if item.session in rules.caller.sessions:
        yield Verdict(Class.RUNNING, "it is the session that ran this command")
    if live:
        yield live
    if is_pinned(item, rules.pins):
        yield Verdict(Class.PROTECTED, "pinned with `reclaimd keep`")
    for inner in item.inner:
        if is_pinned(inner, rules.pins):
            yield Verdict(Class.PROTECTED, f"it holds {inner.path}, which is pinned with `reclaimd keep`")
    if item.named and rules.keep.named:
        yield Verdict(Class.PROTECTED, "you named or pinned it (keep.named)")
    if KINDS[item.kind].nests and any(_touches(item, project) for project in rules.keep.projects):
        yield _KEPT_PROJECT
    if item.id in rules.struck:
        yield Verdict(Class.PROTECTED, "its line was removed from the plan")


def _own_vetoes(item: Item, rules: Rules, now: float) -> Iterator[Verdict]:
    yield from item.vetoes
    yield from caller_vetoes(item, rules.caller)
    if item.kind not in DEFAULT_AGES:
        return
    idle, threshold = now - item.last_activity, rules.older_than_seconds[item.kind]
    for inner in item.inner:
        threshold = max(threshold, rules.older_than_seconds[inner.kind])
    if idle < -60:
        yield Verdict(Class.RECENT, "its last activity is in the future; check the clock")
    elif idle < threshold and not item.left_by:
        yield Verdict(Class.RECENT, f"active within {spell_age(threshold)}")
    keep = rules.keep
    if keep.projects and any(_touches(item, project) for project in keep.projects):
        yield _KEPT_PROJECT
    if item.repository_unknown and (keep.projects or rules.pins.paths):
        yield Verdict(Class.PROTECTED, "its worktree is gone, and may have belonged to a project that you keep")
    if item.project is None and KINDS[item.kind].always_has_project:
        may_be_latest = keep.last_per_project and not item.orphan and item.kind not in SHRINKS
        if may_be_latest or any(_may_be_in(item, path) for path in (*keep.projects, *rules.pins.paths)):
            yield Verdict(Class.PROTECTED, "its project is unknown, and may be one that you keep")
    if item.harness in keep.main_sessions and KINDS[item.kind].is_main_session:
        yield Verdict(Class.PROTECTED, "main sessions are kept (keep.main_sessions)")


def _touches(item: Item, path: str) -> bool:
    spell = folded if isinstance(path, CaselessPath) else str
    path, projects = spell(path), (item.project, item.real_project, item.main_project, *item.directories)
    if any(project and is_within(spell(project), path) for project in projects):
        return True
    paths = [target.path for target in item.targets] if item.kind in SHRINKS else item.paths
    paths += [each for each in item.pinned_as if each.startswith("/")]
    return any(is_within(own, path) or is_within(path, own) for own in map(spell, paths))


def _may_be_in(item: Item, path: str) -> bool:
    if item.project_hint is None:
        return True
    hint, start = (re.sub("[^A-Za-z0-9]", "", text) for text in (item.project_hint, path))
    if isinstance(path, CaselessPath):
        # An accented letter is left out of the hint in one Unicode form, and is a plain letter in the other.
        before_accents = re.split(r".?[^\0-\x7f]", folded(path))[0]
        hint, start = hint.lower(), re.sub("[^a-z0-9]", "", before_accents)
    # The hint may have been cut short, or be of a directory above.
    return hint.startswith(start) or start.startswith(hint)


def _latest_per_project(items: Iterable[Item], number: int) -> Iterator[Item]:
    sessions = defaultdict(list)
    for item in items:
        if number and KINDS[item.kind].is_main_session and not item.orphan and not item.group:
            # Starting a harness and quitting leaves a session too, which must not displace a conversation.
            sessions[item.harness, item.project, item.prompt is None].append(item)
    for each in sessions.values():
        yield from sorted(each, key=lambda item: (item.last_activity, item.id))[-number:]
