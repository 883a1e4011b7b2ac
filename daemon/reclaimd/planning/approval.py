"""Turns a user's choice into a plan file in the inbox."""

import secrets
from dataclasses import replace

from reclaimd import policy
from reclaimd.errors import PlanRefused, ReclaimdError
from reclaimd.model import Caller, Judged
from reclaimd.planning.ballot import (
    MAX_FILE_BYTES,
    Ballot,
    check_ballot,
    chosen_items,
    full_ballot,
    parse_ballot,
    render_ballot,
    struck_items,
)
from reclaimd.planning.context import Context
from reclaimd.planning.manifest import Manifest
from reclaimd.planning.pins import load_pins
from reclaimd.planning.state import write_atomically


def starting_ballot(context: Context, manifest: Manifest) -> Ballot:
    """The plan file as the user left it: whoever removed a line there and then runs `approve` means to keep it."""
    path = context.state.plan_file(manifest.id)
    try:
        with open(path, "rb") as file:
            ballot = parse_ballot(file.read(MAX_FILE_BYTES + 1))
        check_ballot(manifest, replace(ballot, approved=True))
    except FileNotFoundError:
        return full_ballot(manifest)
    except PlanRefused as refused:
        raise ReclaimdError(f"{path}: {refused}", remedy="Or remove the file to start from the whole plan.") from None
    return replace(ballot, plan=manifest.id, approved=False)


def leave_out_kept(context: Context, manifest: Manifest, ballot: Ballot, caller: Caller) -> tuple[Ballot, list[Judged]]:
    """Drop the lines that are already known to stay, and say which, so that the preview is what will happen.

    The service knows only the manifest's caller, so this is also what protects the approver's session and repository.
    """
    keep = replace(context.keep_rules(), last_per_project=0)  # That rule needs the sessions outside the plan too.
    rules = policy.Rules(
        older_than_seconds=manifest.older_than_seconds, caller=caller, keep=keep, pins=load_pins(context)
    )
    left_out: list[Judged] = []
    while True:
        staying = {item.id for item in manifest.items} - {item.id for item in chosen_items(manifest, ballot)}
        rules = replace(rules, struck=struck_items(manifest, ballot))
        verdicts = policy.judge(manifest.items, rules, now=context.env.now(), live={}, staying=staying)
        dropped = {}
        for line in ballot.delete:
            items = manifest.lines[line]
            kept = [verdicts[item.id] for item in items if not verdicts[item.id].is_candidate]
            if len(kept) == len(items) or any(any(policy.caller_vetoes(item, caller)) for item in items):
                dropped[line] = [Judged(item, kept[0]) for item in items]
        if not dropped:
            return ballot, left_out
        left_out += [each for judged in dropped.values() for each in judged]
        delete = tuple(line for line in ballot.delete if line not in dropped)
        ballot = replace(ballot, delete=delete, filtered=(*ballot.filtered, *dropped))


def submit(context: Context, manifest: Manifest, ballot: Ballot) -> str:
    """Put the approved plan file in the inbox, and return its name there."""
    name = f"{manifest.id}-{secrets.token_hex(3)}.toml"
    write_atomically(f"{context.state.inbox}/{name}", render_ballot(manifest, replace(ballot, approved=True), context))
    return name
