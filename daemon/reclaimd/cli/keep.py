"""`reclaimd keep`: add, list and remove pins, and say what a pin cannot protect from."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Annotated

import typer

from reclaimd.archives.format import read_index
from reclaimd.cli.common import open_context
from reclaimd.cli.lookup import find_items
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import ReclaimdError, UsageError
from reclaimd.kinds import CONVERSATIONS, KINDS, SHRINKS, Kind
from reclaimd.model import Item, lasting_ids, shown_id
from reclaimd.plans.keeps import also_keeping
from reclaimd.policy import covers_any, is_pinned, may_be_in_kept_project
from reclaimd.reclaim.archiving.rescue import rescue, swept_families
from reclaimd.reports.pins import coverage_line, list_lines, pin_lines, pins_document
from reclaimd.reports.progress import progress
from reclaimd.reports.sweeps import copy_notes, later_note
from reclaimd.reports.terminal import as_prose, print_json, print_lines
from reclaimd.scan.lasting_pins import remember_pinned
from reclaimd.scan.lines import lines_of
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.scan.sweeps import FORESEEABLE_SECONDS, coming_sweeps, sweep_warning, with_causes
from reclaimd.settings import Keep, Rescue
from reclaimd.sources import NAMES, OWN_PILES, source_named
from reclaimd.state.context import Context
from reclaimd.state.pins import PinFile, add_pins, read_pins, remove_pins
from reclaimd.text import expand_home, one_line, plain


def keep(
    ctx: typer.Context,
    what: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ITEM|PATH]...", help="An item's id, a session's id, a project or any other path."),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the pins, as with no argument.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the pin instead.")] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Pin an item or a path, so that no plan deletes it.

    A conversation that its harness will delete by itself is also copied to the archives.

    Example: reclaimd keep ~/src/shop
    """

    if (listing and what) or (remove and not what):
        raise UsageError("--list takes no ITEM or PATH, and --remove needs one.", remedy="Nothing was changed.")
    context = open_context(ctx, config)
    home, notes = context.env.home, []
    with progress("Looking for it"):
        if not what:
            lines = list(list_lines(context, read_pins(context)))
        elif remove:
            removed = reduce(PinFile.plus, (_pins_named(context, name) for name in what))
            remove_pins(context, removed)
            lines = list(pin_lines(removed, home, "Unpinned"))
        else:
            added, covered = _pin(context, what)
            notes = guard_against_sweeps(context, added, covered)
            coverage = [coverage_line(covered)] if added.paths else []
            lines = [*pin_lines(added, home, "Pinned"), *as_prose([*coverage, *notes])]
    if output is Format.JSON:
        return print_json(pins_document(context, read_pins(context), notes))
    return print_lines(lines)


def _pin(context: Context, names: Sequence[str]) -> tuple[PinFile, list[Item]]:
    """Pin all of the names or, if one is unknown, none. Return the pins, and what they cover today."""
    found = [_new_pins(context, name) for name in names]
    added = reduce(PinFile.plus, (pins for pins, _items in found))
    covered = list({item.id: item for _pins, items in found for item in items}.values())
    add_pins(context, added)
    remember_pinned(context, covered)
    return added, covered


def _new_pins(context: Context, name: str) -> tuple[PinFile, list[Item]]:
    """Make the pins for the item that `name` stands for or, failing that, the path. Also return what they cover."""
    path = _full_path(context, name)
    # A directory called `db` or `cafe` is not mistaken for the start of an id.
    if found := [] if "/" in name else find_items(context, name, by_prefix=not os.path.lexists(path), or_archive=True):
        added = pins_for(covered := [_meant(line.item, name) for line in found])
    else:
        pins = (added := PinFile(paths=[path])).pins()
        scan = scan_unrecorded(also_keeping(context, Keep(projects=(path,))))  # Only kept projects are traced.
        pinned = [each for each in scan.judged if is_pinned(each.item, pins)]
        covered = [line.item for line in lines_of(pinned)]
        # A project that is gone can be pinned for its sessions. A typing mistake must not pass for a pin.
        if not name.strip() or not (os.path.lexists(path) or covers_any((each.item for each in pinned), pins.paths)):
            raise ReclaimdError(
                f'"{one_line(name, 200)}" is neither an item nor a path that exists. Nothing was pinned.',
                remedy="Copy the id from a plan file or from `reclaimd show`.",
            )
    return added, covered


