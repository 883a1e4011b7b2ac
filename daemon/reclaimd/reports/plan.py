"""A plan in full: the preview, the question, and its JSON."""

import textwrap
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reclaimd.archives.format import Index, archive_directory
from reclaimd.kinds import CONVERSATIONS, KINDS, SHRINKS, Loss
from reclaimd.model import Classification, Item, Judged, Verdict
from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.edits import PlanFile
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import describe_line
from reclaimd.plans.provenance import Provenance
from reclaimd.reclaim.approving.forecast import Forecast
from reclaimd.reclaim.usage.keeping import ccusage_lines
from reclaimd.reports.item import target_line
from reclaimd.reports.provenance import made_by, young_lines
from reclaimd.reports.shrinks import effect_lines, store_lines
from reclaimd.reports.terminal import label
from reclaimd.scan.grouping import grouped
from reclaimd.scan.totals import counted_sizes, total_bytes, without_superseded
from reclaimd.shapes import SHAPES
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain, shorten_home
from reclaimd.units import format_age, format_date, format_size

_KEPT_LINES_SHOWN = 5
_COLUMNS = 79


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """What approving some of a plan would do."""

    manifest: Manifest
    provenance: Provenance
    archive: bool
    going: Sequence[Item]
    unarchivable: Sequence[Judged]  # Chosen, but skipped because archives were asked for.
    forecast: Forecast
    archived_forks: Mapping[str, Index] | None  # By the item that each needs. None if the archives cannot be read.

    @property
    def shown(self) -> list[Judged]:
        return _shown(self.going)


def _shown(items: Sequence[Item]) -> list[Judged]:
    return grouped(Judged(item, Verdict(Classification.CANDIDATE, "it is in the plan")) for item in items)


def plan_document(context: Context, manifest: Manifest, items: Sequence[Item], gone: Container[str]) -> Document:
    """Turn an open plan into JSON. `gone` holds the projects that no longer exist."""
    shown = _shown(items)
    return report_document(
        context,
        mode="dry-run",
        caller=manifest.caller,
        older_than_seconds=manifest.requested_age_seconds,
        plan=manifest,
        items=item_documents(shown, context.env.now(), gone),
        errors=0,
        sizes=counted_sizes(shown),
    )


def preview_lines(context: Context, preview: Preview) -> Iterator[str]:
    """List every item and path that would go. Nothing is sampled or cut."""
    items, archive = preview.going, preview.archive
    shown = [item for item, _verdict in preview.shown]
    yield from heading_lines(context, preview)
    if warnings := warning_lines(context, preview):
        yield from ("", *warnings)
    yield "\nRoots"
    roots = dict.fromkeys((item.harness, target.root) for item in items for target in item.targets)
    width = max((len(label(harness)) for harness, _root in roots), default=0)
    yield from (f"  {label(harness):<{width}}  {plain(root)}" for harness, root in roots)
    yield "\nBy kind"
    numbers, sizes = Counter(item.kind for item in shown), Counter[str]()
    for item in without_superseded(shown):
        sizes[item.kind] += item.size_bytes
    yield from (f"  {kind:<12} {number:>7,} {format_size(sizes[kind]):>8}" for kind, number in numbers.items())
    yield from store_lines(items, context.env.home)
    for item in (item for item in shown if item.kind not in SHRINKS):
        yield ""
        yield from item_lines(item, context.env.now(), context.env.home)
        if archive and KINDS[item.kind].loss is Loss.REBUILDABLE and not KINDS[item.kind].archived:
            yield "  It can be rebuilt, so it is not archived."
    yield from fork_lines(preview)
    if preview.unarchivable:
        yield "\nSkipped, because they cannot be archived"
    for item, verdict in preview.unarchivable:
        yield plain(f'  {item.id}  {item.harness} {item.kind} "{item.title}": {verdict.reason}')


def heading_lines(context: Context, preview: Preview) -> Iterator[str]:
    manifest = preview.manifest
    made = made_by(preview.provenance, context.env.now(), context.env.home)
    yield f"Plan {manifest.id}: {extent(preview.going)}."
    yield f"Made {made}. Valid until {format_date(manifest.expires)}."


def warning_lines(context: Context, preview: Preview) -> list[str]:
    """Warn of items below the configured ages, of room that will not come back, and of what ccusage will miss."""
    young = young_lines(preview.going, context.settings.ages(), context.env.now())
    usage = ccusage_lines(context, preview.manifest.roots, without_superseded(preview.going))
    return [*young, *shortfall_lines(preview.forecast, context.env.home), *usage]


def fork_lines(preview: Preview) -> Iterator[str]:
    """Warn of archived sessions that need one of these to resume."""
    if preview.archived_forks is None:
        yield "\nWarning: the archives cannot be read, and one of them may need a session in this plan to resume."
    forks = preview.archived_forks or {}
    for item in (item for item in preview.going if item.id in forks):
        fork, source = one_line(forks[item.id].title, 40), one_line(item.title, 40)
        yield f'\nWarning: the archived "{fork}" cannot resume without "{source}". Use --archive for that too.'


