"""Lists the archives on disk, chooses those to restore, and marks the restored ones. Nothing here needs the history."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from reclaimd.archives.format import ARCHIVE_NAME, RESTORED_SUFFIX, Index, archive_directory, damage_of, read_index
from reclaimd.archives.places import all_archive_directories
from reclaimd.archives.rescued import damaged_copies
from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.presence import names_in
from reclaimd.host.reader import Reader
from reclaimd.host.records import read_document
from reclaimd.host.roots import check_link_is_mounted
from reclaimd.kinds import KINDS
from reclaimd.model import Item, Root, ids_under, item_id
from reclaimd.ordering import dependants_first
from reclaimd.scan.discovery import look_under
from reclaimd.scan.words import ambiguous_start
from reclaimd.sources.archives.source import HARNESS
from reclaimd.sources.kit.placement import Identity
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.text import one_line, plain

_MARK_FORMAT = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Catalogued:
    path: str
    plan: str
    item: str
    size_bytes: int
    created: float
    index: Index | None = None
    problem: str | None = None  # Why it is known not to read back.

    def is_restored(self, stores: "Stores") -> bool:
        """Say whether the item was restored, and is still in its store."""
        return (
            self.index is not None
            and os.path.exists(self.path + RESTORED_SUFFIX)
            and (self.index.record_is_back or stores.holds_whole(self.index))
        )

    @property
    def names(self) -> list[str]:
        """The ids that the user may restore it by: its item's, its own and its session's."""
        session = self.index.session if self.index else None
        return [self.item, item_id(HARNESS, os.path.basename(self.path)), *filter(None, [session])]


class Stores:
    """Finds archived items in their stores, even if the harness has moved or compressed them. It reads a store once."""

    def __init__(self, env: Environment, renames: defaultdict[str, list[Identity]] | None = None) -> None:
        self._env, self._given_renames = env, renames
        self._items: dict[tuple[str, tuple[Root, ...]], dict[str, Item]] = {}

    def find(self, index: Index, item: str) -> Item | None:
        if (key := (index.harness, index.roots)) not in self._items:
            self._items[key] = {each.id: each for each in look_under(*key, Reader(), self._env).items}
        names = (item, *(identity.item for identity in self._renames[item]))
        return next(filter(None, map(self._items[key].get, names)), None)

    def holds(self, index: Index, item: str) -> bool:
        found = self.find(index, item)
        return found is not None and not found.orphan

    def holds_whole(self, index: Index) -> bool:
        """Say whether an archive's own item is in its store, and in each database that it was in."""
        found = self.find(index, index.item)
        paths = {target.path for target in found.targets} if found else set()
        return self.holds(index, index.item) and all(path in paths for _root, path in index.databases)

    @cached_property
    def _renames(self) -> defaultdict[str, list[Identity]]:
        return read_renames(self._env) if self._given_renames is None else self._given_renames


def read_catalog(env: Environment, *, strict: bool = False) -> list[Catalogued]:
    """List the archives on disk, oldest first, with those that are known to have another XDG_DATA_HOME.

    Raises ReclaimdError if this environment's directory cannot be read or, with `strict`, if any cannot.
    """
    catalog = []
    for directory, name in _list_archives(env, strict=strict):
        if not (match := ARCHIVE_NAME.fullmatch(name)):
            continue
        path, index, problem = f"{directory}/{name}", None, None
        status = os.lstat(path)
        try:
            index = read_index(path)
        except (OSError, ValueError) as error:
            problem = cause_of(error)
        catalog.append(
            Catalogued(
                path=path,
                plan=match["plan"],
                item=match["item"],
                size_bytes=status.st_blocks * BLOCK_BYTES,
                created=index.created if index else status.st_mtime,
                index=index,
                problem=problem,
            )
        )
    return sorted(catalog, key=lambda each: (each.created, each.path))


def checked_catalog(context: Context) -> list[Catalogued]:
    """Like `read_catalog`, but also find damage behind the index of a rescued copy."""
    catalog, damage = read_catalog(context.env), {copy.path: copy.damage for copy in damaged_copies(context)}
    return [replace(each, problem=damage.get(each.path, each.problem)) for each in catalog]


def restored_paths(env: Environment, archives: Iterable[Catalogued]) -> set[str]:
    """Return the paths of the archives whose items are back in their stores."""
    stores = Stores(env)
    return {each.path for each in archives if each.is_restored(stores)}


def _list_archives(env: Environment, *, strict: bool) -> Iterator[tuple[str, str]]:
    directory = own = archive_directory(env)
    try:
        for directory in all_archive_directories(env):
            with nullcontext() if strict or directory == own else suppress(OSError):
                yield from ((directory, name) for name in names_in(directory))
                check_link_is_mounted(directory)
    except OSError as error:
        cause = plain(f"{error.filename or directory}: {cause_of(error)}")
        raise ReclaimdError(
            f"the archives cannot be read: {cause}. Nothing was changed.",
            remedy="Mount their disk, or repair the link or its permissions.",
        ) from None


def whole_id(catalog: Sequence[Catalogued], typed: str) -> str:
    """Complete the start of an item's or a session's id. Raise ReclaimdError if it could mean several items."""
    if not (typed := typed.strip()) or any(typed in each.names for each in catalog):
        return typed
    found = {name: each for each in catalog for name in each.names if name.startswith((typed, typed.lower()))}
    if len(items := {each.item: each.index for each in found.values()}) > 1:
        raise ambiguous_start(typed, [(key, index.title if index else "unreadable") for key, index in items.items()])
    return next(iter(found), typed)


