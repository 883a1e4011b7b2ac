"""A trend, for people and for scripts."""

import time
from collections.abc import Sequence

from rich.table import Column, Table
from rich.text import Text

from reclaimd.plans.documents import FORMAT, Document
from reclaimd.reports.terminal import console, label, print_lines
from reclaimd.state.context import Context
from reclaimd.state.history.trends import Change, Loss, Trend, sample
from reclaimd.text import count, shorten_home
from reclaimd.units import format_date, format_size

_BARS = "▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.-=+*#@"
_SPARK_COLUMNS = 20
_PROJECTS_SHOWN = 8


def trend_document(trend: Trend) -> Document:
    harnesses = [
        {
            "harness": name,
            "bytes": size,
            "change_bytes": change,
            "freed_bytes": trend.freed.get(name, 0),
            "disappeared_bytes": trend.vanished.get(name, Loss()).size_bytes,
            "disappeared_conversations": trend.vanished.get(name, Loss()).conversations,
        }
        for name, size, change in trend.harnesses
    ]
    return {
        "format": FORMAT,
        "scans": [{"at": point.at, "bytes_by_harness": point.sizes} for point in trend.points],
        "harnesses": harnesses,
        "projects": [{"project": name, "bytes": size, "change_bytes": change} for name, size, change in trend.projects],
    }


def print_trend(context: Context, trend: Trend) -> None:
    if not trend.points:
        print_lines(["There is no history yet. It starts with the first `reclaimd scan` that has no filter."])
        return
    out = console()
    out.print(Text(f"Agents hold {format_size(trend.total.size_bytes)}, {change_phrase(trend)}.", style="bold"))
    if trend.harnesses:
        out.print("", _harness_table(trend, _ASCII_BARS if out.options.ascii_only else _BARS), sep="\n")
    if trend.growing:
        out.print("", _project_table(trend.growing[:_PROJECTS_SHOWN], context.env.home), sep="\n")
    scanned = time.strftime("The last scan was on %Y-%m-%d at %H:%M.", time.localtime(trend.points[-1].at))
    out.print("", *removal_sentences(trend), scanned, sep="\n")


def format_change(change_bytes: int) -> str:
    return f"{'+' if change_bytes > 0 else ''}{format_size(change_bytes)}" if change_bytes else "0"


def change_phrase(trend: Trend) -> str:
    if len(trend.points) < 2:
        return "according to the only scan so far"
    change, since = trend.total.change_bytes, format_date(trend.points[0].at)
    movement = f"{'up' if change > 0 else 'down'} {format_size(abs(change))}" if change else "unchanged"
    return f"{movement} since {since}"


def removal_sentences(trend: Trend) -> list[str]:
    """Say what was freed and what disappeared. The sentences contain only figures, so they may be sent anywhere."""
    freed = sum(trend.freed.values())
    return [*([f"reclaimd freed {format_size(freed)}."] if freed else []), *loss_sentences(trend)]


def loss_sentences(trend: Trend) -> list[str]:
    sentences = []
    for harness, (conversations, size) in sorted(trend.vanished.items(), key=lambda each: -each[1].size_bytes):
        including = f", including {count(conversations, 'conversation')}" if conversations else ""
        sentences.append(f"{label(harness)}: {format_size(size)} disappeared without reclaimd{including}.")
    return sentences


def _sparkline(sizes: Sequence[int], bars: str) -> str:
    """Draw sizes as bars, scaled from the lowest to the highest. Small changes stay low, and zero is blank."""
    low, high = min(sizes), max(sizes)
    height = max(high - low, high / 10)
    return "".join(bars[round((size - low) / height * (len(bars) - 1))] if size else " " for size in sizes)


def _harness_table(trend: Trend, bars: str) -> Table:
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Size", "Change", "Freed", "Disappeared"))
    table = Table("Harness", Column("Trend", no_wrap=True, style="cyan"), *figures, box=None, pad_edge=False)
    samples = sample(trend.points, _SPARK_COLUMNS) if len(trend.points) > 1 else trend.points

    def add_row(title: str, change: Change, names: Sequence[str], style: str = "") -> None:
        freed = sum(trend.freed.get(name, 0) for name in names)
        lost = sum(trend.vanished.get(name, Loss()).size_bytes for name in names)
        line = _sparkline([sum(point.sizes.get(name, 0) for name in names) for point in samples], bars)
        removed = (format_size(size) if size else "0" for size in (freed, lost))
        table.add_row(
            title, line, format_size(change.size_bytes), format_change(change.change_bytes), *removed, style=style
        )

    for change in trend.harnesses:
        add_row(label(change.name), change, [change.name])
    if len(trend.harnesses) > 1:
        add_row("Total", trend.total, [change.name for change in trend.harnesses], "bold")
    return table


def _project_table(projects: Sequence[Change], home: str) -> Table:
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Size", "Change"))
    table = Table(Column("Grew most", overflow="fold"), *figures, box=None, pad_edge=False)
    for name, size, change in projects:
        table.add_row(Text(shorten_home(name, home)), format_size(size), format_change(change))
    return table
