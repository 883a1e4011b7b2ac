"""A plan before it is approved: its short and full previews, the question, and its JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from reclaimd.archives.format import Index, archive_directory
from reclaimd.kinds import CONVERSATIONS, KINDS, SHRINKS, Loss
from reclaimd.model import Item, Judged
from reclaimd.ordering import group_by
from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.edits import PlanFile
from reclaimd.plans.manifest import Manifest
from reclaimd.plans.plan_file import describe_line
from reclaimd.plans.provenance import Provenance
from reclaimd.reclaim.approving.forecast import Forecast
from reclaimd.reclaim.usage.keeping import ccusage_lines
from reclaimd.reports.batches import LOSS_WORDS, rows_of
from reclaimd.reports.item import target_line
from reclaimd.reports.provenance import made_by, young_lines
from reclaimd.reports.terminal import fit, label
from reclaimd.reports.ways import disk_lines
from reclaimd.scan.free_space import ages_below_settings
from reclaimd.scan.lines import Line, lines_of, planned_lines
from reclaimd.scan.totals import by_loss, counted_sizes, total_bytes, without_superseded
from reclaimd.shapes import SHAPES
from reclaimd.sources import source_named
from reclaimd.state.context import Context
from reclaimd.text import and_more, count, one_line, plain, shorten_home, wrapped
from reclaimd.units import format_age, format_date, format_size, spell_age

_KEPT_LINES_SHOWN, _LARGEST_SHOWN, _NAMED_PER_REASON = 5, 10, 3
_NOTABLE_LOG_BYTES = 10**6
_COLUMNS, _WIDEST_TITLE = 79, 60


@dataclass(frozen=True, kw_only=True)
class Preview:
    """What approving some of a plan would do."""

    provenance: Provenance
    archive: bool
    going: Sequence[Item]
    unarchivable: Sequence[Judged]  # Chosen, but skipped because archives were asked for.
    forecast: Forecast
    archived_forks: Mapping[str, Index] | None  # By the item that each needs. None if the archives cannot be read.

    @cached_property
    def lines(self) -> list[Line]:
        return planned_lines(self.going)


def plan_document(context: Context, manifest: Manifest, items: Sequence[Item]) -> Document:
    lines = planned_lines(items)
    return report_document(
        context,
        mode="dry-run",
        caller=manifest.caller,
        older_than_seconds=manifest.requested_age_seconds,
        plan=manifest,
        items=item_documents(context, lines, context.env.now()),
        errors=0,
        sizes=counted_sizes(lines),
    )


def summary_lines(context: Context, preview: Preview, columns: int) -> Iterator[str]:
    """Give the short preview before the question: totals by loss, the largest items and every warning."""
    yield from _heading_lines(context, preview)
    if preview.going:
        yield ""
        for loss, lines in by_loss(preview.lines).items():
            size = format_size(sum(line.size_bytes for line in lines))
            yield f"  {size:>7}  {count(len(lines), 'item'):>12}  {loss}: {LOSS_WORDS[loss]}"
        yield from _subagent_lines(preview.going, context.env.now())
        yield from ("", *_largest_lines(context, preview.going, columns))
    yield from _reason_lines(
        "Notes", ((line.item, line.item.details.note) for line in preview.lines if line.item.details.note)
    )
    yield from _fork_lines(preview)
    yield from kept_lines("Skipped, because they cannot be archived", preview.unarchivable)


def _subagent_lines(items: Sequence[Item], now: float) -> Iterator[str]:
    if ages := [now - item.last_activity for item in items if KINDS[item.kind].part_of_owner]:
        yield f"  That includes {count(len(ages), 'subagent')}, the youngest {spell_age(min(ages))} old."


def kept_lines(heading: str, kept: Sequence[Judged]) -> Iterator[str]:
    return _reason_lines(heading, ((line.item, line.verdict.reason) for line in lines_of(kept)))


def _reason_lines(heading: str, reasons: Iterable[tuple[Item, str]]) -> Iterator[str]:
    """Count the items under each reason, and name the largest few."""
    if by_reason := group_by(reasons, lambda each: each[1]):
        yield f"\n{heading}"
    for reason, items in by_reason.items():
        yield from wrapped(f"{count(len(items), 'item')}: {plain(reason)}", _COLUMNS, "  ", "  ")
        for item, _reason in sorted(items, key=lambda each: -each[0].size_bytes)[:_NAMED_PER_REASON]:
            yield f"    {item.id}  {item.harness} {item.kind}  {one_line(item.title, 38)}"
        yield from and_more(len(items), _NAMED_PER_REASON, "    ")


def _largest_lines(context: Context, items: Sequence[Item], columns: int) -> Iterator[str]:
    rows = rows_of(context, items)
    shown, rest = rows[:_LARGEST_SHOWN], rows[_LARGEST_SHOWN:]
    yield f"The largest {len(shown)}" if rest else "Largest first"
    width = max(len(row.harness) for row in shown)
    for row in shown:
        start = f"  {format_size(row.size_bytes):>7} {format_age(row.age_seconds):>5}  {row.line}  "
        start += f"{row.harness:<{width}}  "
        room = columns - 1 - len(start)
        title = row.fitted_title(min(room, _WIDEST_TITLE))
        yield (start + title + (fit(f"  {row.place}", room - _WIDEST_TITLE) if room > 75 else "")).rstrip()
    if rest:
        yield f"  {format_size(sum(row.size_bytes for row in rest)):>7}  in {len(rest):,} more"


def preview_lines(context: Context, preview: Preview) -> Iterator[str]:
    """List every item and path that would be deleted. Nothing is sampled or cut."""
    items, archive = preview.going, preview.archive
    shown = [line.item for line in preview.lines]
    yield from _heading_lines(context, preview)
    if warnings := _warning_lines(context, preview):
        yield from ("", *warnings)
    yield "\nRoots"
    roots = sorted({(label(item.harness), target.root) for item in items for target in item.targets})
    width = max((len(name) for name, _root in roots), default=0)
    yield from (f"  {name:<{width}}  {plain(root)}" for name, root in roots)
    yield "\nBy kind"
    numbers, sizes = Counter(item.kind for item in shown), Counter[str]()
    for item in without_superseded(shown):
        sizes[item.kind] += item.size_bytes
    yield from (f"  {kind:<12} {number:>7,} {format_size(sizes[kind]):>8}" for kind, number in numbers.items())
    yield from _shrink_lines(items, context.env.home)
    for item in (item for item in shown if item.kind not in SHRINKS):
        yield ""
        yield from _item_lines(item, context.env.now(), context.env.home)
        if archive and KINDS[item.kind].loss is Loss.REBUILDABLE and not KINDS[item.kind].archived:
            yield "  It can be rebuilt, so it is not archived."
    yield from _fork_lines(preview)
    if preview.unarchivable:
        yield "\nSkipped, because they cannot be archived"
    for item, verdict in preview.unarchivable:
        yield plain(f'  {item.id}  {item.harness} {item.kind} "{item.title}": {verdict.reason}')


def _heading_lines(context: Context, preview: Preview) -> Iterator[str]:
    manifest = preview.provenance.manifest
    made = made_by(preview.provenance, context.env.now(), context.env.home)
    yield f"Plan {manifest.id}: {_extent(preview)}."
    yield f"Made {made}. Valid until {format_date(manifest.expires)}."


def _warning_lines(context: Context, preview: Preview) -> list[str]:
    """Warn of items below the configured ages, of room that will not come back, and of what ccusage will miss."""
    young = young_lines(ages_below_settings(context, preview.going, context.env.now()), context.settings.ages())
    usage = ccusage_lines(context, preview.provenance.manifest.roots, without_superseded(preview.going))
    expected = preview.forecast
    room = [*disk_lines(expected.by_disk), *_archive_lines(expected), *shortfall_lines(expected, context.env.home)]
    if expected.log_bytes >= _NOTABLE_LOG_BYTES:
        room.append(f"Compacting also frees {format_size(expected.log_bytes)} in the databases' logs.")
    return [*young, *room, *usage]


def _archive_lines(expected: Forecast) -> list[str]:
    """Say what the archives cost, and on which disk."""
    if expected.archives is None:
        return []
    disk, size_bytes = expected.archives
    cost = f"That {'does not reduce' if expected.archives_elsewhere else 'reduces'} the space that is freed."
    place = f"{plain(disk.mount)}, which has {format_size(disk.free_bytes)} free"
    return wrapped(f"The archives need up to {format_size(size_bytes)} on {place}. {cost}", _COLUMNS)


def _fork_lines(preview: Preview) -> Iterator[str]:
    """Name the sessions that are archived unasked, since an archived fork needs them to resume."""
    if preview.archived_forks is None:
        yield "\nWarning: the archives cannot be read, and one of them may need a session in this plan to resume."
        sources = (source_named(item.harness) for item in preview.going if item.kind in CONVERSATIONS)
        for harness in sorted({each.label for each in sources if each.conversations.forks_need_source}):
            yield f"So {harness}'s conversations stay, unless they can be archived first."
    forks = preview.archived_forks or {}
    for item in (item for item in preview.going if item.id in forks):
        fork, source = one_line(forks[item.id].title, 40), one_line(item.title, 40)
        yield ""
        yield from wrapped(f'The archived "{fork}" depends on "{source}", so that is archived too.', _COLUMNS)


def _item_lines(item: Item, now: float, home: str) -> Iterator[str]:
    facts = f"{item.harness} {item.kind}  {format_age(now - item.last_activity)}  {format_size(item.size_bytes)}"
    yield f"{item.id}  {facts}  {plain(item.title)}  {shorten_home(item.project or '', home)}".rstrip()
    if item.details.note:
        yield f"  Note: {plain(item.details.note)}"
    yield from (f"    {target_line(target)}" for target in item.targets)


def _shrink_lines(items: Sequence[Item], home: str) -> Iterator[str]:
    """List every shrink among a plan's items with its paths. They are grouped by store, as in the plan file."""
    needed = {item.id for item in without_superseded(items)}
    for line in planned_lines((item for item in items if item.kind in SHRINKS), by_store=True):
        head, size = line.members[0], format_size(sum(item.size_bytes for item in line.members if item.id in needed))
        store = shorten_home(head.targets[-1].root, home)
        yield f"\n{line.id}  {head.harness} {head.kind}  about {size}  {line.item.title}  {store}"
        yield from wrapped(plain(head.details.note or ""), _COLUMNS, "  Note: ", " " * 8)
        for item in line.members:
            instead = "" if item.id in needed else "  (only if it is not deleted)"
            yield f"  {item.id}  about {format_size(item.size_bytes)}  {one_line(item.title, 60)}{instead}"
            yield from (f"    {target_line(target)}" for target in item.targets)


