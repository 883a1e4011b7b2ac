"""What a plan covers, exactly as the scan saw it. It is stored in the history and never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from reclaimd.errors import PlanRefused, ReclaimdError
from reclaimd.kinds import DEFAULT_AGES, Kind, Loss
from reclaimd.model import Caller, Item, Root
from reclaimd.plans.lines import plan_lines
from reclaimd.scan.discovery import Roots
from reclaimd.scan.selection import Selection
from reclaimd.settings import Keep
from reclaimd.state.codec import COLUMNS, decode_item, encode_item, upgrade_row
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.history.store import History, pack_with_rows
from reclaimd.text import one_line
from reclaimd.units import format_date

FORMAT = 1
BROWSE = "browse"  # This command makes a plan even if the user only looks around.
RESCAN = "Run `reclaimd scan` and review the new plan."


class Goal(NamedTuple):
    """What `scan --free` was asked for. The plan's own ages are what it worked out."""

    size_bytes: int
    lowest_age_seconds: int | None  # --older-than, if it was given.


@dataclass(frozen=True, kw_only=True)
class Manifest:
    id: str
    created: float
    expires: float
    roots: Roots
    selection: Selection
    older_than_seconds: Mapping[Kind, int]
    requested_age_seconds: int | None  # --older-than, if it was given.
    caller: Caller
    strict: bool
    items: Sequence[Item]  # The candidates, each loose file on its own.
    main_sessions: bool = False  # It was made with --main-sessions.
    has_checkouts: bool = True  # False for a plan of the first release, which did not store a tree's checkouts.
    command: str | None = None  # The name of the command that made it. The first release did not store that.
    goal: Goal | None = None
    keep: Keep | None = None  # The planner's `[keep]`.
    settings_file: str | None = None  # The planner's.

    @cached_property
    def lines(self) -> dict[str, list[Item]]:
        return plan_lines(self.items)


def plan_id(history: History, given: str | None) -> str:
    """Return the id of the plan that the user named, or else of the newest."""
    if given is not None:
        return one_line(given)
    if newest := plans.newest_plan(history):
        return newest.id
    raise ReclaimdError("there is no plan yet.", remedy="`reclaimd scan` makes one if anything qualifies.")


def open_manifest(history: History, plan: str, now: float) -> Manifest:
    """Load a plan's manifest. Raise PlanRefused if the plan can no longer be applied."""
    entry = plans.find_plan(history, plan)
    if entry is None:
        raise PlanRefused(f"plan {one_line(plan, 40)} is unknown", remedy=RESCAN)
    if entry.state in (PlanState.APPLYING, PlanState.APPLIED):
        raise PlanRefused(f"plan {plan} was already used", remedy=f"`reclaimd show {plan}` prints its receipt.")
    if entry.state == PlanState.EXPIRED or now >= entry.expires:
        raise PlanRefused(f"plan {plan} expired on {format_date(entry.expires)}", remedy=RESCAN)
    if entry.state == PlanState.REPLACED:
        raise PlanRefused(f"plan {plan} was replaced by the service's newer plans", remedy=RESCAN)
    if entry.state == PlanState.DECLINED:
        raise PlanRefused(f"plan {plan} is void, because it was declined", remedy="Ask for a new preview.")
    try:
        return decode(plans.stored_manifest(history, plan))
    except (KeyError, TypeError, ValueError):
        raise PlanRefused(f"plan {plan} was made by a newer reclaimd", remedy=RESCAN) from None


def encode(manifest: Manifest) -> bytes:
    """Return the manifest as the history stores it."""
    head = {
        "format": FORMAT,
        "id": manifest.id,
        "created": manifest.created,
        "expires": manifest.expires,
        "roots": manifest.roots,
        "selection": asdict(manifest.selection),
        "older_than_seconds": manifest.older_than_seconds,
        "requested_age_seconds": manifest.requested_age_seconds,
        "caller": asdict(manifest.caller),
        "strict": manifest.strict,
        "main_sessions": manifest.main_sessions,
        "command": manifest.command,
        "goal": manifest.goal,
        "keep": manifest.keep and vars(manifest.keep),
        "settings_file": manifest.settings_file,
        "columns": COLUMNS,
    }
    return pack_with_rows(head, "items", map(encode_item, manifest.items))


def decode(stored: dict[str, Any]) -> Manifest:
    selection, caller = stored["selection"], stored["caller"]
    # A plan has no age for a kind that came after its release, but the second look judges items of every kind.
    ages = {Kind(kind): seconds for kind, seconds in stored["older_than_seconds"].items()}
    columns, rows = tuple(stored["columns"]), stored["items"]
    if columns != COLUMNS:
        rows = (upgrade_row(row, columns) for row in rows)
    return Manifest(
        id=stored["id"],
        created=stored["created"],
        expires=stored["expires"],
        roots={name: [Root(*root) for root in roots] for name, roots in stored["roots"].items()},
        selection=Selection(
            harnesses=tuple(selection["harnesses"]),
            kinds=tuple(map(Kind, selection["kinds"])),
            project=selection["project"],
            max_loss=Loss(selection["max_loss"]) if selection.get("max_loss") else None,
        ),
        older_than_seconds={**DEFAULT_AGES, **ages},
        requested_age_seconds=stored["requested_age_seconds"],
        caller=Caller(
            directory=caller["directory"],
            repositories=tuple(caller["repositories"]),
            sessions=tuple(caller["sessions"]),
        ),
        strict=stored["strict"],
        main_sessions=stored.get("main_sessions", False),
        items=list(map(decode_item, rows)),
        has_checkouts="inner" in columns,  # That column came with the checkouts.
        command=stored.get("command"),
        goal=Goal(*stored["goal"]) if stored.get("goal") else None,
        keep=Keep.from_json(stored["keep"]) if stored.get("keep") else None,
        settings_file=stored.get("settings_file"),
    )
