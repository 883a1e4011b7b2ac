"""Adds the planner's `[keep]` and `[[rules]]` to the applier's. A service or another shell may read other settings."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from reclaimd import policy
from reclaimd.model import FLOOR_SECONDS, Caller
from reclaimd.plans.manifest import Manifest
from reclaimd.policy.ages import AgeRules
from reclaimd.settings import Keep, Rule, Settings
from reclaimd.settings.loading import load_settings
from reclaimd.sources import OWN_PILES, source_named
from reclaimd.sources.base import Search
from reclaimd.state.context import Context, existing_settings, rule_set


def with_planners_keep(context: Context, manifest: Manifest) -> Context:
    """Return a context that keeps whatever the planner kept then, or its settings file keeps now.

    Raises ReclaimdError if that file cannot be read.
    """
    keep = planned = manifest.keep or context.settings.keep
    rules, now = [manifest.rules], context.settings if manifest.settings_file == context.config_file else None
    if (file := manifest.settings_file) and file != context.config_file and existing_settings(file):
        # No default may count: a variable may have lifted it for the planner.
        names = context.harnesses.names
        now = load_settings(file, home=context.env.home, variables={}, harnesses=names, default_keep=planned)
        keep = _stricter(planned, now.keep)
        rules.append(now.rules)
    return replace(also_keeping(context, keep, *rules), withdrawn=_withdrawn(context, manifest, now))


def _withdrawn(context: Context, manifest: Manifest, planners: Settings | None) -> frozenset[str]:
    """Return the ids of the items whose harness either settings turn off, or whose pile the planner has changed."""
    both = (context.settings, planners or context.settings)
    off = {name for name in manifest.roots if not all(each.harness(name).enabled for each in both)}
    roots = _changed_piles(context, manifest, planners) if planners and OWN_PILES in manifest.roots else set()
    return frozenset(
        item.id
        for item in (manifest.items if off or roots else ())
        if item.harness in off or (item.harness == OWN_PILES and item.targets[-1].root in roots)
    )


def _changed_piles(context: Context, manifest: Manifest, planners: Settings) -> set[str]:
    """Return the folders of the plan's own piles that the planner's settings no longer describe in the same way."""
    changed = set(manifest.roots[OWN_PILES])
    with suppress(OSError):
        changed -= set(source_named(OWN_PILES).locate(Search(env=context.env, piles=lambda: planners.piles)))
    return {root.path for root in changed}


def also_keeping(context: Context, keep: Keep, *rules: Sequence[Rule]) -> Context:
    """Add the `[keep]` and `[[rules]]` of other settings."""
    settings = replace(context.settings, keep=_stricter(context.settings.keep, keep))
    return replace(context, settings=settings, planners_rules=(*context.planners_rules, *rules))


def rules_at_apply(context: Context, manifest: Manifest, caller: Caller) -> policy.Rules:
    """Return what a plan's items are judged by now, pins aside. `context` comes from `with_planners_keep`."""
    later = [rule_set(rules) for rules in (context.settings.rules, *context.planners_rules) if rules != manifest.rules]
    planned = manifest.keep or context.settings.keep
    return policy.Rules(
        older_than_seconds={kind: max(age, FLOOR_SECONDS) for kind, age in manifest.older_than_seconds.items()},
        idle_project_seconds=manifest.selection.idle_project_seconds or context.settings.older_than.project,
        age_rules=AgeRules(
            own=rule_set(manifest.rules), others=later, requested_seconds=manifest.requested_age_seconds
        ),
        caller=caller,
        keep=context.keep_rules(lifted=planned.main_sessions if manifest.main_sessions else ()),
        withdrawn=context.withdrawn,
    )


def _stricter(own: Keep, other: Keep) -> Keep:
    return replace(
        own,
        projects=tuple(dict.fromkeys(own.projects + other.projects)),
        named=own.named or other.named,
        last_per_project=max(own.last_per_project, other.last_per_project),
        main_sessions=tuple(dict.fromkeys(own.main_sessions + other.main_sessions)),
        usage=own.usage or other.usage,
    )