def _extent(preview: Preview) -> str:
    needed = without_superseded(preview.going)
    rows = database_rows(needed)
    parts = [count(len(preview.lines), "item"), count(_paths(needed), "path")]
    parts += [count(rows, "database row")] if rows else []
    about = "about " if any(item.kind in SHRINKS for item in needed) else ""
    return ", ".join([*parts, about + format_size(total_bytes(needed))])


def database_rows(items: Sequence[Item]) -> int:
    return sum(target.entries for item in items for target in item.targets if SHAPES[target.shape].in_database)


def _paths(items: Sequence[Item]) -> int:
    """Count the files and trees that are deleted or compressed."""
    shrunk = (target for item in items if item.kind in SHRINKS for target in item.targets)
    return sum(len(item.paths) for item in items) + sum(not SHAPES[target.shape].in_database for target in shrunk)


def question(context: Context, preview: Preview, project: str | None) -> str:
    """Word the last question before a deletion. `project` is the one that the approval was narrowed to."""
    items = preview.going
    harnesses = ", ".join(dict.fromkeys(label(item.harness) for item in items))
    project = project or preview.provenance.manifest.selection.project
    scope = f"the project {shorten_home(project, context.env.home)}" if project else "any project"
    loss = "Deleted conversations" if any(item.kind in CONVERSATIONS for item in items) else "What is deleted"
    ending = f"{loss} cannot be recovered."
    if lossless := all(item.loss is Loss.NOTHING or item.kind in SHRINKS for item in items):  # A shrink says its own.
        ending = "Nothing is lost."
    elif preview.archive:
        directory = shorten_home(archive_directory(context.env), context.env.home)
        ending = f"What cannot be rebuilt is first archived in {directory},\nand `reclaimd restore` puts it back."
    verb = "Reclaim" if lossless else "Delete"
    effects = [line for effect in _shrink_effects(items) for line in wrapped(effect, _COLUMNS)]
    endings = effects if lossless and effects else [*effects, ending]
    where = wrapped(f"Scope: {harnesses}, in {scope}.", _COLUMNS)
    return "\n".join([*where, f"{verb} {_extent(preview)}?", *_warning_lines(context, preview), *endings])


