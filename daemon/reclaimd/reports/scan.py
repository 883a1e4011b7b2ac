"""A scan, for people and for scripts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from reclaimd.model import Classification, Judged
from reclaimd.planning.context import Context
from reclaimd.planning.documents import Document, item_documents, report_document
from reclaimd.planning.manifest import Manifest
from reclaimd.planning.scan import Scan
from reclaimd.reports.terminal import console, label, print_lines, verdict_word
from reclaimd.text import count, plain, short_path
from reclaimd.units import format_age, format_date, format_size

_LARGEST, _OLDEST = 6, 3
_STYLES = {Classification.CANDIDATE: "green", Classification.AMBIGUOUS: "yellow", Classification.RUNNING: "cyan"}


def scan_document(context: Context, scan: Scan, plan: Manifest | None) -> Document:
    document = report_document(
        context,
        mode="dry-run",
        caller=scan.request.caller,
        older_than_seconds=scan.request.older_than_seconds,
        plan=plan,
        items=item_documents(scan.shown, scan.at, context.env),
        errors=sum(verdict.failed_read for _item, verdict in scan.shown),
    )
    return document | {"notes": [note._asdict() for note in scan.notes]}


def print_scan(context: Context, scan: Scan, plan: Manifest | None, *, include_skipped: bool) -> None:
    out = console()
    by_harness = {name: [each for each in scan.shown if each.item.harness == name] for name in scan.harnesses}
    by_harness = {name: shown for name, shown in by_harness.items() if shown or scan.other.get(name)}
    out.print(_headline(scan.shown, len(by_harness)))
    if by_harness:
        out.print("", _subtotals(scan, by_harness), sep="\n")
    for name, shown in by_harness.items():
        for part in _harness_section(context, scan, name, shown, include_skipped=include_skipped):
            out.print(part)
    print_lines(["", *_ending(context, scan, plan)])


def _size(shown: Sequence[Judged], *, candidates: bool | None = None) -> int:
    return sum(item.size_bytes for item, verdict in shown if candidates in (None, verdict.is_candidate))


def _headline(shown: Sequence[Judged], harnesses: int) -> Text:
    found = f"{count(len(shown), 'item')}, {format_size(_size(shown))}, in {count(harnesses, 'harness', 'harnesses')}"
    candidates = sum(verdict.is_candidate for _item, verdict in shown)
    reclaimable = f"{format_size(_size(shown, candidates=True))} reclaimable in {count(candidates, 'item')}"
    return Text.assemble(
        f"{found}: ", (reclaimable, "green") if candidates else "nothing reclaimable", ".", style="bold"
    )


def _subtotals(scan: Scan, by_harness: dict[str, list[Judged]]) -> Table:
    figures = ("Items", "Reclaimable", "Kept", *(["Other"] if scan.other else []), "Total")
    table = Table("Harness", *(Column(name, justify="right") for name in figures), box=None, pad_edge=False)
    for name, shown in by_harness.items():
        sizes = [
            _size(shown, candidates=True),
            _size(shown, candidates=False),
            *([scan.other[name]] if scan.other else []),
        ]
        table.add_row(label(name), f"{len(shown):,}", *map(format_size, (*sizes, sum(sizes))))
    return table


def _harness_section(
    context: Context, scan: Scan, name: str, shown: list[Judged], *, include_skipped: bool
) -> Iterator[RenderableType]:
    yield Text(f"\n{label(name)}", style="bold")
    by_size = sorted(shown, key=lambda each: -each.item.size_bytes)
    oldest = sorted(by_size[_LARGEST:], key=lambda each: each.item.last_activity)[:_OLDEST]
    featured = {each.item.id for each in (*by_size[:_LARGEST], *oldest)}
    if include_skipped or len(shown) == len(featured) + 1:
        featured |= {item.id for item, verdict in shown if not (include_skipped and verdict.is_candidate)}
    if shown:
        yield _item_table(context, scan, [each for each in by_size if each.item.id in featured])
    if rest := [each for each in shown if each.item.id not in featured]:
        words = Counter(verdict_word(verdict.classification) for _item, verdict in rest)
        verdicts = ", ".join(f"{number:,} {word}" for word, number in words.most_common())
        yield Text(f"… and {len(rest):,} more, {format_size(_size(rest))}: {verdicts}", style="dim")
    for note in (note.text for note in scan.notes if note.harness == name):
        yield Text(plain(note.replace(context.env.home + "/", "~/")))


def _item_table(context: Context, scan: Scan, shown: Sequence[Judged]) -> Table:
    table = Table(
        Column("Age", justify="right", no_wrap=True),
        Column("Size", justify="right", no_wrap=True),
        Column("Kind", no_wrap=True),
        Column("Title", ratio=1, no_wrap=True),
        Column("Verdict and why", ratio=1, overflow="fold"),
        box=None,
        pad_edge=False,
        expand=True,
    )
    home = context.env.home
    for item, verdict in shown:
        place = item.project or (item.group.directory if item.group else "")
        why = "; ".join(filter(None, (verdict.reason, item.note))).replace(home + "/", "~/")
        table.add_row(
            format_age(scan.at - item.last_activity),
            format_size(item.size_bytes),
            item.kind,
            Text.assemble(plain(item.title), (f"  {short_path(place, home)}", "dim")),
            Text.assemble(
                (verdict_word(verdict.classification), _STYLES.get(verdict.classification, "")), f": {plain(why)}"
            ),
        )
    return table


def _ending(context: Context, scan: Scan, plan: Manifest | None) -> list[str]:
    if plan:
        return [
            f"Nothing was deleted. The plan is valid until {format_date(plan.expires)}:",
            f"  {short_path(context.state.plan_file(plan.id), context.env.home)}",
            f"Next: reclaimd approve {plan.id}    (every path: reclaimd show {plan.id})",
        ]
    if not scan.harnesses:
        return ["No agent's storage was found, so there is no plan."]
    if scan.below_floor:
        return ["An age below 48h only reports, so there is no plan. Use 48h or more to get one."]
    return ["Nothing qualifies, so there is no plan. `--include-skipped` says why each item stays."]
