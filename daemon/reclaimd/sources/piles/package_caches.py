"""The package managers' caches. They are measured and explained, and only the tool's own command prunes one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from glob import escape, glob
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import may_exist, read_lines
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import dig, list_at, read_document, text_at
from reclaimd.host.walk import open_directory, walk
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Classification, Details, Item, Root, Target, Verdict, is_within, item_id, newest
from reclaimd.sources.base import paths_of
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import Row, ToolCache
from reclaimd.sources.piles.sizes import size_in_scan, size_of
from reclaimd.units import format_size

_NEVER = Verdict(Classification.PROTECTED, "only its own tool may delete from it")


class Measured(NamedTuple):
    cache: ToolCache
    root: str
    item: Item
    unlinked_bytes: int


def find_caches(row: Row, look: Look, *, afresh: bool = False) -> Iterator[Measured]:
    measure = size_of if afresh else size_in_scan
    for tool, root in ((p.cache, root) for p in row.places if p.cache for root in paths_of(look.roots, p.role)):
        needed = sorted(tool.needed(root))
        paths = look.matching(root, root, tool.entries)
        if not (sizes := [size for path in paths if (size := measure(root, path, look.reader, needed))]):
            continue
        targets, unlinked = tuple(each.target for each in sizes), sum(each.unlinked_bytes for each in sizes)
        item = Item(
            id=item_id(row.name, Kind.CACHE, root),
            harness=row.name,
            kind=Kind.CACHE,
            title=tool.title,
            targets=targets,
            last_activity=newest(targets),
            vetoes=(_NEVER,),
            details=Details(f"no project links to {format_size(unlinked)} of it; see `{tool.command}`"),
        )
        yield Measured(tool, root, item, unlinked)


def cache_advice(caches: Sequence[Measured], env: Environment) -> Iterator[Advice]:
    """Advise on each cache. The size is that of the part that pruning can free."""
    processes = cache(env.processes)
    for each in (each for each in caches if each.unlinked_bytes >= TRIVIAL_BYTES):
        text = " ".join([*_sentences(each, processes(), env), each.cache.effect])
        yield Advice(
            each.item.harness, each.root, each.unlinked_bytes, text, each.cache.command, each.item.id, deletes=True
        )


def pruning_notes(row: Row, roots: Sequence[Root], deleted: Sequence[Target], env: Environment) -> Iterator[str]:
    """Say which caches are worth pruning, now that an apply has deleted trees that used them."""
    processes, reader = cache(env.processes), Reader()
    for each in find_caches(row, Look(row.name, roots, reader, env), afresh=True):
        if each.unlinked_bytes >= TRIVIAL_BYTES and _was_used_by(deleted, each, reader, env):
            yield " ".join([f"Worth pruning now, with `{each.cache.command}`.", *_sentences(each, processes(), env)])


def _was_used_by(trees: Sequence[Target], measured: Measured, reader: Reader, env: Environment) -> bool:
    """Say whether the cache names a path in one of the trees, or shared files with one."""
    tool, root = measured.cache, measured.root
    if env.is_macos and any(os.path.basename(tree.path) in tool.cloned_into for tree in trees):
        return True  # A clone leaves no trace of where it came from.
    with suppress(OSError):
        if any(is_within(user, tree.path) for user in tool.users(root) for tree in trees):
            return True
        # Of a range of inodes only the ends are taken, which are sample enough.
        if inodes := {abs(number) for tree in trees for number in tree.linked}:
            with open_directory(root) as fd:
                folders = (found for _fd, _path, found in walk(fd, root, reader.mounts, on_error=lambda _error: None))
                return any(status.st_ino in inodes for found in folders for _name, status in found or ())
    return False


def _sentences(measured: Measured, table: ProcessTable, env: Environment) -> Iterator[str]:
    tool, root, item, unlinked_bytes = measured
    total, unlinked = format_size(item.size_bytes), format_size(unlinked_bytes)
    yield f"No project links to {'any' if unlinked == total else unlinked} of the {total} in {tool.title}."
    if env.is_macos:
        yield "Projects may have clones of these files, so the disk may gain less."
    if tool.lock and (process := table.holder(f"{root}/{tool.lock}")):
        yield f"{process} holds its lock, which blocks the command. Quit that first."
    elif process := next(
        filter(None, (table.holder_within(path) or table.namer_within(path) for path in item.paths)), None
    ):
        yield f"{process} is using it, and could break. Quit that first."


def linked_folders(root: str) -> Iterator[str]:
    """Yield the folders of pnpm and Bun that projects have symbolic links into."""
    return (f"{root}/{name}" for pattern in ("links", "v*/links") for name in glob(pattern, root_dir=root))


def installed_playwrights(root: str) -> Iterator[str]:
    """Yield the folder of each Playwright that has installed browsers here. Raises OSError."""
    for link in glob(".links/*", root_dir=root):
        yield from read_lines(f"{root}/{link}")


def named_browsers(root: str) -> Iterator[str]:
    """Yield the browsers that an installed Playwright asks for, or all if one of those cannot be read."""
    try:
        for package in filter(_may_be_there, installed_playwrights(root)):
            for browser in list_at(read_document(f"{package}/browsers.json"), "browsers"):
                name, others = (text_at(browser, "name") or "").replace("-", "_"), dig(browser, "revisionOverrides")
                revisions = [dig(browser, "revision"), *(others.values() if isinstance(others, dict) else ())]
                yield from (f"{root}/{name}-{revision}" for revision in revisions)
                yield from (f"{root}/{each}" for each in glob(f"{name}_*_special-*", root_dir=root))
    except (OSError, ValueError):
        yield root


def poetry_projects(root: str, environments: str = "*") -> Iterator[str]:
    """Yield the projects of the environments that match a glob. A `.pth` file names the project."""
    for file in glob(f"{environments}/lib/*/site-packages/*.pth", root_dir=root):
        with suppress(OSError):
            yield from (line for line in read_lines(f"{root}/{file}") if line.startswith("/"))


def environments_in_use(root: str) -> Iterator[str]:
    """Yield Poetry's environments, except those whose project is missing."""
    for name in (each.rstrip("/") for each in glob("*/", root_dir=root)):
        projects = list(poetry_projects(root, escape(name)))
        if not projects or any(map(_may_be_there, projects)):
            yield f"{root}/{name}"


def _may_be_there(path: str) -> bool:
    if "\0" in path:
        return False
    resolve_or_keep(path)  # It notes a mount that is silent, on which the next line would hang.
    return may_exist(path)
