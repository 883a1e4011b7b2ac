"""One item in full."""

from collections.abc import Container, Iterator, Sequence

from reclaimd.model import Judged, Target
from reclaimd.plans.documents import FORMAT, Document, item_documents
from reclaimd.reports.terminal import label, verdict_word
from reclaimd.scan.sweeps import FORESEEABLE_SECONDS, sweep_warnings
from reclaimd.shapes import SHAPES
from reclaimd.state.context import Context
from reclaimd.text import count, plain
from reclaimd.units import format_date, format_size, spell_age


def items_document(context: Context, found: Sequence[Judged], gone: Container[str]) -> Document:
    """Turn items into JSON, with their first prompts."""
    items = item_documents(found, context.env.now(), gone)
    return {
        "format": FORMAT,
        "items": [document | {"prompt": each.item.prompt} for document, each in zip(items, found, strict=True)],
    }


def full_item_lines(context: Context, found: Sequence[Judged]) -> Iterator[str]:
    now = context.env.now()
    for number, (item, verdict) in enumerate(found):
        facts = {
            "Item": item.id,
            "Kind": f"{label(item.harness)} {item.kind}",
            "Session": item.session,
            "Parent": item.parent,
            "Project": item.project,
            "Last active": f"{format_date(item.last_activity)}, {spell_age(now - item.last_activity)} ago",
            "Size": format_size(item.size_bytes),
            "Verdict": f"{verdict_word(verdict.classification)}: {verdict.reason}",
            "Note": " ".join(
                filter(None, (item.note, *(note.text for note in sweep_warnings([item], now, FORESEEABLE_SECONDS))))
            ),
        }
        yield "\n" * bool(number) + plain(item.title)
        yield from (f"  {name:<12} {plain(value)}" for name, value in facts.items() if value)
        if item.prompt:
            yield "\nFirst prompt"
            yield from (f"  | {plain(line.expandtabs(4))}".rstrip() for line in item.prompt.splitlines())
        yield "\nPaths"
        yield from (f"  {target_line(target)}" for target in item.targets)


def target_line(target: Target) -> str:
    """Give a target's path, and say what happens to it if that is not plain removal."""
    traits = SHAPES[target.shape]
    return plain(target.path) + traits.preview.format(entries=count(target.entries, traits.entry_noun))
