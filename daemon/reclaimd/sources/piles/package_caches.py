"""The package managers' caches. They are measured and explained, and only the tool's own command prunes one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from glob import glob
from typing import NamedTuple

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import may_exist, read_lines
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import dig, list_at, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Classification, Details, Item, Root, Verdict, item_id, newest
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


def pruning_notes(row: Row, roots: Sequence[Root], env: Environment) -> Iterator[str]:
    """Say which caches are worth pruning, now that an apply has deleted what linked to them."""
    processes = cache(env.processes)
    for each in find_caches(row, Look(row.name, roots, Reader(), env), afresh=True):
        if each.unlinked_bytes >= TRIVIAL_BYTES:
            yield " ".join([f"Worth pruning now, with `{each.cache.command}`.", *_sentences(each, processes(), env)])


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


def named_browsers(root: str) -> Iterator[str]:
    """Yield the browsers that an installed Playwright asks for, or all if one of those cannot be read."""
    try:
        for link in glob(".links/*", root_dir=root):
            for package in filter(_may_be_there, read_lines(f"{root}/{link}")):
                for browser in list_at(read_document(f"{package}/browsers.json"), "browsers"):
                    name, others = (text_at(browser, "name") or "").replace("-", "_"), dig(browser, "revisionOverrides")
                    revisions = [dig(browser, "revision"), *(others.values() if isinstance(others, dict) else ())]
                    yield from (f"{root}/{name}-{revision}" for revision in revisions)
                    yield from (f"{root}/{each}" for each in glob(f"{name}_*_special-*", root_dir=root))
    except (OSError, ValueError):
        yield root


def environments_in_use(root: str) -> Iterator[str]:
    """Yield Poetry's environments, except those whose project is missing. A `.pth` file names the project."""
    for name in glob("*/", root_dir=root):
        folder, projects = f"{root}/{name.rstrip('/')}", list[str]()
        for file in glob("lib/*/site-packages/*.pth", root_dir=folder):
            with suppress(OSError):
                projects += [line for line in read_lines(f"{folder}/{file}") if line.startswith("/")]
        if not projects or any(map(_may_be_there, projects)):
            yield folder


def _may_be_there(path: str) -> bool:
    if "\0" in path:
        return False
    resolve_or_keep(path)  # It notes a mount that is silent, on which the next line would hang.
    return may_exist(path)
