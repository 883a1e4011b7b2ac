"""Pins, and the [keep] settings beside them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reclaimd.model import Item
from reclaimd.plans.documents import FORMAT, Document
from reclaimd.sources import source_named
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile
from reclaimd.text import count, plain, short_path
from reclaimd.units import DAY, format_date, format_size

# A sweep that is further off has been turned off, with a large number of days.
_FORESEEABLE_SECONDS = 5 * 365 * DAY


def pins_document(context: Context, file: PinFile, notes: Sequence[str]) -> Document:
    return {
        "format": FORMAT,
        "items": [{"id": key, "title": file.titles.get(key)} for key in file.items],
        "paths": file.paths,
        "keep": dict(context.settings.keep),
        "notes": notes,
    }


def pin_lines(file: PinFile, home: str, lead: str = " ") -> Iterator[str]:
    for key in file.items:
        yield plain(f"{lead} {key}  {file.titles.get(key, '')}".replace(home + "/", "~/")).rstrip()
    yield from (f"{lead} {short_path(path, home)}" for path in file.paths)


def coverage_line(covered: Sequence[Item]) -> str:
    size = format_size(sum(item.size_bytes for item in covered))
    return (
        f"Today that covers {count(len(covered), 'item')}, {size}. No plan deletes what is pinned, even an older one."
    )


def list_lines(context: Context, file: PinFile) -> Iterator[str]:
    home, keep = context.env.home, context.settings.keep
    number = len(file.items) + len(file.paths)
    yield f"{count(number, 'pin')}:" if number else "Nothing is pinned. `reclaimd keep ITEM|PATH` pins something."
    yield from pin_lines(file, home)
    rules = [f"the project {short_path(project, home)}" for project in keep.projects]
    rules += ["sessions that you named or pinned in their harness"] if keep.named else []
    rules += [f"each project's latest {count(keep.last_per_project, 'session')}"] if keep.last_per_project else []
    rules += [f"main sessions of {plain(', '.join(keep.main_sessions))}"] if keep.main_sessions else []
    if rules:
        yield f"\nKept by [keep] in {short_path(context.config_file, home)}, or by default:"
        yield from (f"  {rule}" for rule in rules)


def sweep_notes(items: Sequence[Item], now: float) -> list[str]:
    """A pin binds only reclaimd."""
    due = defaultdict(list)
    for item in items:
        if item.swept_at is not None and item.swept_at < now + _FORESEEABLE_SECONDS:
            due[item.harness].append(item.swept_at)
    notes = []
    for harness, times in due.items():
        source = source_named(harness)
        when = "when it next runs" if min(times) <= now else f"on {format_date(min(times))}"
        what = "it anyway," if len(items) == 1 else f"{count(len(times), 'conversation')} of these anyway, the first"
        notes.append(f"{source.label} itself will delete {what} {when}. {source.sweep_remedy}".rstrip())
    return notes
