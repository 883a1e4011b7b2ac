"""The JSON of `--brief`, which stays under 10 kB however large the home or its titles are."""

import json
from collections.abc import Iterator
from heapq import nlargest
from typing import Any

from reclaimd.plans.documents import Document, item_documents
from reclaimd.reports.free_space import budget_lines, free_space_lines
from reclaimd.reports.next_steps import Scanned
from reclaimd.scan.lines import plan_file_lines, planned_lines
from reclaimd.scan.totals import by_loss
from reclaimd.state.context import Context
from reclaimd.text import clipped

_LIMIT_BYTES = 9_900
ITEMS = 20
# The bytes of a title, and the length of the other lists. The first step that fits is used, and the last always does.
_STEPS = ((300, 20), (150, 10), (100, 6), (80, 4), (60, 3), (40, 2), (30, 1), (20, 0))
_LONG_TEXTS = {"text": 6, "notes": 6, "reason": 3, "remedy": 3, "not_compacted": 3}  # As multiples of a title.
_NEVER_CUT = ("command", "path", "file", "repo")  # Part of one would name something else.
_SHORTENED_LISTS = ("advice", "notes", "databases")


def brief_scan(context: Context, scanned: Scanned, whole: Document) -> Document:
    """Sum up a scan's JSON. The largest are lines of the plan, so each id is one that `approve --item` accepts."""
    scan = scanned.scan
    largest = nlargest(ITEMS, plan_file_lines(scan.candidates), key=lambda line: line.size_bytes)
    item_keys = ("id", "harness", "kind", "loss", "title", "project", "age_seconds", "bytes")
    document = only(whole, "format", "host", "plan", "summary") | {
        "losses": [
            {"loss": loss, "items": len(lines), "bytes": sum(line.size_bytes for line in lines)}
            for loss, lines in by_loss(planned_lines(scan.candidates)).items()
        ],
        "largest": [only(item, *item_keys) for item in item_documents(context, largest, scan.at)],
        "advice": whole["advice"],
        "notes": [*_goal_notes(context, scanned), *whole["notes"]],
    }
    return fitted(document | only(whole, "error"))


def _goal_notes(context: Context, scanned: Scanned) -> Iterator[Document]:
    """Say what the text report says of `--free` or the budget: whether the plan is enough, and how young it goes."""
    home, free_space = context.env.home, scanned.free_space
    lines = (
        free_space_lines(free_space, home) if free_space else budget_lines(scanned.scan, context.settings.ages(), home)
    )
    if text := "\n".join(lines):
        yield {"harness": None, "code": "free" if free_space else "budget", "text": text}


def only(document: Document, *keys: str) -> Document:
    return {key: document[key] for key in keys if key in document}


def fitted(document: Document) -> Document:
    """Shorten the texts and the lists until the document fits. `omitted` counts what each list lost."""
    for title_bytes, rows in _STEPS:
        too_long = [key for key in _SHORTENED_LISTS if len(document.get(key, ())) > rows]
        short: Document = _shortened(document | {key: document[key][:rows] for key in too_long}, "", title_bytes)
        if too_long:
            short["omitted"] = {key: len(document[key]) - rows for key in too_long}
        if len(json.dumps(short)) <= _LIMIT_BYTES:
            break
    return short


def _shortened(value: Any, key: str, title_bytes: int) -> Any:
    if key == "error":  # It is short already.
        return value
    if isinstance(value, dict):
        return {name: _shortened(each, name, title_bytes) for name, each in value.items()}
    if isinstance(value, list):
        return [_shortened(each, key, title_bytes) for each in value]
    if not isinstance(value, str):
        return value
    if key in _NEVER_CUT:
        return value if len(json.dumps(value)) <= 6 * title_bytes else None
    return clipped(value, title_bytes * _LONG_TEXTS.get(key, 1))