def choose_archives(
    catalog: Sequence[Catalogued], item: str | None, plan: str | None, stores: Stores
) -> tuple[list[Catalogued], list[Index], list[Catalogued]]:
    """Choose the archives to restore, as `_with_requirements` returns it. Also return the damaged archives passed over.

    A damaged archive gives way to another of its item, unless the user named that very archive or its plan.
    """
    passed_over: list[Catalogued] = []
    of_item = defaultdict(list)
    for each in catalog:
        of_item[each.item].append(each)

    @cache
    def damage(entry: Catalogued) -> str | None:
        return entry.problem or damage_of(entry.path)

    def gives_way(entry: Catalogued) -> bool:
        named = entry.plan == plan or item == item_id(HARNESS, os.path.basename(entry.path))
        others = [each for each in reversed(of_item[entry.item]) if each is not entry]
        return bool(others and not named and damage(entry)) and not all(map(damage, others))

    # Without its index, an archive would hide the session's id and owner that its older ones give.
    suspects = [each for each in catalog if each.index is None]
    chosen = None
    while (damaged := list(filter(gives_way, suspects))) or chosen is None:
        passed_over += [replace(each, problem=damage(each)) for each in damaged]
        catalog = [each for each in catalog if each not in damaged]
        chosen = _with_requirements(_asked_for(catalog, item, plan, stores), catalog, stores)
        suspects = chosen[0]
    taken = {each.item for each in suspects}
    return *chosen, [each for each in passed_over if each.item in taken]


def _asked_for(catalog: Sequence[Catalogued], item: str | None, plan: str | None, stores: Stores) -> list[Catalogued]:
    """Pick the archives that the user named: the newest of each item, and those of a session's subagents."""
    within = [each for each in catalog if plan in (None, each.plan)]
    named = _newest(each for each in within if item is None or item in each.names)
    if not named:
        what = " in ".join(filter(None, (item and one_line(item, 60), plan and f"plan {one_line(plan, 40)}")))
        raise ReclaimdError(
            f"there is no archive of {what}. Nothing was changed.", remedy="`reclaimd restore` lists the archives."
        )
    subagents = defaultdict(list)
    for each in _newest(within).values():
        if each.index and KINDS[each.index.kind].part_of_owner and each.item not in named:
            subagents[each.index.owner].append(each)
    family = list(named.values())
    for each in family:
        family += subagents.pop(each.item, ())
    return [each for each in family if not each.is_restored(stores)] or family


def _with_requirements(
    asked: Sequence[Catalogued], catalog: Sequence[Catalogued], stores: Stores
) -> tuple[list[Catalogued], list[Index]]:
    """Add the archives that the `asked` ones need, and put those first.

    Also return the indexes of the sessions that need an item which is in neither a store nor an archive.
    """
    newest, taken, lacking = _newest(catalog), {each.item: each for each in asked}, []
    order = list(asked)
    for index in (each.index for each in order if each.index):
        for needed in index.requirements:
            if needed in taken or stores.holds(index, needed):
                continue
            if needed in newest:
                taken[needed] = newest[needed]
                order.append(newest[needed])
            elif needed in index.needs:
                lacking.append(index)
    needs = {each.item: each.index.requirements if each.index else () for each in order}
    return [taken[key] for key in reversed(dependants_first(needs))], lacking


def needed_by_archives(env: Environment, items: Sequence[Item]) -> dict[str, Index]:
    """Map the id of each of these items with no current archive to an archived fork that depends on it."""
    catalog = read_catalog(env, strict=True)
    indexes = (each.index for each in _newest(catalog).values() if each.index)
    dependants = {needed: index for index in indexes for needed in (*index.needs, *index.outputs)}
    stores = {root.path for index in dependants.values() for root in index.roots}
    for item in items:
        for former in dependants.keys() & ids_under(stores, item.harness, item.session):
            dependants[item.id] = dependants[former]
    needs = {item.id: item.needs for item in items}
    pending = [key for key in needs if key in dependants]
    for key in pending:  # A fork's source may be a fork itself.
        further = [each for each in needs[key] if each in needs and each not in pending]
        dependants |= dict.fromkeys(further, dependants[key])
        pending += further
    # An archive from before the item was last active lacks the turns that a later fork builds on.
    active = {item.id: item.last_activity for item in items}
    current = (each for each in catalog if each.item in pending and each.created >= active[each.item])
    archived = {each.item for each in current if not damage_of(each.path)}
    return {key: dependants[key] for key in pending if key not in archived}


def _newest(catalog: Iterable[Catalogued]) -> dict[str, Catalogued]:
    """Return each item's newest archive. One of a session's leftovers never hides one of the session itself."""
    return {each.item: each for each in sorted(catalog, key=lambda each: not (each.index and each.index.orphan))}


def mark_restored(archive: str) -> None:
    """Put an empty file beside an archive that has been restored."""
    os.close(os.open(archive + RESTORED_SUFFIX, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))


def mark_renamed(archive: str, identity: Identity) -> None:
    """Mark an archive as restored, and record the new id that its session had to get."""
    write_atomically(archive + RESTORED_SUFFIX, json.dumps({"format": _MARK_FORMAT, **identity._asdict()}))


def read_renames(env: Environment) -> defaultdict[str, list[Identity]]:
    """Return, by an archived item's id, what it was restored as. Only its store shows whether it is still there."""
    renames = defaultdict(list)
    for directory, name in _list_archives(env, strict=False):
        with suppress(OSError, ValueError, KeyError):
            if name.endswith(RESTORED_SUFFIX) and (match := ARCHIVE_NAME.match(name)):
                stored = read_document(f"{directory}/{name}")  # The mark of a plain restore is empty, and so no JSON.
                renames[match["item"]].append(Identity(str(stored["session"]), str(stored["item"])))
    return renames
