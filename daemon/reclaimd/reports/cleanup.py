"""A `cleanup` dry run or receipt. The text has a line per item, so that no path is ever cut."""

from collections.abc import Iterable, Iterator, Sequence

from reclaimd.kinds import CONVERSATIONS, Category, Kind
from reclaimd.model import Classification, Judged
from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.approving.forecast import Forecast
from reclaimd.reclaim.results import Outcome
from reclaimd.reports.layout import aligned
from reclaimd.reports.plan import shortfall_lines
from reclaimd.reports.receipt import Applied, receipt_place
from reclaimd.reports.terminal import label
from reclaimd.scan.lines import lines_of
from reclaimd.scan.scanning import Request, Scan
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain, shorten_home
from reclaimd.units import format_age, format_size

_GOING = (Classification.CANDIDATE, Classification.DELETED)
_COMPACTED = "compacted"
_TITLE_CHARACTERS = 36


def apply_document(
    context: Context, request: Request, plan: Manifest | None, applied: Applied | None, left_out: Sequence[Judged]
) -> Document:
    """Add the items that were left out before the inbox to the receipt, or to an empty one if nothing was applied."""
    receipt: Document | None = dict(applied.receipt) if applied else None
    kept = item_documents(context, lines_of(left_out), context.env.now())
    for item in kept:
        item |= {"outcome": Outcome.SKIPPED, "removed": [], "missing": [], "failed": [], "not_attempted": item["paths"]}
    document = report_document(
        context,
        mode="apply",
        caller=request.caller,
        older_than_seconds=request.older_than_seconds,
        plan=plan,
        items=[*(receipt["items"] if receipt else ()), *kept],
        errors=receipt["summary"]["errors"] if receipt else 0,
    )
    if receipt is None:
        figures = ("freed_bytes", "archive_bytes", "free_in_databases_bytes", "free_space_change_bytes")
        summary = {**dict.fromkeys(figures, 0), "freed_bytes_by_harness": {}, "archives_elsewhere": False}
        receipt = {"summary": summary, "result": "complete", "at": context.env.now(), "databases": [], "notes": []}
        receipt["approved_by"] = None
    result = "partial" if left_out else receipt["result"]
    return receipt | document | {"summary": receipt["summary"] | document["summary"], "result": result}


def cleanup_lines(document: Document, ending: Iterable[str], home: str, *, include_skipped: bool) -> Iterator[str]:
    """Turn the JSON of a dry run or an apply into text."""
    summary, applied = document["summary"], document["mode"] == "apply"
    yield f"Mode: {document['mode']}"
    yield f"Repository: {shorten_home(document['repo'], home)}"
    # A deletion that was asked for and did not happen is always shown.
    shown = [item for item in document["items"] if applied or include_skipped or item["classification"] in _GOING]
    if shown:
        yield ""
        yield from _table(sorted(shown, key=lambda item: (item["category"], -item["bytes"])), home)
    yield ""
    size = f" ({format_size(summary['candidate_bytes'])})" if summary["candidates"] else ""
    yield (
        f"Summary: {count(summary['candidates'], 'candidate')}{size}, {summary['skipped']:,} skipped, "
        f"{summary['deleted']:,} deleted, {count(summary['errors'], 'error')}"
    )
    if summary["skipped"] and not (applied or include_skipped):
        yield "--include-skipped says why each skipped item stays."
    yield from ending


def _table(items: Sequence[Document], home: str) -> Iterator[str]:
    rows = [("CATEGORY", "ACTION", "AGE".rjust(5), "SIZE".rjust(7))]
    rows += [(it["category"], _action(it), format_age(it["age_seconds"]), format_size(it["bytes"])) for it in items]
    headings, *starts = aligned(rows, right=(2, 3))
    yield f"{headings}PATH"
    for item, start in zip(items, starts, strict=True):
        yield start + shorten_home(item["path"], home)
        details = [f"{each['path']}: {each['error']}" for each in item.get("failed", ())]
        if not details and _action(item) not in (*_GOING, _COMPACTED):
            details.append(shorten_home(item["reason"], home))
        yield from (
            f"    {plain(line)}" for line in (_subject(item), *details, item["note"], item.get("remedy")) if line
        )


def _subject(item: Document) -> str | None:
    """Name a session, since its path does not. Say so if that path is a database or a directory that stays."""
    if item["category"] != Category.SESSIONS:
        return None
    subject = f"{label(item['harness'])} {item['kind']}: {one_line(item['title'], _TITLE_CHARACTERS)}"
    if item["classification"] not in _GOING:
        return subject
    if item["kind"] == Kind.DATABASE:
        return f"{subject} (compacting loses nothing)"
    if rows := [each["count"] for each in item["rows"] if each["path"] == item["path"]]:
        return f"{subject} ({count(rows[0], 'row')}; the file stays)"
    own = (*item["paths"], *(each["path"] for each in item["directories"]))
    return subject if item["path"] in own else f"{subject} (the directory stays)"


def _action(item: Document) -> str:
    outcome = item.get("outcome", Outcome.SKIPPED)
    if outcome == Outcome.DELETED and item["kind"] == Kind.DATABASE:
        return _COMPACTED
    return str(item["classification"] if outcome == Outcome.SKIPPED else outcome)


def dry_run_ending(scan: Scan, plan: Manifest | None, expected: Forecast, home: str) -> Iterator[str]:
    """Say what deleting the candidates would cost, and how to go on."""
    if not scan.candidates:
        return
    if plan is None:
        yield "This is only a report: --apply needs --older-than of 48h or more."
        return
    yield from shortfall_lines(expected, home)
    if any(item.kind in CONVERSATIONS for item in scan.candidates):
        yield "Deleted conversations cannot be recovered."
        yield f"Every path: reclaimd show {plan.id}"
    if scan.request.older_than_seconds is None:
        yield f"Nothing was deleted. Next: reclaimd approve {plan.id}"
    else:
        yield "Nothing was deleted. To delete these, run the same command with --apply."


def apply_ending(plan: Manifest | None, applied: Applied | None, home: str) -> Iterator[str]:
    """Say what was freed, and where the receipt is."""
    if plan is None:
        yield "The dry run had no candidates, so there was nothing to delete."
    elif applied:
        receipt = applied.receipt
        yield from map(plain, receipt["notes"])
        for database in receipt["databases"]:
            if inside := database["free_inside_bytes"]:
                yield f"{format_size(inside)} is free inside {shorten_home(database['path'], home)}:"
                yield f"    {plain(database['not_compacted'] or '')}"
        yield f"Freed {format_size(receipt['summary']['freed_bytes'])}. Receipt: {receipt_place(applied, home)}"