def _shrink_effects(items: Sequence[Item]) -> Iterator[str]:
    """Say, once for each harness, what shrinking does to those of its sessions that the plan does not delete."""
    shrinks = [item for item in without_superseded(items) if item.kind in SHRINKS]
    numbers = Counter(item.harness for item in shrinks)
    for harness, note in dict.fromkeys((item.harness, item.details.note) for item in shrinks):
        yield f"Shrinking {count(numbers[harness], f'{label(harness)} session')}: {note}."


def shortfall_lines(expected: Forecast, home: str) -> list[str]:
    """Warn if some of the items' size will stay inside a database. Return no lines if all of it comes back."""
    if not expected.uncompacted:
        return []
    share = f"only {format_size(expected.freed_bytes)}" if expected.freed_bytes else "none"
    lines = [f"Warning: {share} of this {format_size(expected.planned_bytes)} will come back to the disk now."]
    for path, size_bytes, reason, _harness in expected.uncompacted:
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
            yield from and_more(len(kept), _KEPT_LINES_SHOWN)
            yield "  To undo that, remove the file before you approve, or scan again for a new plan."
        if choice.archive and path != context.state.plan_file(manifest.id):
            yield f"Archives are made, because {shorten_home(path, home)} asks for them."


def left_out_lines(left_out: Sequence[Judged]) -> Iterator[str]:
    for _id, item, verdict, _members, _size in lines_of(left_out):
        yield plain(f'Left out: {item.harness} {item.kind} "{item.title}": {verdict.reason}')
