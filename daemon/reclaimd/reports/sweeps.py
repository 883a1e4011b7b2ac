"""A harness's coming sweep, and what reclaimd does about it."""

from collections.abc import Iterator, Sequence

from reclaimd.archives.rescued import Copy
from reclaimd.model import Item
from reclaimd.reports.messages import Message
from reclaimd.reports.terminal import label
from reclaimd.scan.sweeps import Sweep, Unrescued, sweep_warning, what_goes
from reclaimd.settings import Rescue
from reclaimd.text import count, plain, shorten_home

_RESCUE = {
    Rescue.NONE: 'reclaimd copies none of them first, since keep.rescue is "none".',
    Rescue.PINNED: (
        "The service rescues those that you pin with `reclaimd keep`, or keep longer by keep.projects or a rule, "
        'by copying them to the archives first. To rescue every one, set keep.rescue = "all".'
    ),
    Rescue.ALL: "The service rescues them by copying them to the archives first. `reclaimd restore` lists the copies.",
}
UNRESCUED_REMEDY = "Fix that before the harness deletes them. The next scan tries again."


def sweep_text(sweep: Sweep, setting: Rescue, now: float) -> str:
    """Say what the harness will delete and when, which setting stops that, and what reclaimd rescues."""
    return " ".join(filter(None, (sweep_warning(sweep, now), sweep.cause, _RESCUE[setting])))


def sweep_message(sweep: Sweep, setting: Rescue, now: float) -> Message:
    title = f"{label(sweep.harness)} will soon delete {what_goes(sweep)}"
    cause = sweep.cause and "A project's own settings or the system's decide that; `reclaimd status` names the file."
    return Message(title, sweep_text(sweep, setting, now), sweep_text(sweep._replace(cause=cause), setting, now))


def unrescued_text(unrescued: Unrescued) -> str:
    return plain(f"{count(unrescued.conversations, 'conversation')} could not be rescued whole: {unrescued.cause}.")


def failure_message(unrescued: Unrescued) -> Message:
    title = f"reclaimd could not rescue {count(unrescued.conversations, 'conversation')}"
    return Message(title, f"{unrescued_text(unrescued)} {UNRESCUED_REMEDY}", "`reclaimd status` says why.")


def copy_notes(safe: Sequence[Item], failed: Sequence[tuple[Item, str]]) -> Iterator[str]:
    """Say which of the newly pinned conversations have a copy now."""
    if len(safe) == 1:
        yield f"A copy is in the archives. `reclaimd restore {safe[0].id}` brings it back."
    elif safe:
        yield f"Copies of {len(safe):,} conversations are in the archives. `reclaimd restore` lists them."
    if failed:
        yield f"{unrescued_text(Unrescued(len(failed), failed[0][1]))} Fix that, and run this again."


def later_note(setting: Rescue, *, service_runs: bool) -> str:
    """Say what becomes of what is added to pinned conversations from now on."""
    if setting is Rescue.NONE:
        return 'A pin cannot stop the harness, and no copy is made, since keep.rescue is "none".'
    if service_runs:
        return "A pin cannot stop the harness, so the service copies new turns in the week before the deletion."
    return "A pin cannot stop the harness. To copy later turns, pin it again, or run `reclaimd install`."


def damaged_problem(copies: Sequence[Copy], home: str) -> tuple[str, str]:
    """Say which rescued copies do not read back, and what to do."""
    first = copies[0]
    more = f" `reclaimd restore` lists {len(copies) - 1:,} more like it." if len(copies) > 1 else ""
    return (
        plain(f"The rescued copy {shorten_home(first.path, home)} does not read back: {first.damage}.{more}"),
        f"If the conversation still exists, `reclaimd keep {first.item}` copies it again. "
        "Otherwise salvage the copy with `tar --zstd -xf`, and move it away.",
    )
