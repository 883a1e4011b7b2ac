"""A scan, for people and for scripts."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from reclaimd.model import Judged
from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.manifest import Manifest
from reclaimd.reports.item_table import ItemTable, Page
from reclaimd.reports.terminal import PIPE_COLUMNS, Line, label, print_lines, print_styled, terminal, verdict_word
from reclaimd.scan.accounting import Account
from reclaimd.scan.scanning import Scan
from reclaimd.state.context import Context
from reclaimd.text import count, shorten_home
from reclaimd.units import format_date, format_size

_LARGEST, _OLDEST = 6, 3
_OTHER_ENTRIES, _OTHER_SHARE = 3, 0.05


def scan_document(context: Context, scan: Scan, plan: Manifest | None, gone: Container[str]) -> Document:
    """Turn a scan into JSON. `gone` holds the projects that no longer exist."""
    document = report_document(
        context,
        mode="dry-run",
        caller=scan.request.caller,
        older_than_seconds=scan.request.older_than_seconds,
        plan=plan,
        items=item_documents(scan.shown, scan.at, gone),
        errors=sum(verdict.failed_read for _item, verdict in scan.shown),
    )
    harnesses = [_harness_document(scan, name, shown) for name, shown in _by_harness(scan).items()]
    return document | {"harnesses": harnesses, "notes": [note._asdict() for note in scan.notes]}


def _harness_document(scan: Scan, name: str, shown: Sequence[Judged]) -> Document:
    account = scan.accounts.get(name)
    return {
        "harness": name,
        "roots": list(dict.fromkeys(root.path for root in scan.discovery.roots[name] if root.owned)),
        "candidate_bytes": _size(shown, candidates=True),
        "kept_bytes": _size(shown, candidates=False),
        "other_bytes": account and account.other_bytes,
        "elsewhere_bytes": account and sum(account.elsewhere.values()),
        "largest_other": account and [{"path": path, "bytes": size} for path, size in account.largest],
    }


def print_scan(
    context: Context, scan: Scan, plan: Manifest | None, *, include_skipped: bool, remarks: Sequence[str] = ()
) -> None:
    """Print a scan's report. `remarks` are said last, just before the plan."""
    out, by_harness = terminal(), _by_harness(scan)
    page = Page(out.width if out else PIPE_COLUMNS, wraps=out is not None)
    featured = {name: _featured(shown, include_skipped=include_skipped) for name, shown in by_harness.items()}
    table = ItemTable([each for rows in featured.values() for each in rows], page, scan.at, context.env.home)
    lines = [_headline(scan.shown, len(by_harness)), *_subtotals(scan, by_harness)]
    for name, shown in by_harness.items():
        lines += [[], [(label(name), "bold")], *table.lines(featured[name]), *_rest(page, shown, featured[name])]
        if account := scan.accounts.get(name):
            lines += _other(page, account, context.env.home)
        for note in (note.text for note in scan.notes if note.harness == name):
            lines += page.paragraph(shorten_home(note, context.env.home), "yellow")
    lines += [[], *(line for remark in remarks for line in page.paragraph(remark))]
    print_styled(out, lines)
    print_lines(_ending(context, scan, plan))


def _by_harness(scan: Scan) -> dict[str, list[Judged]]:
    """Those of which there is something to say."""
    shown: dict[str, list[Judged]] = {name: [] for name in scan.harnesses}
    for each in scan.shown:
        shown[each.item.harness].append(each)
    noted = {note.harness for note in scan.notes}
    return {name: each for name, each in shown.items() if each or scan.other.get(name) or name in noted}


def _size(shown: Sequence[Judged], *, candidates: bool | None = None) -> int:
    return sum(item.size_bytes for item, verdict in shown if candidates in (None, verdict.is_candidate))


