"""Archives a plan's items before they are deleted. An archive is of one item, or of the loose files of one group."""

import errno
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from reclaimd.archives.format import archive_directory, archive_path
from reclaimd.archives.places import link_to_own_place
from reclaimd.errors import ReclaimdError, cause_of
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.kinds import CONVERSATIONS, KINDS
from reclaimd.model import Item, Target, shown_id
from reclaimd.plans.archivable import archive_veto, goes_in_archive
from reclaimd.plans.manifest import Manifest
from reclaimd.reclaim.archiving.packing import discard_unfinished, index_of, make_directory, pack
from reclaimd.reclaim.recheck import Recheck, changed
from reclaimd.reclaim.removal import targets_to_remove
from reclaimd.reclaim.results import Archive, Result
from reclaimd.reclaim.targets.actions import Tools, verify
from reclaimd.reclaim.targets.files import Changed, is_present
from reclaimd.scan.archive_catalog import needed_by_archives
from reclaimd.scan.lines import merge
from reclaimd.shapes import SHAPES
from reclaimd.sources import source_named
from reclaimd.state.context import Context
from reclaimd.state.files import discard, sync_directory


class Archiver:
    def __init__(self, context: Context, manifest: Manifest, results: Collection[Result], *, asked: bool) -> None:
        self._context, self._manifest = context, manifest
        self._sharing: defaultdict[str, list[Result]] = defaultdict(list)
        for result in _to_archive(context, results, asked=asked):
            self._sharing[shown_id(result.item)].append(result)
        self._attempts: dict[str, Archive | Changed | OSError | sqlite3.Error] = {}

    def covers(self, item: Item) -> bool:
        return shown_id(item) in self._sharing

    def secure(self, result: Result, tools: Tools) -> bool:
        """Archive the item if its kind calls for it, and say whether it may now be removed.

        If not, its result says why.
        """
        item = result.item
        if veto := archive_veto(item):
            result.skip(veto)
            return False
        if not KINDS[item.kind].archived:
            return True
        key = shown_id(item)
        if key not in self._attempts:
            try:
                self._attempts[key] = self._pack(key, tools)
            except (Changed, OSError, sqlite3.Error) as error:
                self._attempts[key] = error
        attempt = self._attempts[key]
        if isinstance(attempt, Changed):
            result.skip(changed(str(attempt)))
        elif isinstance(attempt, OSError | sqlite3.Error):
            self._fail(result, attempt)
        else:
            result.archive = attempt
            # Packing can take minutes, in which the session may have been opened or pinned.
            if not (verdict := tools.recheck.verdict(item)).is_candidate:
                result.skip(verdict)
            return verdict.is_candidate
        return False

    def forget_failures(self) -> None:
        """Let the items that could not be archived try again."""
        self._attempts = {key: each for key, each in self._attempts.items() if isinstance(each, Archive)}

    def drop_needless(self) -> None:
        """Remove the archives of items that stayed whole."""
        for key, attempt in self._attempts.items():
            results = self._sharing[key]
            # Any fate counts, since a removal that failed may have deleted part of a tree.
            if isinstance(attempt, Archive) and not any(each.fates for each in results):
                with suppress(OSError):
                    discard(attempt.path)
                    for result in results:
                        result.archive = None

    def _pack(self, key: str, tools: Tools) -> Archive:
        recheck, members = tools.recheck, [result.item for result in self._sharing[key]]
        if len(members) > 1:
            members = [each for each in members if recheck.verdict(each).is_candidate and _is_unchanged(each, tools)]
        targets = [target for member in members for target in _own_targets(member, tools)]
        if not targets:
            raise Changed(self._sharing[key][0].item.path)
        item = merge(members)
        fresh = recheck.items.get(item.id, item)  # The scan may have read only the ends of a large session.
        item, shared = _with_shared_files(item._replace(directories=fresh.directories, outputs=fresh.outputs), recheck)
        targets = [*shared, *targets]
        path = archive_path(self._context.env, self._manifest.id, key)
        index = index_of(item, targets, self._manifest.id, self._context.env.now(), self._manifest.roots[item.harness])
        if index.needs or index.outputs:
            self._list_own_place()
        pack(path, index, targets, recheck.mounts)
        return Archive(path, _allocated(path), frozenset(target.path for target in targets))

    def _list_own_place(self) -> None:
        """Let an apply in any shell find the forks that are archived here, so that it archives their sources."""
        if found := link_to_own_place(self._context.env):
            link, place = found
            make_directory(archive_directory(self._context.env))
            make_directory(os.path.dirname(link))
            with suppress(FileExistsError):
                os.symlink(place, link)
            sync_directory(os.path.dirname(link))

    def _fail(self, result: Result, error: OSError | sqlite3.Error) -> None:
        cause, record = f"not archived, so not deleted: {cause_of(error)}", result.item.targets[-1]
        if isinstance(error, sqlite3.Error):
            result.fail(record, type(error)(cause), damaged=False)
            return
        result.fail(record, OSError(error.errno, cause, error.filename), damaged=False)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            result.remedy = (
                f"Make room in {archive_directory(self._context.env)}, for example with "
                "`reclaimd scan --kind cache --kind log`, then scan and approve again."
            )