def _meant(found: Item, name: str) -> Item:
    """Return the item inside an archive, unless the archive itself was named. That pin holds after a restore too."""
    if KINDS[found.kind].is_archive and not found.id.startswith(name.strip().lower()):
        with suppress(OSError, ValueError):
            return read_index(found.path).as_item()
    return found


def guard_against_sweeps(context: Context, added: PinFile, covered: Iterable[Item]) -> list[str]:
    """Copy the pinned conversations that their harness will delete despite the pin. Return notes on that.

    It does not wait until the sweep is near, since no service may be running then.
    """
    now, pins = context.env.now(), added.pins()
    sweeping = [each for each in NAMES if source_named(each).conversations.sweep_remedy]
    conversations = [item for item in covered if item.kind in CONVERSATIONS and item.harness in sweeping]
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
        if any(item.id in ids or is_pinned(item, pins) or may_be_in_kept_project(item, pins.paths) for item in family)
    ]
    families.sort(key=lambda family: family[0].details.swept_at or now)  # Room may run out.
    sweeps = with_causes(coming_sweeps((family[0] for family in families), now, FORESEEABLE_SECONDS), scan.notes)
    notes = [text for sweep in sweeps for text in (sweep_warning(sweep, now), sweep.cause) if text]
    setting = context.settings.keep.rescue
    rescued = rescue(context, [] if setting is Rescue.NONE else families, scan.discovery, trust_seconds=0)
    notes += copy_notes([*rescued.copied, *rescued.unchanged], rescued.failed)
    if sweeps:
        notes.append(later_note(setting, service_runs=context.state.service_is_running()))
    return notes


def _pins_named(context: Context, name: str) -> PinFile:
    """Return the existing pins that `name` stands for."""
    before, real = read_pins(context), os.path.realpath(_full_path(context, name))
    items = [key for key in before.items if key == name.strip().lower()]
    paths = [path for path in before.paths if not items and name.strip() and os.path.realpath(path) == real]
    if not (items or paths):
        own = pins_for(_meant(line.item, name) for line in find_items(context, name, or_archive=True))
        placeless = set().union(*own.successors.values())
        items = [
            key for key in before.items if key in own.items or placeless.intersection(before.successors.get(key, ()))
        ]
        paths = [path for path in before.paths if path in own.paths]
    if not (items or paths):
        raise ReclaimdError(
            f'"{one_line(name, 200)}" is not pinned. Nothing was changed.',
            remedy="`reclaimd keep --list` lists the pins.",
        )
    return PinFile(items, paths, before.titles)


def pins_for(items: Iterable[Item]) -> PinFile:
    """Make the pins for items. One that can lie inside another, or whose kind can change, is pinned by its path."""
    file = PinFile()
    for item in items:
        if KINDS[item.kind].nests or item.harness == OWN_PILES:
            file.paths.extend(item.paths or [item.path])
            continue
        if item.kind in SHRINKS and item.owner:  # The user may mean its session, whose pin covers the shrink too.
            item = item._replace(id=item.owner, kind=Kind.SUBAGENT if item.parent else Kind.TRANSCRIPT)
        file.items.append(key := shown_id(item))
        file.titles[key], file.successors[key] = _title(item), lasting_ids(item)
    return file


def _title(item: Item) -> str:
    what = f"every {item.group.noun} in {item.group.directory}" if item.group else item.title
    if item.kind in SHRINKS:
        what = f"{what} is left at its size, but may still be deleted"
    return plain(f"{item.harness} {item.kind}: {what}")


def _full_path(context: Context, name: str) -> str:
    """Make a path absolute. Links are not resolved, since a harness may have recorded it as typed."""
    return os.path.normpath(os.path.join(context.env.directory or "/", expand_home(name, context.env.home)))
