"""Finds how long an item must have been idle, from the usual ages and the user's `[[rules]]`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from reclaimd.kinds import KINDS, Kind
from reclaimd.model import Item, is_within
from reclaimd.policy.projects import has_unknown_project, is_refiled_under, lies_in, may_be_in
from reclaimd.settings import Rule

_SECONDS = attrgetter("seconds")


class Age(NamedTuple):
    """How long an item must have been idle."""

    seconds: int
    rule: Rule | None = None  # The rule that decided, if one did.
    is_certain: bool = True  # False if the item only may belong to the rule's project.

    def explained(self) -> str:
        """Return the words that name the rule at the end of a reason, or nothing if no rule decided."""
        if self.rule is None:
            return ""
        doubt = "" if self.is_certain else ", since its project is unknown"
        return f" (rule for {self.rule.subject}{doubt})"


class RuleSet:
    """The rules of one settings file."""

    def __init__(self, spellings: Mapping[Rule, Sequence[str]]) -> None:
        """`spellings` has each rule's project as it was typed, and where that leads. A harness may record either."""
        self.spellings = spellings
        self._ages = {rule: rule.ages() for rule in spellings}
        self._winners: dict[tuple[str, Kind, tuple[str, ...]], Age | None] = {}

    def deciding(self, item: Item, kind: Kind) -> Age | None:
        """Return the age that the rules give to this kind, in the project that `item` is known to belong to."""
        return self._winner(_harness_of(item), kind, _known_places(item))

    def possible(self, item: Item, kind: Kind) -> Iterator[Age]:
        """Yield the ages for this kind in the other projects that `item` worked in, or may belong to."""
        harness, known = _harness_of(item), _known_places(item)
        for place in _other_places(item):
            if (age := self._winner(harness, kind, (place,))) and age.rule and age.rule.project:
                yield age
        is_unknown = has_unknown_project(item) or (item.project is None and KINDS[kind].is_archive)
        # A guess at a gone worktree's repository does not say where in the repository the session ran.
        around = [item.path, *(() if item.main_project else item.pinned_places)]
        for path in (path for paths in self.spellings.values() for path in paths):
            may_belong = item.repository_unknown or (is_unknown and may_be_in(item, path))
            could_apply = may_belong or any(is_within(path, each) for each in around) or is_refiled_under(item, path)
            is_new = could_apply and not any(lies_in(place, path) for place in known)
            if is_new and (age := self._winner(harness, kind, (path,))):
                yield age._replace(is_certain=not may_belong)

    def elsewhere(self, item: Item, kind: Kind, usual: int) -> Iterator[Age]:
        """Yield the age in each place outside its project and its store where a session worked, with a rule or not."""
        own = (*_known_places(item), *(target.root for target in item.targets))
        for place in item.directories:
            if not any(is_within(place, each) or is_within(each, place) for each in own):
                yield self._winner(_harness_of(item), kind, (place,)) or Age(usual)

    def matches(self, rule: Rule, item: Item) -> bool:
        """Say whether the rule names the item's harness and one of its projects, whatever the item's kind."""
        return self._covers(rule, _harness_of(item), (*_known_places(item), *_other_places(item)))

    def _covers(self, rule: Rule, harness: str, places: Sequence[str]) -> bool:
        if rule.harness not in (None, harness):
            return False
        return not rule.project or any(lies_in(place, path) for place in places for path in self.spellings[rule])

    def _winner(self, harness: str, kind: Kind, places: tuple[str, ...]) -> Age | None:
        """Find the most specific rule that sets this kind's age. If neither of two is, the longer age wins."""
        if (key := (harness, kind, places)) not in self._winners:
            found = [rule for rule, ages in self._ages.items() if kind in ages and self._covers(rule, harness, places)]
            best = (rule for rule in found if not any(self._outranks(other, rule) for other in found))
            self._winners[key] = max((Age(self._ages[rule][kind], rule) for rule in best), key=_SECONDS, default=None)
        return self._winners[key]

    def _outranks(self, rule: Rule, other: Rule) -> bool:
        is_inside, is_around = self._is_inside(rule, other), self._is_inside(other, rule)
        return is_inside and (not is_around or (rule.harness is not None and other.harness is None))

    def _is_inside(self, rule: Rule, other: Rule) -> bool:
        """Say whether a rule's project is at or under the other's. A rule without a project is around all."""
        outer = self.spellings[other]
        return not outer or any(lies_in(inner, path) for inner in self.spellings[rule] for path in outer)


@dataclass(frozen=True, slots=True, kw_only=True)
class AgeRules:
    """All the rules that hold for one scan or plan."""

    own: RuleSet = field(default_factory=lambda: RuleSet({}))  # These replace the usual ages, longer or shorter.
    others: Sequence[RuleSet] = ()  # Those of the settings at the time of an apply. They can only lengthen an age.
    requested_seconds: int | None = None  # `--older-than`, which also holds where a rule is shorter.

    def __bool__(self) -> bool:
        return any(rules.spellings for rules in (self.own, *self.others))

    def age_of(self, item: Item, usual: Mapping[Kind, int], sessions: Sequence[Item] = ()) -> Age:
        """Return how long the item must have been idle. `sessions` are those that a subagent belongs to."""
        ages = [self.own.deciding(item, item.kind) or Age(usual[item.kind]), Age(self.requested_seconds or 0)]
        if ages[0].rule and ages[0].rule.project:
            ages += self.own.elsewhere(item, item.kind, usual[item.kind])
        for rules, each in product((self.own, *self.others), (item, *sessions)):
            ages += filter(None, [rules.deciding(each, item.kind), *rules.possible(each, item.kind)])
        return max(ages, key=_SECONDS)


def _harness_of(item: Item) -> str:
    return item.archived_from or item.harness


def _known_places(item: Item) -> tuple[str, ...]:
    """Return the item's project in each spelling: as recorded, behind a link, and in a worktree's main checkout."""
    own = item.path if item.in_project or KINDS[item.kind].nests else None
    return tuple(filter(None, (item.project, item.real_project, item.main_project, own)))


def _other_places(item: Item) -> list[str]:
    """Return the other directories that a session worked in, and the repositories that its worktree was traced to.

    An item that belongs to no project or session, such as the user's own log outside git, counts where it lies.
    """
    is_loose = not (item.project or item.session or item.group)
    return [*item.directories, *item.pinned_places, *([item.path] if is_loose else ())]
