"""A receipt, for people."""

import os
from collections import Counter
from collections.abc import Iterator

from reclaimd.kinds import KINDS
from reclaimd.plans.documents import Document
from reclaimd.reclaim.results import Fate, Outcome
from reclaimd.reports.terminal import label
from reclaimd.state.context import Context
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size


def receipt_headline(receipt: Document) -> str:
    """Figures only, so it may be sent anywhere."""
    outcomes = Counter(item["outcome"] for item in receipt["items"])
    done = " or ".join(sorted({_done(item) for item in receipt["items"]}, reverse=True)) or "deleted"
    deleted = f"{outcomes.pop(Outcome.DELETED, 0):,} of {count(len(receipt['items']), 'item')} {done}"
    rest = "".join(f", {number:,} {outcome.replace('_', ' ')}" for outcome, number in outcomes.items())
    return (
        f"Freed {format_size(receipt['summary']['freed_bytes'])}. The result is {receipt['result']}: {deleted}{rest}."
    )


def receipt_lines(context: Context, receipt: Document, *, every_path: bool = False) -> Iterator[str]:
    home = context.env.home
    yield receipt_headline(receipt)
    freed = receipt["summary"]["freed_bytes_by_harness"]
    width = max(map(len, map(label, freed)), default=0)
    yield from (f"  {label(harness):<{width}}  {format_size(size):>7}" for harness, size in freed.items())
    if archives := sum(bool(item["archive"]) for item in receipt["items"]):
        yield f"That is net of {format_size(receipt['summary']['archive_bytes'])} in {count(archives, 'archive')}."
        yield f"To undo: reclaimd restore --plan {receipt['plan']['id']}"
    for database in receipt["databases"]:
        if database["free_inside_bytes"]:
            size, path = format_size(database["free_inside_bytes"]), shorten_home(database["path"], home)
            inside = f"{size} more is free inside {path}"
            yield f"{inside}, not yet back on the disk: {plain(database['not_compacted'])}."
    for item in receipt["items"]:
        if every_path or item["outcome"] not in (Outcome.DELETED, Outcome.NOT_ATTEMPTED):
            yield ""
            yield from _item_lines(item, every_path=every_path)
    yield ""
    yield from (shorten_home(note, home) for note in receipt["notes"])
    yield f"Receipt: {receipt_place(context, receipt['plan']['id'])}"


def receipt_place(context: Context, plan: str) -> str:
    """Name the receipt's file, or the command that prints it: there is no file after 30 days, or on a full disk."""
    path = context.state.receipt_file(plan)
    return shorten_home(path, context.env.home) if os.path.exists(path) else f"reclaimd show {plan}"


def _done(item: Document) -> str:
    return KINDS[item["kind"]].done


def _item_lines(item: Document, *, every_path: bool) -> Iterator[str]:
    outcome = (_done(item) if item["outcome"] == Outcome.DELETED else item["outcome"]).replace("_", " ").capitalize()
    yield plain(f'{outcome}: {item["harness"]} {item["kind"]} "{item["title"]}" ({item["id"]})')
    if item["outcome"] != Outcome.DELETED and not item["failed"]:
        yield f"    {plain(item['reason'])}"
    yield from (plain(f"    {'failed':<13}  {each['path']}: {each['error']}") for each in item["failed"])
    if every_path:
        for fate in (Fate.REMOVED, Fate.MISSING, Fate.NOT_ATTEMPTED):
            paths = [*item[fate], *(f"{each['path']}/" for each in item["directories"] if each["state"] == fate)]
            paths += [
                f"{count(each['count'], 'row')} in {each['path']}" for each in item["rows"] if each["state"] == fate
            ]
            yield from (f"    {fate.replace('_', ' '):<13}  {plain(path)}" for path in paths)
    if item["archive"]:
        yield f"    {'archived in':<13}  {plain(item['archive'])}"
    if item["remedy"]:
        yield f"    {plain(item['remedy'])}"
