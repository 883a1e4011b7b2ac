"""Adds and removes pins, and says what a pin cannot protect from."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from reclaimd.cli.lookup import find_items
from reclaimd.errors import ReclaimdError
from reclaimd.kinds import CONVERSATIONS, KINDS
from reclaimd.model import Item, Judged, Pins, shown_id
from reclaimd.policy import is_pinned
from reclaimd.reclaim.archiving.rescue import rescue, swept_families
from reclaimd.reports.sweeps import copy_notes, later_note
from reclaimd.scan.grouping import grouped
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.scan.sweeps import FORESEEABLE_SECONDS, coming_sweeps, sweep_warning, with_causes
from reclaimd.settings import Rescue
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile, add_pins, read_pins, remove_pins
from reclaimd.text import expand_home, one_line, plain


class Pinned(NamedTuple):
    added: PinFile
    covered: list[Item]  # What it protects today. A session's subagents and scratchpad stay with it, unlisted.


def pin(context: Context, name: str) -> Pinned:
    """Pin the item that `name` stands for or, failing that, the path."""
    # A directory called `db` or `cafe` is not taken for the start of an id.
    found = [] if "/" in name else find_items(context, name, by_prefix=not os.path.lexists(_full_path(context, name)))
    if found:
        pinned = Pinned(pins_for(items := [item for item, _verdict in found]), items)
    else:
        path = _full_path(context, name)
        pinned = Pinned(added := PinFile(paths=[path]), _covered(scan_unrecorded(context).judged, added.pins()))
        # A project that is gone can be pinned for its sessions. A typing mistake must not pass for a pin.
        if not name.strip() or not (pinned.covered or os.path.lexists(path)):
            raise ReclaimdError(
                f'"{one_line(name, 200)}" is neither an item nor a path that exists. Nothing was pinned.',
                remedy="Take the id from a plan file or from `reclaimd show`.",
            )
    add_pins(context, pinned.added)
    return pinned


def guard_against_sweeps(context: Context, pinned: Pinned) -> list[str]:
    """Copy the pinned conversations that their harness will delete despite the pin. Return notes on that.

    It does not wait until the sweep is near, since no service may be running then.
    """
    now, pins = context.env.now(), pinned.added.pins()
    sweeping = [each for each in NAMES if source_named(each).sweep_remedy]
    conversations = [item for item in pinned.covered if item.kind in CONVERSATIONS and item.harness in sweeping]
    if pins.paths:  # The pin of a worktree covers its sessions too.
        scan = scan_unrecorded(context, sweeping)
    elif conversations:
        sessions = frozenset(filter(None, (key for item in conversations for key in (item.session, item.parent))))
        scan = scan_unrecorded(context, sorted({item.harness for item in conversations}), sessions)
    else:
        return []
    ids = {item.id for item in conversations}
    families = [
        family
        for family in swept_families(scan.discovery.items)
        if any(item.id in ids or is_pinned(item, pins) for item in family)
    ]
    families.sort(key=lambda family: family[0].swept_at or now)  # Room may run out.
    sweeps = with_causes(coming_sweeps((family[0] for family in families), now, FORESEEABLE_SECONDS), scan.notes)
    notes = [text for sweep in sweeps for text in (sweep_warning(sweep, now), sweep.cause) if text]
    setting = context.settings.keep.rescue
    rescued = rescue(context, [] if setting is Rescue.NONE else families, scan.discovery, trust_seconds=0)
    notes += copy_notes([*rescued.copied, *rescued.unchanged], rescued.failed)
    if sweeps:
        notes.append(later_note(setting, service_runs=context.state.service_is_running()))
    return notes


def unpin(context: Context, name: str) -> PinFile:
    """Remove the pins that `name` stands for, and return them."""
    before, real = read_pins(context), os.path.realpath(_full_path(context, name))
    items = [key for key in before.items if key == name.strip().lower()]
    paths = [path for path in before.paths if not items and name.strip() and os.path.realpath(path) == real]
    if not (items or paths):
        own = pins_for(item for item, _verdict in find_items(context, name))
        items = [key for key in before.items if key in own.items]
        paths = [path for path in before.paths if path in own.paths]
    if not (items or paths):
        raise ReclaimdError(
            f'"{one_line(name, 200)}" is not pinned. Nothing was changed.',
            remedy="`reclaimd keep --list` lists the pins.",
        )
    removed = PinFile(items, paths, before.titles)
    remove_pins(context, removed)
    return removed


def pins_for(items: Iterable[Item]) -> PinFile:
    """Make the pins for items. One that can nest in another is pinned by its path, which protects both."""
    file = PinFile()
    for item in items:
        if KINDS[item.kind].nests:
            file.paths.extend(item.paths or [item.path])
        else:
            file.items.append(shown_id(item))
            file.titles[shown_id(item)] = _title(item)
    return file


def _covered(judged: Iterable[Judged], pins: Pins) -> list[Item]:
    return [item for item, _verdict in grouped(each for each in judged if is_pinned(each.item, pins))]


def _title(item: Item) -> str:
    what = f"every {item.group.noun} in {item.group.directory}" if item.group else item.title
    return plain(f"{item.harness} {item.kind}: {what}")


def _full_path(context: Context, name: str) -> str:
    """Make a path absolute. Links are not resolved, since a harness may have recorded it as typed."""
    return os.path.normpath(os.path.join(context.env.directory or "/", expand_home(name, context.env.home)))
