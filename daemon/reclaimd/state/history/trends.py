"""How the stores changed over a period: their sizes, what reclaimd freed, and what disappeared without it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reclaimd.state.history.store import History, unpack
from reclaimd.units import HOUR

_NEAR_ENOUGH_SECONDS = 12 * HOUR


class Point(NamedTuple):
    at: float
    sizes: Mapping[str, int]  # By harness.


class Change(NamedTuple):
    name: str
    size_bytes: int
    change_bytes: int


class Loss(NamedTuple):
    conversations: int = 0
    size_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class Trend:
    """How sizes changed from the first point to the last. Harnesses and projects come largest first."""

    points: Sequence[Point] = ()
    harnesses: Sequence[Change] = ()
    projects: Sequence[Change] = ()
    freed: Mapping[str, int]
    vanished: Mapping[str, Loss]

    @property
    def total(self) -> Change:
        sizes, changes = [each.size_bytes for each in self.harnesses], [each.change_bytes for each in self.harnesses]
        return Change("Total", sum(sizes), sum(changes))

    @property
    def growing(self) -> list[Change]:
        """The projects that grew, fastest first."""
        return sorted((each for each in self.projects if each.change_bytes > 0), key=lambda each: -each.change_bytes)


class _Kept(NamedTuple):
    scan: int
    at: float


def add_loss(history: History, at: float, harness: str, loss: Loss) -> None:
    history.execute("INSERT INTO vanished VALUES (?, ?, ?, ?)", (at, harness, *loss))


def read_trend(history: History, now: float, period_seconds: float, apart: Container[str] = ()) -> Trend:
    """Read the trend from the kept scan that is nearest the start of the period to the latest whole scan.

    The sizes of the sources that count `apart` are left out.
    """
    rows = history.execute("SELECT id, at FROM projects JOIN scans ON id = scan ORDER BY id")
    kept, start = [_Kept(*row) for row in rows], now - period_seconds
    if not kept:
        return Trend(freed=_freed(history, start), vanished={})
    first, last = _baseline(kept, start, min(_NEAR_ENOUGH_SECONDS, period_seconds / 10)), kept[-1]
    points = _points(history, first, last, apart)
    # Before the very first scan there is no earlier period that could have counted it.
    freed = _freed(history, min(start, first.at) if first == kept[0] else first.at)
    sql = "SELECT harness, sum(conversations), sum(bytes) FROM vanished WHERE at > ? GROUP BY harness"
    vanished = {harness: Loss(*loss) for harness, *loss in history.execute(sql, (first.at,))}
    harnesses = {*freed, *vanished, *(name for point in points for name in point.sizes)}
    return Trend(
        points=points,
        harnesses=_changes(points[0].sizes, {name: points[-1].sizes.get(name, 0) for name in harnesses}),
        projects=_changes(_projects(history, first), _projects(history, last)),
        freed=freed,
        vanished=vanished,
    )


def sample(points: Sequence[Point], number: int) -> list[Point]:
    """Return the sizes at evenly spaced times, from the first point to the last. A size counts until the next scan."""
    start, end, index, samples = points[0].at, points[-1].at, 0, [points[0]]
    for step in range(1, number - 1):
        at = start + (end - start) * step / (number - 1)
        while index + 1 < len(points) and points[index + 1].at <= at:
            index += 1
        samples.append(Point(at, points[index].sizes))
    return [*samples, points[-1]]


def _baseline(kept: Sequence[_Kept], start: float, slack_seconds: float) -> _Kept:
    """Pick the scan that starts the period, even across a gap. Ignore scans made while the clock was ahead."""
    earlier = [each for each in kept[:-1] if each.at <= kept[-1].at] or kept[-1:]
    in_time = [each for each in earlier if each.at <= start + slack_seconds] or earlier
    return min(in_time, key=lambda each: abs(each.at - start))


def _points(history: History, first: _Kept, last: _Kept, apart: Container[str]) -> list[Point]:
    rows = history.execute(
        """SELECT id, at, harness, sum(bytes) FROM scans LEFT JOIN totals ON scan = id
        WHERE whole AND id BETWEEN ? AND ? AND at BETWEEN ? AND ? GROUP BY id, harness""",
        (first.scan, last.scan, first.at, last.at),
    )
    sizes: dict[tuple[float, int], dict[str, int]] = {}
    for scan, at, harness, size in rows:
        sizes.setdefault((at, scan), {}).update({harness: size} if size and harness not in apart else {})
    return [Point(at, each) for (at, _scan), each in sorted(sizes.items())]


def _projects(history: History, kept: _Kept) -> dict[str, int]:
    # A scan that ends just now may have replaced that one.
    row = history.execute("SELECT sizes FROM projects WHERE scan >= ? ORDER BY scan LIMIT 1", (kept.scan,)).fetchone()
    return dict(unpack(row[0]))


def _freed(history: History, since: float) -> dict[str, int]:
    sql = "SELECT harness, sum(bytes) FROM freed JOIN receipts USING (plan) WHERE at >= ? GROUP BY harness"
    return dict(history.execute(sql, (since,)).fetchall())


def _changes(before: Mapping[str, int], after: Mapping[str, int]) -> list[Change]:
    changes = [Change(name, after.get(name, 0), after.get(name, 0) - before.get(name, 0)) for name in {*before, *after}]
    return sorted(changes, key=lambda each: (-each.size_bytes, each.name))
