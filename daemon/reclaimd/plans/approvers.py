"""Remembers who approved a plan. The history has this, not the plan file, so no file can name its own approver."""

from typing import Any, NamedTuple

from reclaimd.host.fingerprints import digest
from reclaimd.plans.plan_file import Choice, render_bare_plan_file
from reclaimd.settings import Keep, Rule
from reclaimd.state.history.plans import PlanState, plans_in
from reclaimd.state.history.store import History, read_mark, transaction, write_mark

TERMINAL, SCRIPT, INBOX = "terminal", "script", "inbox"
_MARK = "approvers"


class Approver(NamedTuple):
    name: str = INBOX  # Or TERMINAL, SCRIPT or a harness's name.
    sessions: tuple[str, ...] = ()  # The agent's own, which the apply must keep.
    repositories: tuple[str, ...] = ()  # Where the approver works. The apply keeps what these use.
    # The approver's `[keep]` and `[[rules]]`, since the service may read other settings.
    keep: Keep | None = None
    rules: tuple[Rule, ...] = ()
    folders_on_path: tuple[str, ...] = ()  # The approver's own, which the service's PATH may lack.


def announce(history: History, approver: Approver, file_name: str, choice: Choice) -> None:
    """Record who is about to put this file in the inbox. The records of closed plans are dropped."""
    with transaction(history):
        unfinished = {plan.id for state in (PlanState.OPEN, PlanState.APPLYING) for plan in plans_in(history, state)}
        records = {plan: record for plan, record in _records(history).items() if plan in unfinished}
        record = {"file": _file_digest(file_name, choice), **approver._asdict()}
        record |= {"keep": approver.keep and vars(approver.keep), "rules": list(map(vars, approver.rules))}
        write_mark(history, _MARK, records | {choice.plan: record})


def forget_unless_announced(history: History, file_name: str, choice: Choice) -> None:
    """Drop the plan's record if the file in the inbox is not the one that was announced, or has been edited."""
    records = _records(history)
    if (record := records.pop(choice.plan, None)) and record["file"] != _file_digest(file_name, choice):
        write_mark(history, _MARK, records)


def approver_of(history: History, plan: str) -> Approver:
    """Return who approved a plan that is being applied."""
    record = _records(history).get(plan, {})
    lists = {key: tuple(record.get(key, ())) for key in ("sessions", "repositories", "folders_on_path")}
    keep = Keep.from_json(record["keep"]) if record.get("keep") else None
    rules = tuple(Rule(**rule) for rule in record.get("rules", ()))
    return Approver(record.get("name", INBOX), keep=keep, rules=rules, **lists)


def _records(history: History) -> dict[str, Any]:
    return read_mark(history, _MARK) or {}


def _file_digest(file_name: str, choice: Choice) -> str:
    return digest([file_name, render_bare_plan_file(choice)])
