"""A digest as one HTML page that needs nothing else: no script, font or image."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from reclaimd.reports.digest.content import Digest
from reclaimd.reports.history import format_change, loss_sentences
from reclaimd.reports.terminal import label
from reclaimd.state.history.trends import Point
from reclaimd.units import DAY, HOUR, format_date, format_size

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
    budget: Tick | None


def render_page(digest: Digest) -> str:
    templates = Environment(
        loader=PackageLoader("reclaimd.reports.digest", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"size": format_size, "change": format_change, "date": format_date}
    chart = draw(digest.year, digest.budget.size_bytes if digest.budget else 0)
    layer_of = {name: number for number, layer in enumerate(chart.layers) for name in layer.harnesses}
    return templates.get_template("page.html").render(
        digest=digest,
        chart=chart,
        colours=[layer_of.get(each.name, "none") for each in digest.week.harnesses],
        losses=loss_sentences(digest.week),
    )


def draw(points: Sequence[Point], budget_bytes: int = 0) -> Chart:
    """Lay out the trend as stacked areas, in percent of the chart's width and height."""
    start, span = points[0].at, points[-1].at - points[0].at
    last_of_step = {round((point.at - start) / (span or 1) * _STEPS): point for point in points[1:]}
    points = [points[0], *last_of_step.values()]  # More points would not be visible.
    highest = max(budget_bytes, *(sum(point.sizes.values()) for point in points)) * 21 // 20  # With some air above it.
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
    budget = Tick(100 * budget_bytes / top, f"Budget {format_size(budget_bytes)}") if budget_bytes else None
    return Chart(layers, sizes, _time_ticks(start, span) if span >= HOUR else (), budget)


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
