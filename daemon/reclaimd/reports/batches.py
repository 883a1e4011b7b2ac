"""Words lines for the full-screen view and the short preview, and sorts them into batches."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from reclaimd.kinds import KINDS, LOSS_RANKS, RANKS, SHRINKS, Loss
from reclaimd.model import Item, Judged, Verdict
from reclaimd.reports.layout import fit_before
from reclaimd.reports.terminal import cell_len, label, place_of, verdict_word
from reclaimd.scan.lines import Line, lines_of, plan_file_lines, with_subagents
from reclaimd.state.context import Context
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import DAY

LOSS_WORDS: Mapping[Loss, str] = {
    Loss.NOTHING: "the same content in less room",
    Loss.REBUILDABLE: "a build, install or clone brings it back",
    Loss.SCRATCH: "gone for good, and seldom missed",
    Loss.HISTORY: "conversations",
}

_OLDER_SECONDS = 90 * DAY


class Batch(NamedTuple):
    """A group of similar rows. Each row is in exactly one, and batches sort with the least loss first."""

    rank: tuple[int, ...]
    name: str


class Row(NamedTuple):
    """One line of a plan, or a kept item: a session with its subagents, or a group of files."""

    line: str
    members: Sequence[Item]  # The first gives the row its title. A group of files is one member.
    size_bytes: int
    age_seconds: float
    harness: str  # Its label.
    title: str
    place: str
    project: str  # The one in whose total it counts, or nothing.
    batch: Batch
    kept: Verdict | None
    shrinks: Sequence[Item]  # If it is a store's shrinks, each of them.

    @property
    def item(self) -> Item:
        return self.members[0]

    def fitted_title(self, columns: int) -> str:
        """Pad or cut the title. The number of subagents is never cut, since they are deleted too."""
        extra = f" (+{count(len(self.members) - 1, 'subagent')})" if len(self.members) > 1 else ""
        if extra and cell_len(self.title + extra) > columns:
            extra = f" (+{len(self.members) - 1:,})"
        return fit_before(self.title, extra, columns)


def rows_of(context: Context, items: Sequence[Item], gone: Container[str] = ()) -> list[Row]:
    """Describe a plan's items, largest first. `gone` are the projects that no longer exist."""
    return sorted((_row(context, line, gone) for line in plan_file_lines(items)), key=lambda row: -row.size_bytes)


def items_of(rows: Iterable[Row]) -> list[Item]:
    """List the rows' items as a plan counts them."""
    return [item for row in rows for item in row.shrinks or row.members]


def kept_rows_of(context: Context, kept: Sequence[Judged]) -> list[Row]:
    """Describe items that are not offered, each with its verdict."""
    lines = lines_of(each for each in kept if each.item.kind not in SHRINKS)  # A shrink's session has a row.
    return [_row(context, line, (), kept=line.verdict) for line in with_subagents(lines)]


def _row(context: Context, line: Line, gone: Container[str], kept: Verdict | None = None) -> Row:
    head, members = line.item, [line.item] if line.item.group else line.members
    age = max(0.0, context.env.now() - max(item.last_activity for item in members))
    # A session's scratchpad, for one, has the session's title, and must not pass for it.
    borrows_title = head.session and not KINDS[head.kind].is_conversation
    return Row(
        line=line.id,
        members=members,
        size_bytes=line.size_bytes,
        age_seconds=age,
        harness=label(head.harness),
        title=plain(f"{head.kind}: {head.title}" if borrows_title else head.title),
        place=place_of(head, context.env.home),
        project=shorten_home(head.counted_project or "", context.env.home),
        batch=Batch((len(Loss),), f"Kept: {verdict_word(kept)}") if kept else _batch(head, age, gone),
        kept=kept,
        shrinks=line.members if head.kind in SHRINKS else (),
    )


def _batch(item: Item, age_seconds: float, gone: Container[str]) -> Batch:
    traits, loss, kind = KINDS[item.kind], LOSS_RANKS[item.loss], RANKS[item.kind]
    if traits.as_young_as_owner and item.orphan:
        return Batch((loss, kind, 0), f"Orphaned {item.kind}s")
    if item.kind in SHRINKS and item.loss is not traits.loss:
        return Batch((loss, kind, 1), "Sessions to shrink, which can no longer warp")
    if not traits.is_conversation:
        return Batch((loss, kind, 1), traits.label)
    # Conversations are ranked by how likely they are to be missed, whatever their kind, and before any archive.
    if item.project in gone:
        return Batch((loss, -3), "Conversations in projects that are gone")
    if age_seconds > _OLDER_SECONDS:
        return Batch((loss, -2), f"{label(item.harness)} {traits.label} over 90 days")
    return Batch((loss, -1), f"{label(item.harness)} {traits.label} under 90 days")
