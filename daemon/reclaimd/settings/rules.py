"""Checks the `[[rules]]` against each other, and brings them into the form that the policy uses."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from reclaimd.model import FLOOR_SECONDS
from reclaimd.ordering import group_by
from reclaimd.settings import Rule, Settings
from reclaimd.units import spell_age

# An agent's checkouts count as these harnesses', so a rule for the agent would never apply to them.
_HARNESS_OF_AGE = {"worktree": "worktrees", "build_output": "worktrees", "cargo_target": "cargo"}


def rule_mistakes(rules: Sequence[Rule], harnesses: Collection[str]) -> Iterator[str]:
    """Yield each mistake, with the number of its rule in the file."""
    earlier: dict[tuple[str | None, str | None, str], tuple[int, int]] = {}
    for number, rule in enumerate(rules, 1):
        if not (rule.project or rule.harness):
            yield f"rule {number}: it needs `project`, `harness` or both; ages for everything go in [older_than]"
        if rule.harness is not None and rule.harness not in harnesses:
            yield f"rule {number}: harness: {rule.harness!r} is not one of {', '.join(harnesses)}"
        if not (ages := rule.by_key()):
            yield f'rule {number}: it sets no age; add one, such as transcript = "365d"'
        for key, seconds in ages.items():
            if seconds < FLOOR_SECONDS:
                yield f"rule {number}: {key}: {spell_age(seconds)} is too short, since nothing under 48h is deleted"
            if rule.harness and rule.harness != (meant := _HARNESS_OF_AGE.get(key, rule.harness)):
                yield f'rule {number}: {key}: {rule.harness} has none; put it in a rule with harness = "{meant}"'
            first, agreed = earlier.setdefault((rule.project, rule.harness, key), (number, seconds))
            if agreed != seconds:
                both = f"{spell_age(agreed)} and {spell_age(seconds)}"
                yield f"rules {first} and {number}: both are for {rule.subject}, but set {key} to {both}; remove one"


def settled_rules(settings: Settings) -> tuple[Rule, ...]:
    """Merge the rules that tie, and let a long age for conversations hold for their subagents and archives too."""
    usual, settled = settings.older_than, []
    for tied in group_by(settings.rules, lambda rule: (rule.project, rule.harness)).values():
        ages: dict[str, Any] = {key: seconds for rule in tied for key, seconds in rule.by_key().items()}
        # A rescued copy is all that remains of a conversation that its harness has deleted.
        if (longest := max(ages.get("transcript", 0), ages.get("subagent", 0))) > usual.archive:
            ages.setdefault("archive", longest)
        if ages.get("transcript", 0) > usual.transcript:
            ages.setdefault("subagent", max(ages["transcript"], usual.subagent))
        settled.append(replace(tied[0], **ages))
    return tuple(settled)
