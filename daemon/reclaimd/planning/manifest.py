"""What a plan covers, exactly as the scan saw it. It is stored in the history and never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from reclaimd.errors import PlanRefused, ReclaimdError
from reclaimd.history import plans
from reclaimd.history.plans import PlanState
from reclaimd.history.store import History
from reclaimd.model import Caller, Group, Item, Kind, Root, Shape, Target
from reclaimd.planning.discovery import Roots
from reclaimd.planning.grouping import plan_lines
from reclaimd.text import one_line
from reclaimd.units import format_date

FORMAT = 1
RESCAN = "Run `reclaimd scan` and review the new plan."

# Items are stored as rows under these names, which halves the cost of a large plan.
_COLUMNS = (
    *("id", "harness", "kind", "title", "last_activity", "session", "parent", "project", "prompt", "note"),
    *("orphan", "group", "owner", "needs", "in_project", "targets"),
)
_item_fields = attrgetter(*_COLUMNS[:-1])
_target_fields = attrgetter("root", "path", "shape", "fingerprint", "size_bytes", "mtime", "entries", "linked")


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """The filters of a scan. An empty one takes everything."""

    harnesses: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    project: str | None = None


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

    @cached_property
    def lines(self) -> dict[str, list[Item]]:
        return plan_lines(self.items)


def plan_id(history: History, given: str | None) -> str:
    """The plan that the user means: the one they name, or else the newest."""
    if given is not None:
        return one_line(given)
    if newest := plans.newest_plan(history):
        return newest.id
    raise ReclaimdError("there is no plan yet.", remedy="`reclaimd scan` makes one if anything qualifies.")


def open_manifest(history: History, plan: str, now: float) -> Manifest:
    """The manifest of a plan that can still be applied."""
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
    return decode(plans.stored_manifest(history, plan))


def encode(manifest: Manifest) -> dict[str, Any]:
    return {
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
        "columns": _COLUMNS,
        "items": list(map(_encode_item, manifest.items)),
    }


def decode(stored: dict[str, Any]) -> Manifest:
    selection, caller = stored["selection"], stored["caller"]
    return Manifest(
        id=stored["id"],
        created=stored["created"],
        expires=stored["expires"],
        roots={name: [Root(*root) for root in roots] for name, roots in stored["roots"].items()},
        selection=Selection(
            harnesses=tuple(selection["harnesses"]),
            kinds=tuple(map(Kind, selection["kinds"])),
            project=selection["project"],
        ),
        older_than_seconds={Kind(kind): seconds for kind, seconds in stored["older_than_seconds"].items()},
        requested_age_seconds=stored["requested_age_seconds"],
        caller=Caller(
            directory=caller["directory"],
            repositories=tuple(caller["repositories"]),
            sessions=tuple(caller["sessions"]),
        ),
        strict=stored["strict"],
        items=[_decode_item(dict(zip(stored["columns"], row, strict=True))) for row in stored["items"]],
    )


def _encode_item(item: Item) -> tuple[object, ...]:
    return (*_item_fields(item), list(map(_target_fields, item.targets)))


def _decode_item(stored: dict[str, Any]) -> Item:
    targets = tuple(
        Target(root, path, Shape(shape), fingerprint, size_bytes, mtime, entries, tuple(linked))
        for root, path, shape, fingerprint, size_bytes, mtime, entries, linked in stored["targets"]
    )
    group = stored["group"] and Group(*stored["group"])
    stored |= {"kind": Kind(stored["kind"]), "group": group, "needs": tuple(stored["needs"]), "targets": targets}
    return Item(**stored)
