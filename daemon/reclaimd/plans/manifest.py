"""What a plan covers, exactly as the scan saw it. It is stored in the history and never changes."""

import io
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from reclaimd.errors import PlanRefused, ReclaimdError
from reclaimd.kinds import DEFAULT_AGES, Kind, Loss
from reclaimd.model import Caller, Item, Root
from reclaimd.scan.discovery import Roots
from reclaimd.scan.lines import Line, plan_file_lines
from reclaimd.scan.selection import Selection
from reclaimd.settings import Keep, Rule
from reclaimd.state.codec import COLUMNS, decode_item, encode_item, upgrade_row
from reclaimd.state.history import plans
from reclaimd.state.history.plans import PlanState
from reclaimd.state.history.store import History
from reclaimd.text import one_line
from reclaimd.units import format_date

FORMAT = 1
RESCAN = "Run `reclaimd scan` and review the new plan."
UNKNOWN_COMMAND = "unknown"
# What the manifests of earlier releases lack. `_upgraded` fills it in.
_ADDED_LATER = {
    "main_sessions": False,
    "command": UNKNOWN_COMMAND,
    "goal": None,
    "keep": None,
    "rules": (),
    "settings_file": None,
    "other_projects": (),
    "editors": (),
}
_ITEMS_AT_ONCE = 200
_MANY_ITEMS = 5000  # From here on, the quicker JSON writer repays its import.


class Goal(NamedTuple):
    """What `scan --free` was asked for. The manifest's ages are those that it took to reach the size."""

    size_bytes: int
    lowest_age_seconds: int | None  # --older-than, if it was given.
    disk: str | None = None  # --disk, likewise.


@dataclass(frozen=True, kw_only=True)
class Manifest:
    id: str
    created: float
    expires: float
    roots: Roots
    other_projects: Sequence[str]  # Named by sessions outside the roots. Their MCP servers may use an item.
    editors: Sequence[str]  # Where the planner looked for pins in VS Code. The applier may have other variables.
    selection: Selection
    older_than_seconds: Mapping[Kind, int]
    requested_age_seconds: int | None  # --older-than, if it was given.
    caller: Caller
    strict: bool
    items: Sequence[Item]  # The candidates, each loose file on its own.
    main_sessions: bool  # It was made with --main-sessions.
    command: str  # The name of the command that made it.
    goal: Goal | None
    keep: Keep | None  # The planner's `[keep]`.
    rules: Sequence[Rule]  # The planner's `[[rules]]`.
    settings_file: str | None  # The planner's.

    @cached_property
    def lines(self) -> dict[str, Line]:
        """The lines of the plan file, by id."""
        return {line.id: line for line in plan_file_lines(self.items)}


# By their stored bytes. `approve` opens a plan to show it and again to apply it, and a large one takes 35 MB.
_in_use: WeakValueDictionary[bytes, Manifest] = WeakValueDictionary()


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
        packed = plans.packed_manifest(history, plan) or b""
        return _in_use.get(packed) or _in_use.setdefault(packed, decode(plans.stored_manifest(history, plan)))
    except (KeyError, TypeError, ValueError):
        raise PlanRefused(f"plan {plan} was made by a newer reclaimd", remedy=RESCAN) from None


def encode(manifest: Manifest) -> bytes:
    """Return the manifest as the history stores it: compressed JSON, with the items last."""
    packer, packed = zlib.compressobj(1), io.BytesIO()  # Joining a list of parts would take twice the memory.
    packed.writelines(map(packer.compress, _json_pieces(manifest)))
    packed.write(packer.flush())
    return packed.getvalue()


def is_encoded_as(manifest: Manifest, packed: bytes) -> bool:
    """Say whether `packed` is this manifest. This compresses nothing, and stops at the first difference."""
    unpacker = zlib.decompressobj()
    for piece in _json_pieces(manifest):
        if unpacker.decompress(packed, len(piece)) != piece:
            return False
        packed = unpacker.unconsumed_tail
    return not unpacker.decompress(packed, 1) and unpacker.eof


def _json_pieces(manifest: Manifest) -> Iterator[bytes]:
    """Yield the manifest's JSON in small pieces, since the whole can take tens of megabytes."""
    head = {"format": FORMAT} | {field.name: getattr(manifest, field.name) for field in fields(manifest)}
    del head["items"]
    head |= {"selection": asdict(manifest.selection), "caller": asdict(manifest.caller)}
    head |= {"keep": manifest.keep and vars(manifest.keep), "rules": list(map(vars, manifest.rules))}
    head |= {"columns": COLUMNS, "items": []}
    yield _to_json(head).removesuffix(b"]}")
    to_json = _to_json_quickly if len(manifest.items) >= _MANY_ITEMS else _to_json
    for start in range(0, len(manifest.items), _ITEMS_AT_ONCE):
        rows = list(map(encode_item, manifest.items[start : start + _ITEMS_AT_ONCE]))
        yield (b"," if start else b"") + to_json(rows)[1:-1]
    yield b"]}"


def _to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def _to_json_quickly(value: object) -> bytes:
    from pydantic_core import PydanticSerializationError, to_json  # noqa: PLC0415 - Only a large plan needs it.

    try:
        return to_json(value)
    except PydanticSerializationError:  # A name is not UTF-8, which only the standard library can escape.
        return _to_json(value)


def decode(stored: dict[str, Any]) -> Manifest:
    """Rebuild a manifest from its JSON. Raise KeyError, TypeError or ValueError if it is a newer release's."""
    stored = _upgraded(stored)
    selection = stored["selection"]
    values: dict[str, Any] = stored | {
        "roots": {name: [Root(*root) for root in roots] for name, roots in stored["roots"].items()},
        "selection": Selection(
            harnesses=tuple(selection["harnesses"]),
            kinds=tuple(map(Kind, selection["kinds"])),
            project=selection["project"],
            max_loss=selection["max_loss"] and Loss(selection["max_loss"]),
            idle_project_seconds=selection["idle_project_seconds"],
        ),
        "older_than_seconds": {Kind(kind): seconds for kind, seconds in stored["older_than_seconds"].items()},
        "caller": Caller(
            directory=stored["caller"]["directory"],
            repositories=tuple(stored["caller"]["repositories"]),
            sessions=tuple(stored["caller"]["sessions"]),
        ),
        "items": list(map(decode_item, stored["items"])),
        "other_projects": tuple(stored["other_projects"]),
        "editors": tuple(stored["editors"]),
        "goal": stored["goal"] and Goal(*stored["goal"]),
        "keep": stored["keep"] and Keep.from_json(stored["keep"]),
        "rules": tuple(Rule(**rule) for rule in stored["rules"]),
    }
    return Manifest(**{field.name: values[field.name] for field in fields(Manifest)})


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Bring the JSON of an earlier release's manifest to today's form. No other code knows those forms."""
    stored = {**_ADDED_LATER, **stored}
    stored["selection"] = {"max_loss": None, "idle_project_seconds": None} | stored["selection"]
    # A plan has no age for a kind that came after its release, but the second look judges items of every kind.
    stored["older_than_seconds"] = {**DEFAULT_AGES, **stored["older_than_seconds"]}
    # A tree of the first release gets `changed_ns` 0, so an apply walks it and finds the checkouts that it contains.
    if (columns := tuple(stored["columns"])) != COLUMNS:
        stored["items"] = (upgrade_row(row, columns) for row in stored["items"])
    return stored
