"""Notifications that failed, per target, until they are delivered or too old to matter."""

from collections.abc import Mapping
from typing import NamedTuple

from reclaimd.history.store import History, pack, unpack

# A target that comes back after a long time gets the newest few messages, not a flood.
WAITING_PER_TARGET = 5


class Delivery(NamedTuple):
    id: int
    target: str
    message: Mapping[str, str]
    created: float
    tried: float
    problem: str | None


def add_delivery(history: History, target: str, message: Mapping[str, str], at: float, problem: str) -> None:
    history.execute("INSERT INTO deliveries VALUES (NULL, ?, ?, ?, ?, ?)", (target, pack(message), at, at, problem))
    newest = "SELECT id FROM deliveries WHERE target = :target ORDER BY id DESC LIMIT :kept"
    history.execute(
        f"DELETE FROM deliveries WHERE target = :target AND id NOT IN ({newest})",
        {"target": target, "kept": WAITING_PER_TARGET},
    )


def waiting_deliveries(history: History) -> list[Delivery]:
    """Oldest first."""
    rows = history.execute("SELECT id, target, message, created, tried, problem FROM deliveries ORDER BY id")
    return [Delivery(key, target, unpack(message), *rest) for key, target, message, *rest in rows]


def note_attempt(history: History, target: str, at: float, problem: str | None) -> None:
    """What one attempt showed holds for everything that waits for the target."""
    history.execute("UPDATE deliveries SET tried = ?, problem = ? WHERE target = ?", (at, problem, target))


def drop_delivery(history: History, delivery: Delivery) -> None:
    history.execute("DELETE FROM deliveries WHERE id = ?", (delivery.id,))


def failing_targets(history: History) -> list[str]:
    """A line for each, with the cause and the remedy, and without secrets."""
    sql = "SELECT problem, max(id) FROM deliveries WHERE problem IS NOT NULL GROUP BY target ORDER BY min(id)"
    return [problem for problem, _newest in history.execute(sql)]
