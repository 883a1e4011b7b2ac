"""A `cleanup` dry run or receipt as text: a line per item, so that no path is ever cut."""

from collections.abc import Iterator, Sequence

from reclaimd.kinds import CONVERSATIONS, Category, Kind
from reclaimd.model import Classification, Judged
from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.manifest import Manifest, open_manifest
from reclaimd.reclaim.results import Outcome
from reclaimd.reports.plan import shortfall_lines
from reclaimd.reports.receipt import receipt_place
from reclaimd.reports.terminal import label
from reclaimd.scan.scanning import Request
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain, shorten_home
from reclaimd.units import format_age, format_size

_GOING = (Classification.CANDIDATE, Classification.DELETED)
_COMPACTED = "compacted"
_TITLE_CHARACTERS = 36


def apply_document(
    context: Context, request: Request, plan: Manifest | None, receipt: Document | None, left_out: Sequence[Judged]
) -> Document:
    """The receipt, if anything reached the inbox, with the items that were kept before they did."""
    kept = item_documents(left_out, context.env.now(), context.env)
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
        summary = {"freed_bytes": 0, "freed_bytes_by_harness": {}, "archive_bytes": 0, "free_in_databases_bytes": 0}
        receipt = {"summary": summary, "result": "complete", "at": context.env.now(), "databases": [], "notes": []}
    result = "partial" if kept else receipt["result"]
    return receipt | document | {"summary": receipt["summary"] | document["summary"], "result": result}


def cleanup_lines(context: Context, document: Document, *, include_skipped: bool) -> Iterator[str]:
    home, summary, applied = context.env.home, document["summary"], document["mode"] == "apply"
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
    yield from _after_apply(context, document) if applied else _after_dry_run(context, document, include_skipped)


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
    """A session's path does not say which it is, and may be a database or a directory that stays."""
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


def _after_dry_run(context: Context, document: Document, include_skipped: bool) -> Iterator[str]:
    summary = document["summary"]
    if summary["skipped"] and not include_skipped:
        yield "--include-skipped says why each skipped item stays."
    if not summary["candidates"]:
        return
    if document["plan"] is None:
        yield "An age below 48h only reports. Use 48h or more to be able to --apply."
        return
    going = [item for item in document["items"] if item["classification"] in _GOING]
    if any(item["rows"] or item["kind"] == Kind.DATABASE for item in going):
        with context.state.history() as history:
            manifest = open_manifest(history, document["plan"]["id"], context.env.now())
        yield from shortfall_lines(context, manifest.items)
    if any(item["kind"] in CONVERSATIONS for item in going):
        yield "Deleted conversations cannot be recovered."
        yield f"Every path: reclaimd show {document['plan']['id']}"
    if document["older_than_seconds"] is None:
        yield f"Nothing was deleted. Next: reclaimd approve {document['plan']['id']}"
    else:
        yield "Nothing was deleted. To delete these, run the same command with --apply."


def _after_apply(context: Context, document: Document) -> Iterator[str]:
    home = context.env.home
    if document["plan"] is None:
        yield "The dry run had no candidates, so there was nothing to delete."
    elif document["summary"]["deleted"] or context.state.receipt(document["plan"]["id"]):
        yield from map(plain, document["notes"])
        for database in document["databases"]:
            if inside := database["free_inside_bytes"]:
                yield f"{format_size(inside)} is free inside {shorten_home(database['path'], home)}:"
                yield f"    {plain(database['not_compacted'])}"
        place = receipt_place(context, document["plan"]["id"])
        yield f"Freed {format_size(document['summary']['freed_bytes'])}. Receipt: {place}"