def _headline(shown: Sequence[Judged], harnesses: int) -> Line:
    found = f"{count(len(shown), 'item')}, {format_size(_size(shown))}, in {count(harnesses, 'harness', 'harnesses')}"
    if not (candidates := sum(verdict.is_candidate for _item, verdict in shown)):
        return [(f"{found}: nothing reclaimable.", "bold")]
    reclaimable = f"{format_size(_size(shown, candidates=True))} reclaimable in {count(candidates, 'item')}"
    return [(f"{found}: ", "bold"), (reclaimable, "bold green"), (".", "bold")]


def _subtotals(scan: Scan, by_harness: dict[str, list[Judged]]) -> Iterator[Line]:
    def row(name: str, shown: Sequence[Judged], other: int) -> list[str]:
        sizes = [_size(shown, candidates=True), _size(shown, candidates=False), *([other] if scan.other else [])]
        return [name, f"{len(shown):,}", *map(format_size, (*sizes, sum(sizes)))]

    if not by_harness:
        return
    rows = [(["Harness", "Items", "Reclaimable", "Kept", *(["Other"] if scan.other else []), "Total"], "bold")]
    rows += [(row(label(name), shown, scan.other.get(name, 0)), "") for name, shown in by_harness.items()]
    if len(by_harness) > 1:
        rows.append((row("All", scan.shown, sum(scan.other.values())), "bold"))
    first, *widths = (max(map(len, column)) for column in zip(*(cells for cells, _style in rows), strict=True))
    yield []
    for (name, *figures), style in rows:
        yield [("  ".join([name.ljust(first), *map(str.rjust, figures, widths)]), style)]


def _featured(shown: Sequence[Judged], *, include_skipped: bool) -> list[Judged]:
    """The largest and the oldest few, by size. A line that sums up the rest never stands for a single item."""
    by_size = sorted(shown, key=lambda each: -each.item.size_bytes)
    oldest = sorted(by_size[_LARGEST:], key=lambda each: each.item.last_activity)[:_OLDEST]
    ids = {each.item.id for each in (*by_size[:_LARGEST], *oldest)}
    featured = [each for each in by_size if each.item.id in ids or (include_skipped and not each.verdict.is_candidate)]
    return by_size if len(featured) + 1 == len(shown) else featured


def _rest(page: Page, shown: Sequence[Judged], featured: Sequence[Judged]) -> Iterator[Line]:
    ids = {item.id for item, _verdict in featured}
    if rest := [each for each in shown if each.item.id not in ids]:
        words = Counter(verdict_word(verdict.classification) for _item, verdict in rest)
        verdicts = ", ".join(f"{number:,} {word}" for word, number in words.most_common())
        yield from page.paragraph(f"… and {len(rest):,} more, {format_size(_size(rest))}: {verdicts}", "dim")


def _other(page: Page, account: Account, home: str) -> Iterator[Line]:
    if account.other_bytes:
        entries = [
            f"{shorten_home(path, home)} ({format_size(size)})"
            for path, size in account.largest[:_OTHER_ENTRIES]
            if size >= account.other_bytes * _OTHER_SHARE
        ]
        yield from page.listing(f"Other, never offered: {format_size(account.other_bytes)}.", "Largest:", entries)
    for name, size in account.elsewhere.items():
        yield from page.paragraph(f"Another {format_size(size)} in its directories counts under {label(name)}.", "dim")


def _ending(context: Context, scan: Scan, plan: Manifest | None) -> list[str]:
    if plan:
        return [
            f"Nothing was deleted. The plan is valid until {format_date(plan.expires)}:",
            f"  {shorten_home(context.state.plan_file(plan.id), context.env.home)}",
            f"Next: reclaimd approve {plan.id}  (every path: reclaimd show {plan.id})",
        ]
    if not scan.harnesses:
        return ["No agent's storage was found, so there is no plan."]
    if scan.below_floor:
        return ["An age below 48h only reports, so there is no plan. Use 48h or more to get one."]
    if scan.candidates:
        return ["Nothing was deleted, and no plan could be stored."]
    return ["Nothing qualifies, so there is no plan. `--include-skipped` says why items stay."]
