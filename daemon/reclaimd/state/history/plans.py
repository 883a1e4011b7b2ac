"""Manifests, the intent to apply one, and receipts."""

import os
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from reclaimd.host.aside import SetAside
from reclaimd.host.reader import Disturbance
from reclaimd.host.roots import why_unavailable
from reclaimd.state.history.store import History, pack, read_mark, unpack, unpack_head, write_mark
from reclaimd.units import DAY

# Of the plans that it makes unasked, the service keeps this many.
SERVICE_PLANS_KEPT = 4
_REPLACED_KEPT_SECONDS = 30 * DAY
UNFILED_MARK = "receipts without a file"
_SET_ASIDE_MARK = "set aside"


class Origin(StrEnum):
    COMMAND = "command"
    SERVICE = "service"
    DIGEST = "digest"
    ALERT = "alert"  # The alert names its plan, so the service's newer plans do not replace that.


class PlanState(StrEnum):
    OPEN = "open"
    APPLYING = "applying"
    APPLIED = "applied"
    EXPIRED = "expired"
    REPLACED = "replaced"
    DECLINED = "declined"


class PlanEntry(NamedTuple):
    id: str
    created: float
    expires: float
    origin: str
    state: str
    items: int
    size_bytes: int
    intent: str | None = None


_SELECT = "SELECT id, created, expires, origin, state, items, bytes, intent FROM plans"


def add_plan(history: History, entry: PlanEntry, manifest: bytes) -> None:
    history.execute("INSERT INTO plans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*entry, manifest))


def find_plan(history: History, plan: str) -> PlanEntry | None:
    row = history.execute(f"{_SELECT} WHERE id = ?", (plan,)).fetchone() if plan.isascii() else None
    return PlanEntry(*row) if row else None


def newest_plan(history: History) -> PlanEntry | None:
    row = history.execute(f"{_SELECT} ORDER BY rowid DESC LIMIT 1").fetchone()
    return PlanEntry(*row) if row else None


def make_newest(history: History, plan: str) -> None:
    """Make this the plan that `approve` and `show` use by default."""
    newest = "(SELECT max(rowid) FROM plans)"
    history.execute(f"UPDATE plans SET rowid = {newest} + 1 WHERE id = ? AND rowid < {newest}", (plan,))


def owes_receipts(history: History) -> bool:
    """Say whether a plan that was started has no receipt yet, or a receipt has no file yet."""
    return bool(plans_in(history, PlanState.APPLYING) or read_mark(history, UNFILED_MARK))


def plans_in(history: History, state: PlanState) -> list[PlanEntry]:
    """List the plans in this state, newest first."""
    return [PlanEntry(*row) for row in history.execute(f"{_SELECT} WHERE state = ? ORDER BY rowid DESC", (state,))]


def packed_manifest(history: History, plan: str) -> Any:
    """Return a manifest's bytes, or None if the plan is closed."""
    return history.execute("SELECT manifest FROM plans WHERE id = ?", (plan,)).fetchone()[0]


def stored_manifest(history: History, plan: str) -> Any:
    return (packed := packed_manifest(history, plan)) and unpack(packed)


def stored_manifest_head(history: History, plan: str) -> Any:
    """Return a stored manifest without its items."""
    return (packed := packed_manifest(history, plan)) and unpack_head(packed, "items")


def close_plan(history: History, plan: str, state: PlanState) -> None:
    history.execute("UPDATE plans SET state = ?, manifest = NULL WHERE id = ? AND state = 'open'", (state, plan))


def retire_plans(history: History, now: float) -> list[str]:
    """Close what has expired, and the service's older plans. Returns their ids."""
    plans = plans_in(history, PlanState.OPEN)
    unasked = [plan for plan in plans if plan.origin == Origin.SERVICE]
    retired = {plan.id: PlanState.REPLACED for plan in unasked[SERVICE_PLANS_KEPT:]}
    retired |= {plan.id: PlanState.EXPIRED for plan in plans if plan.expires <= now}
    for plan, state in retired.items():
        close_plan(history, plan, state)
    # There can be one for every ten minutes. After a month, "unknown" is as good an answer as "replaced".
    history.execute("DELETE FROM plans WHERE state = 'replaced' AND expires < ?", (now - _REPLACED_KEPT_SECONDS,))
    return list(retired)


def record_intent(history: History, plan: str, choice: str) -> bool:
    """Mark the plan as being applied, and store the choice. Return False if it was no longer open."""
    sql = "UPDATE plans SET state = 'applying', intent = ? WHERE id = ? AND state = 'open'"
    return history.execute(sql, (choice, plan)).rowcount == 1


def add_receipt(history: History, plan: str, at: float, receipt: object, freed: Mapping[str, int]) -> None:
    if find_plan(history, plan) is None:
        return  # The plan's history was set aside meanwhile. The receipt's file remains.
    history.execute("INSERT INTO receipts VALUES (?, ?, ?)", (plan, at, pack(receipt)))
    history.executemany("INSERT INTO freed VALUES (?, ?, ?)", ((plan, *each) for each in freed.items()))
    history.execute("UPDATE plans SET state = 'applied', intent = NULL, manifest = NULL WHERE id = ?", (plan,))


def find_receipt(history: History, plan: str) -> Any:
    row = history.execute("SELECT body FROM receipts WHERE plan = ?", (plan,)).fetchone()
    return unpack(row[0]) if row else None


def applied_before(history: History, at: float) -> set[str]:
    return {plan for (plan,) in history.execute("SELECT plan FROM receipts WHERE at < ?", (at,))}


def receipts_since(history: History, at: float) -> Iterator[Any]:
    return (unpack(body) for (body,) in history.execute("SELECT body FROM receipts WHERE at >= ?", (at,)))


def add_disturbance(history: History, path: str, disturbance: Disturbance) -> None:
    history.execute("INSERT OR REPLACE INTO disturbed VALUES (?, ?, ?)", (os.fsencode(path), *disturbance))


def disturbances(history: History) -> dict[str, Disturbance]:
    return {os.fsdecode(path): Disturbance(*times) for path, *times in history.execute("SELECT * FROM disturbed")}


def add_set_aside(history: History, trees: Iterable[SetAside]) -> None:
    """Record trees that were set aside and not finished, and forget the earlier ones that no longer exist."""
    earlier = (each for each in set_aside(history) if os.path.lexists(each.path) or why_unavailable(each.directory))
    write_mark(history, _SET_ASIDE_MARK, list({each.path: each for each in (*earlier, *trees)}.values()))


def set_aside(history: History) -> list[SetAside]:
    return [SetAside(*fields) for fields in read_mark(history, _SET_ASIDE_MARK) or ()]
