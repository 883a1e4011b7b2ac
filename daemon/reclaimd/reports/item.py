"""One item in full."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reclaimd.kinds import KINDS
from reclaimd.model import Target
from reclaimd.plans.documents import FORMAT, Document, item_documents
from reclaimd.reports.terminal import label, verdict_sentence, working_share
from reclaimd.scan.lines import Line
from reclaimd.scan.sweeps import FORESEEABLE_SECONDS, sweep_warnings
from reclaimd.shapes import SHAPES
from reclaimd.sources.base import PROMPT_CHARACTERS
from reclaimd.sources.kit.conversation import Turn
from reclaimd.state.context import Context
from reclaimd.text import count, plain
from reclaimd.units import format_date, format_size, spell_age

_SPEAKERS = {"user": "Last prompt", "assistant": "Last answer"}
_SHOWN_CHARACTERS, _SHOWN_LINES = 1000, 15


@dataclass(frozen=True, slots=True, kw_only=True)
class Details:
    """A line, with what `show` reads beyond what a scan knows."""

    line: Line
    last_exchange: Sequence[Turn]
    unread: Sequence[str]  # Why some of the conversation could not be read.
    resume: str | None  # Commands are quoted for a shell.
    restore: str | None  # Only for an archive.
    archive: str | None  # The archive itself, or the item's newest archive.


def items_document(context: Context, found: Sequence[Details]) -> Document:
    """Turn items into JSON, with their first prompts and last exchanges."""
    items = item_documents(context, [each.line for each in found], context.env.now())
    for document, each in zip(items, found, strict=True):
        document |= {
            "prompt": each.line.item.prompt,
            "last_exchange": [turn._asdict() for turn in each.last_exchange],
            "resume": each.resume,
            "restore": each.restore,
            "archive": each.archive,
        }
    return {"format": FORMAT, "items": items}


def full_item_lines(context: Context, found: Sequence[Details]) -> Iterator[str]:
    for number, details in enumerate(found):
        yield "\n" * bool(number) + plain(details.line.item.title)
        facts = _facts(details, context.env.now())
        yield from (f"  {name:<12} {plain(value)}" for name, value in facts.items() if value)
        yield from _conversation(details)
        yield "\nPaths"
        yield from (f"  {target_line(target)}" for target in details.line.item.targets)
        for heading, command in (("To resume it", details.resume), ("To put it back", details.restore)):
            yield from (f"\n{heading}", f"  {plain(command)}") if command else ()


def _facts(details: Details, now: float) -> dict[str, str | None]:
    item, is_archive = details.line.item, KINDS[details.line.item.kind].is_archive
    when = f"{format_date(item.last_activity)}, {spell_age(now - item.last_activity)} ago"
    sweeps = (note.text for note in sweep_warnings([item], now, FORESEEABLE_SECONDS))
    return {
        "Item": item.id,
        "Kind": item.kind if is_archive else f"{label(item.harness)} {item.kind}",
        "Session": item.session,
        "Parent": item.parent,
        "Project": item.project,
        "Last active": None if is_archive else when,
        "Archived": f"by reclaimd on {when}"
        if is_archive
        else f"in {label(item.harness)}"
        if item.details.archived
        else None,
        "Size": format_size(item.size_bytes) + working_share(item, ", of which "),
        "Verdict": verdict_sentence(details.line.verdict),
        "Archive": None if is_archive else details.archive,
        "Note": " ".join(filter(None, (item.details.note, *sweeps))),
        "Not read": "; ".join(details.unread),
    }


def _conversation(details: Details) -> Iterator[str]:
    first = details.line.item.prompt
    if first:
        yield from ("\nFirst prompt", *_quoted(first))
    for role, text in details.last_exchange:
        if role == "user" and first and text[:PROMPT_CHARACTERS].strip() == first.strip():
            continue
        start = "\n".join(text.strip()[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
        yield from (f"\n{_SPEAKERS[role]}", *_quoted(start))
        if more := len(text.strip()) - len(start):
            yield f"  ({count(more, 'more character')}, which --json gives)"


def _quoted(text: str) -> Iterator[str]:
    return (f"  | {plain(line.expandtabs(4))}".rstrip() for line in text.splitlines())


def target_line(target: Target) -> str:
    """Give a target's path, and say what happens to it if that is not plain removal."""
    traits = SHAPES[target.shape]
    return plain(target.path) + traits.preview.format(entries=count(target.entries, traits.entry_noun))
