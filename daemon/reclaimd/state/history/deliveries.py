"""The queue of undelivered messages: a row per message and target, until it is delivered or too old to matter."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from reclaimd.state.history.store import History, pack, unpack

# A target that comes back after a long time gets the newest few messages, not a flood.
WAITING_PER_TARGET = 5


class Delivery(NamedTuple):
    id: int
    target: str  # Empty if the message is for every target, and has not been copied to each yet.
    message: Mapping[str, str]
    created: float
    tried: float  # 0 until the first attempt.
    problem: str | None


def add_delivery(history: History, target: str, message: Mapping[str, str], at: float) -> Delivery:
    """Queue a message that has not been tried yet."""
    row = history.execute("INSERT INTO deliveries VALUES (NULL, ?, ?, ?, 0, NULL)", (target, pack(message), at))
    return Delivery(cast(int, row.lastrowid), target, message, at, 0, None)


def waiting_deliveries(history: History) -> list[Delivery]:
    """List the queue, oldest first."""
    rows = history.execute("SELECT id, target, message, created, tried, problem FROM deliveries ORDER BY id")
    return [Delivery(key, target, unpack(message), *rest) for key, target, message, *rest in rows]


def note_attempt(history: History, delivery: Delivery, at: float, problem: str | None) -> None:
    """Record an attempt's result, for this message and for the others that failed to reach the same target."""
    history.execute(
        "UPDATE deliveries SET tried = ?, problem = ? WHERE target = ? AND (tried OR id = ?)",
        (at, problem, delivery.target, delivery.id),
    )
    surplus = "SELECT id FROM deliveries WHERE target = ? AND tried ORDER BY id DESC LIMIT -1 OFFSET ?"
    if problem:
        history.execute(f"DELETE FROM deliveries WHERE id IN ({surplus})", (delivery.target, WAITING_PER_TARGET))


def drop_delivery(history: History, delivery: Delivery) -> None:
    history.execute("DELETE FROM deliveries WHERE id = ?", (delivery.id,))


def failing_targets(history: History) -> list[str]:
    """Return a line for each target that fails, with the cause and the remedy, and without secrets."""
    sql = "SELECT problem, max(id) FROM deliveries WHERE problem IS NOT NULL GROUP BY target ORDER BY min(id)"
    return [problem for problem, _newest in history.execute(sql)]
