"""A `cleanup` dry run or receipt. The text has a line per item, so that no path is ever cut."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from reclaimd.kinds import CONVERSATIONS, Category, Kind
from reclaimd.model import Classification, Judged
from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.approving.forecast import Forecast
from reclaimd.reclaim.results import Outcome
from reclaimd.reports.plan import shortfall_lines
from reclaimd.reports.receipt import Applied, receipt_place
from reclaimd.reports.scan import scan_document
from reclaimd.reports.terminal import label
from reclaimd.scan.scanning import Request, Scan
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain, shorten_home
from reclaimd.units import format_age, format_size

_GOING = (Classification.CANDIDATE, Classification.DELETED)
_COMPACTED = "compacted"
_TITLE_CHARACTERS = 36


@dataclass(frozen=True, slots=True, kw_only=True)
class DryRun:
    scan: Scan
    plan: Manifest | None
    forecast: Forecast
    gone: Container[str]  # The projects that no longer exist.


@dataclass(frozen=True, slots=True, kw_only=True)
class Cleaned:
    """What `cleanup --apply` did."""

    request: Request
    plan: Manifest | None = None  # None if the dry run had no candidates.
    applied: Applied | None = None  # None if nothing reached the inbox.
    left_out: Sequence[Judged] = ()  # Kept before they reached it.
    gone: Container[str] = ()

    @property
    def is_complete(self) -> bool:
        return not self.left_out and (self.applied is None or self.applied.is_complete)


def cleanup_document(context: Context, result: DryRun | Cleaned) -> Document:
    """Turn a dry run or an apply into JSON."""
    if isinstance(result, DryRun):
        return scan_document(context, result.scan, result.plan, result.gone)
    return _apply_document(context, result)


def _apply_document(context: Context, cleaned: Cleaned) -> Document:
    """Add the items that were left out to the receipt, or to an empty one."""
    request = cleaned.request
    receipt: Document | None = dict(cleaned.applied.receipt) if cleaned.applied else None
    kept = item_documents(cleaned.left_out, context.env.now(), cleaned.gone)
    for item in kept:
        item |= {"outcome": Outcome.SKIPPED, "removed": [], "missing": [], "failed": [], "not_attempted": item["paths"]}
    document = report_document(
        context,
        mode="apply",
        caller=request.caller,
        older_than_seconds=request.older_than_seconds,
        plan=cleaned.plan,
        items=[*(receipt["items"] if receipt else ()), *kept],
        errors=receipt["summary"]["errors"] if receipt else 0,
    )
    if receipt is None:
        figures = ("freed_bytes", "archive_bytes", "free_in_databases_bytes", "free_space_change_bytes")
        summary = {**dict.fromkeys(figures, 0), "freed_bytes_by_harness": {}}
        receipt = {"summary": summary, "result": "complete", "at": context.env.now(), "databases": [], "notes": []}
    result = "complete" if cleaned.is_complete else "partial"
    return receipt | document | {"summary": receipt["summary"] | document["summary"], "result": result}


def cleanup_lines(context: Context, result: DryRun | Cleaned, *, include_skipped: bool) -> Iterator[str]:
    """Turn a dry run or an apply into text. Its table has the same columns as the JSON."""
    document = cleanup_document(context, result)
    home, summary, applied = context.env.home, document["summary"], isinstance(result, Cleaned)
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
    yield from _after_apply(result, home) if isinstance(result, Cleaned) else _after_dry_run(result, home)


def _table(items: Sequence[Document], home: str) -> Iterator[str]:
    categories = max(len(item["category"]) for item in items)
    actions = max(len(_action(item)) for item in items)

    def row(category: str, action: str, age: str, size: str, path: str) -> str:
        return f"{category:<{categories}}  {action:<{actions}}  {age:>5}  {size:>7}  {path}"

    yield row("CATEGORY", "ACTION", "AGE", "SIZE", "PATH")
    for item in items:
        age, size = format_age(item["age_seconds"]), format_size(item["bytes"])
        yield row(item["category"], _action(item), age, size, shorten_home(item["path"], home))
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


def _after_dry_run(result: DryRun, home: str) -> Iterator[str]:
    """Say what deleting the candidates would cost, and how to go on."""
    if not result.scan.candidates:
        return
    if result.plan is None:
        yield "An age below 48h only reports. Use 48h or more to be able to --apply."
        return
    yield from shortfall_lines(result.forecast, home)
    if any(item.kind in CONVERSATIONS for item in result.scan.candidates):
        yield "Deleted conversations cannot be recovered."
        yield f"Every path: reclaimd show {result.plan.id}"
    if result.scan.request.older_than_seconds is None:
        yield f"Nothing was deleted. Next: reclaimd approve {result.plan.id}"
    else:
        yield "Nothing was deleted. To delete these, run the same command with --apply."


def _after_apply(result: Cleaned, home: str) -> Iterator[str]:
    """Say what was freed, and where the receipt is."""
    if result.plan is None:
        yield "The dry run had no candidates, so there was nothing to delete."
    elif result.applied:
        receipt = result.applied.receipt
        yield from map(plain, receipt["notes"])
        for database in receipt["databases"]:
            if inside := database["free_inside_bytes"]:
                yield f"{format_size(inside)} is free inside {shorten_home(database['path'], home)}:"
                yield f"    {plain(database['not_compacted'] or '')}"
        yield f"Freed {format_size(receipt['summary']['freed_bytes'])}. Receipt: {receipt_place(result.applied, home)}"
