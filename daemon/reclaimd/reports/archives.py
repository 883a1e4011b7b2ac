"""The list of archives, and what a restore did."""

from collections.abc import Iterator, Sequence

from reclaimd.archives.catalog import Shelved, Stores
from reclaimd.archives.format import archive_directory
from reclaimd.plans.documents import FORMAT, Document
from reclaimd.reports.batches import fit
from reclaimd.reports.terminal import console
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain, short_path
from reclaimd.units import format_size


def archives_document(context: Context, archives: Sequence[Shelved], warnings: Sequence[str] = ()) -> Document:
    stores = Stores(context.env)
    return {"format": FORMAT, "archives": [_archive_document(each, stores) for each in archives], "notes": warnings}


def _archive_document(shelved: Shelved, stores: Stores) -> Document:
    index = shelved.index
    return {
        "id": shelved.item,
        "plan": shelved.plan,
        **{key: index and getattr(index, key) for key in ("harness", "kind", "session", "project", "title")},
        "path": shelved.path,
        "paths": [path for _root, path in index.paths] if index else [],
        "at": shelved.created,
        "bytes": shelved.size_bytes,
        "restored": shelved.is_restored(stores),
        "error": shelved.problem,
    }


def shelf_lines(context: Context, shelf: Sequence[Shelved]) -> Iterator[str]:
    home, stores, columns = context.env.home, Stores(context.env), console().width
    if not shelf:
        yield "There are no archives. `reclaimd approve --archive` makes them."
        return
    size = format_size(sum(each.size_bytes for each in shelf))
    yield f"{count(len(shelf), 'archive')}, {size}, in {short_path(archive_directory(context.env), home)}"
    plan = None
    for each in sorted(shelf, key=lambda each: each.plan):
        if each.plan != plan:
            yield f"\nPlan {(plan := each.plan)}"
        yield _line(each, each.size_bytes, home, columns, "(restored) " if each.is_restored(stores) else "")
    yield "\nNext: reclaimd restore ITEM, or reclaimd restore --plan PLAN"


def restored_lines(archives: Sequence[Shelved], warnings: Sequence[str], home: str) -> Iterator[str]:
    sizes = [each.index.size_bytes if each.index else 0 for each in archives]
    yield f"Restored {count(len(archives), 'item')}, {format_size(sum(sizes))}."
    columns = console().width
    yield from (_line(each, size, home, columns) for each, size in zip(archives, sizes, strict=True))
    yield "Archives stay until you delete them: reclaimd scan --kind archive"
    yield from (f"Warning: {plain(warning)}" for warning in warnings)


def _line(shelved: Shelved, size_bytes: int, home: str, columns: int, mark: str = "") -> str:
    if index := shelved.index:
        what = f"{f'{index.harness} {index.kind}':<18} {mark}{one_line(index.title, 60)}"
        what += f"  {short_path(index.project, home)}" if index.project else ""
    else:
        what = f"cannot be read: {shelved.problem}"
    return fit(plain(f"  {shelved.item} {format_size(size_bytes):>7}  {what}"), columns).rstrip()
