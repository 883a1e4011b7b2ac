"""Pins, and the [keep] settings beside them."""

from collections.abc import Iterator, Sequence

from reclaimd.model import Item
from reclaimd.plans.documents import FORMAT, Document
from reclaimd.scan.totals import total_bytes
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_size


def pins_document(context: Context, file: PinFile, notes: Sequence[str]) -> Document:
    return {
        "format": FORMAT,
        "items": [{"id": key, "title": file.titles.get(key)} for key in file.items],
        "paths": file.paths,
        "keep": vars(context.settings.keep),
        "notes": notes,
    }


def pin_lines(file: PinFile, home: str, lead: str = " ") -> Iterator[str]:
    for key in file.items:
        yield shorten_home(f"{lead} {key}  {file.titles.get(key, '')}", home).rstrip()
    yield from (f"{lead} {shorten_home(path, home)}" for path in file.paths)


def coverage_line(covered: Sequence[Item]) -> str:
    size = format_size(total_bytes(covered))
    return (
        f"Today that covers {count(len(covered), 'item')}, {size}. No plan deletes what is pinned, even an older one."
    )


def list_lines(context: Context, file: PinFile) -> Iterator[str]:
    home, keep = context.env.home, context.settings.keep
    number = len(file.items) + len(file.paths)
    yield f"{count(number, 'pin')}:" if number else "Nothing is pinned. `reclaimd keep ITEM|PATH` pins something."
    yield from pin_lines(file, home)
    rules = [f"the project {shorten_home(project, home)}" for project in keep.projects]
    rules += ["sessions that you named or pinned in their harness"] if keep.named else []
    rules += [f"each project's latest {count(keep.last_per_project, 'session')}"] if keep.last_per_project else []
    rules += [f"main sessions of {plain(', '.join(keep.main_sessions))}"] if keep.main_sessions else []
    if rules:
        yield f"\nKept by [keep] in {shorten_home(context.config_file, home)}, or by default:"
        yield from (f"  {rule}" for rule in rules)
