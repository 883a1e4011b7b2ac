"""A receipt, for people."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from reclaimd.kinds import KINDS, SHRINKS
from reclaimd.ordering import group_by
from reclaimd.plans.documents import Document
from reclaimd.reclaim.gain import NOTABLE_BYTES
from reclaimd.reclaim.results import Fate, Outcome
from reclaimd.reports.messages import Message
from reclaimd.reports.terminal import as_prose, label
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size

_LISTED = 3  # How many items or paths with the same cause are named. The rest are counted.


@dataclass(frozen=True, slots=True)
class Applied:
    """A plan that was applied."""

    receipt: Document
    file: str | None  # The receipt has none after 30 days, or on a full disk.

    @property
    def is_complete(self) -> bool:
        return bool(self.receipt["result"] == "complete")


def receipt_headline(receipt: Document) -> str:
    """Sum up a receipt in one line. The line has no titles or paths, so it may be sent anywhere."""
    outcomes = Counter(item["outcome"] for item in receipt["items"])
    done = " or ".join(sorted({_done(item) for item in receipt["items"]}, reverse=True)) or "deleted"
    deleted = f"{outcomes.pop(Outcome.DELETED, 0):,} of {count(len(receipt['items']), 'item')} {done}"
    rest = "".join(f", {number:,} {outcome.replace('_', ' ')}" for outcome, number in outcomes.items())
    return (
        f"Freed {format_size(receipt['summary']['freed_bytes'])}. The result is {receipt['result']}: {deleted}{rest}."
    )


def receipt_message(receipt: Document) -> Message:
    """Word the notification that a plan was applied."""
    body = f"{receipt_headline(receipt)}\nThe receipt: reclaimd show {receipt['plan']['id']}"
    return Message(f"reclaimd freed {format_size(receipt['summary']['freed_bytes'])}", body, body)


def receipt_lines(applied: Applied, home: str, *, every_path: bool = False) -> Iterator[str]:
    """Say what was freed, and what went wrong. With `every_path`, list every item in full."""
    receipt = applied.receipt
    yield receipt_headline(receipt)
    freed = receipt["summary"]["freed_bytes_by_harness"]
    width = max(map(len, map(label, freed)), default=0)
    yield from (f"  {label(harness):<{width}}  {format_size(size):>7}" for harness, size in freed.items())
    change = receipt["summary"].get("free_space_change_bytes")
    if change is not None and receipt["summary"]["freed_bytes"] >= NOTABLE_BYTES:
        yield f"Measured on the disk, free space {'fell' if change < 0 else 'rose'} by {format_size(abs(change))}."
    if archives := [item["archive"] for item in receipt["items"] if item["archive"]]:
        packed = f"{format_size(receipt['summary']['archive_bytes'])} in {count(len(archives), 'archive')}"
        is_elsewhere = receipt["summary"].get("archives_elsewhere")
        yield f"Another disk now has {packed}." if is_elsewhere else f"That is after subtracting {packed}."
        # The service, or a variable set for one command, may have put them where the next command would not look.
        data_home = archives[0].rsplit("/", 3)[0]
        variable = "" if data_home == f"{home}/.local/share" else plain(f"XDG_DATA_HOME={shlex.quote(data_home)} ")
        yield f"To undo: {variable}reclaimd restore --plan {receipt['plan']['id']}"
    for database in receipt["databases"]:
        if database["free_inside_bytes"]:
            size, path = format_size(database["free_inside_bytes"]), shorten_home(database["path"], home)
            inside = f"{size} more is free inside {path}"
            yield f"{inside}, not yet back on the disk: {plain(database['not_compacted'] or '')}."
    if every_path:
        for item in receipt["items"]:
            yield from ("", *_item_lines(item, every_path=True))
    else:
        yield from _trouble_lines(receipt)
    yield ""
    yield from as_prose(shorten_home(note, home) for note in receipt["notes"])
    if every_path and "approved_by" in receipt:
        yield f"Approved by: {label(receipt['approved_by'])}"
    yield f"Receipt: {receipt_place(applied, home)}"


def receipt_place(applied: Applied, home: str) -> str:
    """Name the receipt's file or, if it has none, the command that prints it."""
    return shorten_home(applied.file, home) if applied.file else f"reclaimd show {applied.receipt['plan']['id']}"


