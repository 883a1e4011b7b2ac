"""The geometry of the trend chart: stacked areas, in percent of its width and height."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from reclaimd.reports.terminal import label
from reclaimd.state.history.trends import Point
from reclaimd.units import DAY, HOUR, format_size

# As many as the page has colours for. The harnesses beyond share the last.
LAYERS = 6
_STEPS = 400
_TIME_TICKS = 5


class Layer(NamedTuple):
    label: str
    harnesses: Sequence[str]
    outline: str  # An SVG polygon's points.
    share: float  # Of the latest total.


class Tick(NamedTuple):
    place: float
    label: str


class Chart(NamedTuple):
    layers: Sequence[Layer]  # From the bottom up.
    sizes: Sequence[Tick]
    times: Sequence[Tick]  # Empty until the scans are far enough apart to make a trend.


def draw(points: Sequence[Point]) -> Chart:
    start, span = points[0].at, points[-1].at - points[0].at
    last_of_step = {round((point.at - start) / (span or 1) * _STEPS): point for point in points[1:]}
    points = [points[0], *last_of_step.values()]  # More points would not be visible.
    highest = max(sum(point.sizes.values()) for point in points) * 21 // 20  # With some air above it.
    step = _round_step(highest)
    top = step * (highest // step + 1)
    across = [100 * (point.at - start) / (span or 1) for point in points]
    layers, below, latest = [], [0] * len(points), sum(points[-1].sizes.values())
    for names in _stacking(points):
        above = [
            base + sum(point.sizes.get(name, 0) for name in names) for base, point in zip(below, points, strict=True)
        ]
        corners = zip(across + across[::-1], above + below[::-1], strict=True)
        outline = " ".join(f"{x:.2f},{100 - 100 * size / top:.1f}" for x, size in corners)
        title = label(names[0]) if len(names) == 1 else "Others"
        layers.append(Layer(title, names, outline, 100 * (above[-1] - below[-1]) / (latest or 1)))
        below = above
    sizes = [Tick(100 * size / top, format_size(size) if size else "0") for size in range(0, top + 1, step)]
    return Chart(layers, sizes, _time_ticks(start, span) if span >= HOUR else ())


def _stacking(points: Sequence[Point]) -> list[list[str]]:
    weights: Counter[str] = Counter()
    for point in points:
        weights.update(point.sizes)
    names = [name for name, _weight in weights.most_common()]
    return [[name] for name in names[: LAYERS - 1]] + ([names[LAYERS - 1 :]] if len(names) >= LAYERS else [])


def _round_step(highest: int) -> int:
    """Choose the axis step: 1, 2 or 5 times a power of ten, such that five steps exceed `highest`."""
    power: int = 10 ** (len(str(highest // 5)) - 1)
    return next(step for step in (power, 2 * power, 5 * power, 10 * power) if 5 * step > highest)


def _time_ticks(start: float, span: float) -> list[Tick]:
    shape = "%b %Y" if span > 200 * DAY else "%b %d" if span > 5 * DAY else "%a %H:%M"
    places = [step / (_TIME_TICKS - 1) for step in range(_TIME_TICKS)]
    return [Tick(100 * place, time.strftime(shape, time.localtime(start + place * span))) for place in places]