def item_lines(item: Item, now: float, home: str) -> Iterator[str]:
    facts = f"{item.harness} {item.kind}  {format_age(now - item.last_activity)}  {format_size(item.size_bytes)}"
    yield f"{item.id}  {facts}  {plain(item.title)}  {shorten_home(item.project or '', home)}".rstrip()
    if item.note:
        yield f"  Note: {plain(item.note)}"
    yield from (f"    {target_line(target)}" for target in item.targets)


def extent(items: Sequence[Item]) -> str:
    needed = without_superseded(items)
    rows = database_rows(needed)
    parts = [count(len(_shown(items)), "item"), count(_paths(needed), "path")]
    parts += [count(rows, "database row")] if rows else []
    about = "about " if any(item.kind in SHRINKS for item in needed) else ""
    return ", ".join([*parts, about + format_size(total_bytes(needed))])


def database_rows(items: Sequence[Item]) -> int:
    return sum(target.entries for item in items for target in item.targets if SHAPES[target.shape].in_database)


def _paths(items: Sequence[Item]) -> int:
    """Count the files and trees that go or are compressed."""
    shrunk = (target for item in items if item.kind in SHRINKS for target in item.targets)
    return sum(len(item.paths) for item in items) + sum(not SHAPES[target.shape].in_database for target in shrunk)


def question(context: Context, preview: Preview, project: str | None) -> str:
    """Word the last question before a deletion. `project` is the one that the approval was narrowed to."""
    items = preview.going
    harnesses = ", ".join(dict.fromkeys(label(item.harness) for item in items))
    project = project or preview.manifest.selection.project
    scope = f"the project {shorten_home(project, context.env.home)}" if project else "any project"
    loss = "Deleted conversations" if any(item.kind in CONVERSATIONS for item in items) else "What is deleted"
    ending = f"{loss} cannot be recovered."
    if lossless := all(item.loss is Loss.NOTHING or item.kind in SHRINKS for item in items):  # A shrink says its own.
        ending = "Nothing is lost."
    elif preview.archive:
        directory = shorten_home(archive_directory(context.env), context.env.home)
        ending = f"What cannot be rebuilt is first archived in {directory},\nand `reclaimd restore` puts it back."
    verb = "Reclaim" if lossless else "Delete"
    effects = [line for effect in effect_lines(items) for line in textwrap.wrap(effect, _COLUMNS)]
    endings = effects if lossless and effects else [*effects, ending]
    where = textwrap.wrap(f"Scope: {harnesses}, in {scope}.", _COLUMNS, break_long_words=False, break_on_hyphens=False)
    return "\n".join([*where, f"{verb} {extent(items)}?", *warning_lines(context, preview), *endings])


def shortfall_lines(expected: Forecast, home: str) -> list[str]:
    """Warn if some of the items' size will stay inside a database. Return no lines if all of it comes back."""
    if not expected.uncompacted:
        return []
    share = f"only {format_size(expected.freed_bytes)}" if expected.freed_bytes else "none"
    lines = [f"Warning: {share} of this {format_size(expected.planned_bytes)} will come back to the disk now."]
    for path, size_bytes, reason in expected.uncompacted:
        lines.append(f"  {format_size(size_bytes)} stays inside {shorten_home(path, home)}:")
        lines.append(f"    {plain(reason)}.")
    return [*lines, "  `reclaimd scan --kind database` offers that room once it can be compacted."]


def edit_lines(context: Context, manifest: Manifest, files: Sequence[PlanFile]) -> Iterator[str]:
    """Say which file keeps which lines, and how to undo that."""
    home = context.env.home
    for path, choice in files:
        listed = set(choice.delete)
        if kept := [line for line in manifest.lines if line not in listed]:
            yield f"Kept: {count(len(kept), 'line')} that {shorten_home(path, home)} no longer lists"
            for line in kept[:_KEPT_LINES_SHOWN]:
                yield f"  {line}  {describe_line(manifest.lines[line], manifest.created, home)}"
            if len(kept) > _KEPT_LINES_SHOWN:
                yield f"  and {len(kept) - _KEPT_LINES_SHOWN:,} more"
            yield "  To undo that, remove the file before you approve, or scan again for a new plan."
        if choice.archive and path != context.state.plan_file(manifest.id):
            yield f"Archives are made, because {shorten_home(path, home)} asks for them."


def left_out_lines(left_out: Sequence[Judged]) -> Iterator[str]:
    for item, verdict in grouped(left_out):
        yield plain(f'Left out: {item.harness} {item.kind} "{item.title}": {verdict.reason}')