def _trouble_lines(receipt: Document) -> Iterator[str]:
    """List the items that failed or were skipped. Many with one cause are listed together."""
    troubled = (item for item in receipt["items"] if item["outcome"] not in (Outcome.DELETED, Outcome.NOT_ATTEMPTED))
    by_cause = group_by(troubled, lambda item: (item["outcome"], item["reason"], item["remedy"]))
    for (outcome, reason, remedy), items in by_cause.items():
        if len(items) <= _LISTED:
            yield from (line for item in items for line in ("", *_item_lines(item, every_path=False)))
            continue
        size = format_size(sum(item["bytes"] for item in items))
        yield from ("", f"{outcome.capitalize()}: {count(len(items), 'item')}, {size}", f"    {plain(reason)}")
        yield from (f"      {_item_name(item)}" for item in items[:_LISTED])
        yield f"      and {len(items) - _LISTED:,} more: reclaimd show {receipt['plan']['id']}"
        if remedy:
            yield f"    {plain(remedy)}"


def _item_name(item: Document) -> str:
    return plain(f'{item["harness"]} {item["kind"]} "{item["title"]}" ({item["id"]})')


def _failure_lines(item: Document, *, every_path: bool) -> Iterator[str]:
    """List an item's paths that could not be removed. A group of logs can have thousands with one cause."""
    for error, paths in group_by(item["failed"], lambda each: each["error"]).items():
        listed = paths if every_path else paths[:_LISTED]
        yield from (plain(f"    {'failed':<13}  {each['path']}: {error}") for each in listed)
        if more := len(paths) - len(listed):
            yield f"    {'':<13}  and {more:,} more, which `reclaimd show` lists"


def _done(item: Document) -> str:
    if item["kind"] in SHRINKS and item["outcome"] == Outcome.DELETED:
        states = {each["state"] for each in item.get("compressed", ())} | {each["state"] for each in item["rows"]}
        if Fate.REMOVED not in states:  # Its session was deleted instead.
            return "deleted"
    return KINDS[item["kind"]].done


def _item_lines(item: Document, *, every_path: bool) -> Iterator[str]:
    """Say what became of one item."""
    outcome = (_done(item) if item["outcome"] == Outcome.DELETED else item["outcome"]).replace("_", " ").capitalize()
    yield f"{outcome}: {_item_name(item)}"
    if item["outcome"] != Outcome.DELETED and not item["failed"]:
        yield f"    {plain(item['reason'])}"
    yield from _failure_lines(item, every_path=every_path)
    if every_path:
        by_fate = {
            Fate.REMOVED: item["removed"],
            Fate.MISSING: item["missing"],
            Fate.NOT_ATTEMPTED: item["not_attempted"],
        }
        for fate, files in by_fate.items():
            paths = [*files, *(f"{each['path']}/" for each in item["directories"] if each["state"] == fate)]
            paths += [
                f"{count(each['count'], 'row')} in {each['path']}" for each in item["rows"] if each["state"] == fate
            ]
            yield from (f"    {fate.replace('_', ' '):<13}  {plain(path)}" for path in paths)
        for each in item.get("compressed", ()):
            if each["state"] != Fate.FAILED:
                state = "compressed" if each["state"] == Fate.REMOVED else each["state"].replace("_", " ")
                yield f"    {state:<13}  {plain(each['path'])}"
    if item["archive"]:
        yield f"    {'archived in':<13}  {plain(item['archive'])}"
    if item["remedy"]:
        yield f"    {plain(item['remedy'])}"