def _to_archive(context: Context, results: Collection[Result], *, asked: bool) -> Collection[Result]:
    """Return the results whose items are archived first. Unasked, those are what an archived fork needs to resume."""
    if asked:
        return results
    conversations = [each.item for each in results if each.item.kind in CONVERSATIONS]
    try:
        needed = set(needed_by_archives(context.env, conversations) if conversations else ())
    except (OSError, ReclaimdError):  # A fork may be among the archives that cannot be read.
        needed = {item.id for item in conversations if source_named(item.harness).conversations.forks_need_source}
    return [each for each in results if each.item.id in needed]


def adopt_archives(context: Context, plan: str, results: Iterable[Result], *, asked: bool) -> None:
    """After a crash, remove the unfinished archives, and add each finished one to its result.

    An archive gets its name only when it is whole, and nothing of its item is removed before that.
    """
    discard_unfinished(archive_directory(context.env), f"{plan}-*")
    for result in results:
        path = archive_path(context.env, plan, shown_id(result.item))
        try:
            result.archive = Archive(path, _allocated(path))
        except OSError:
            # Whatever was deleted has an archive. Without its size, the gain is unknown.
            if asked and KINDS[result.item.kind].archived:
                result.freed_bytes = 0


def _own_targets(item: Item, tools: Tools) -> Iterator[Target]:
    """Yield those of an item's targets that belong in its archive, and that are still there."""
    for target in targets_to_remove(item, tools.recheck.items[item.id]):
        if not goes_in_archive(item, target):
            continue
        if target.rows:
            # Rows that cannot be deleted, as in a locked database, are not worth packing.
            verify(target, tools)
            yield target
        elif not SHAPES[target.shape].in_database and is_present(target, tools.recheck.mounts):
            yield target


def _with_shared_files(item: Item, recheck: Recheck) -> tuple[Item, list[Target]]:
    """Find the files that a session needs and that get no archive of their own, such as output that a fork names too.

    Return them, and the item without its need of them. Its other outputs get the ids that their archives have.
    """
    needed = list(filter(None, map(recheck.items.get, (*item.needs, *item.outputs))))
    shared = {each.id: each for each in needed if not KINDS[each.kind].archived}
    targets = [target for each in shared.values() for target in each.targets if is_present(target, recheck.mounts)]
    outputs = tuple({shown_id(each): None for each in needed if each.id in item.outputs and each.id not in shared})
    return item._replace(needs=tuple(key for key in item.needs if key not in shared), outputs=outputs), targets


def _is_unchanged(item: Item, tools: Tools) -> bool:
    try:
        for target in item.targets:
            verify(target, tools)
    except (Changed, OSError):
        return False
    return True


def _allocated(path: str) -> int:
    return os.stat(path).st_blocks * BLOCK_BYTES
