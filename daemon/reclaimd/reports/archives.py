"""The list of archives, and what a restore did."""

import os
from collections.abc import Container, Iterator, Sequence

from reclaimd.archives.rescued import is_rescue
from reclaimd.ordering import group_by
from reclaimd.plans.documents import FORMAT, Document
from reclaimd.reports.terminal import as_prose, console, fit
from reclaimd.scan.archive_catalog import Catalogued
from reclaimd.state.context import Context
from reclaimd.text import count, one_line, plain, shorten_home
from reclaimd.units import format_date, format_size


def archives_document(
    archives: Sequence[Catalogued], restored: Container[str], warnings: Sequence[str] = ()
) -> Document:
    """Turn archives into JSON. `restored` has the paths of those that are back in their stores."""
    return {"format": FORMAT, "archives": [_archive_document(each, restored) for each in archives], "notes": warnings}


def _archive_document(entry: Catalogued, restored: Container[str]) -> Document:
    index = entry.index
    return {
        "id": entry.item,
        "plan": entry.plan,
        **{key: index and getattr(index, key) for key in ("harness", "kind", "session", "project", "title")},
        "path": entry.path,
        "paths": [path for _root, path in index.paths] if index else [],
        "rows": [{"path": path} for _root, path in index.databases] if index else [],
        "at": entry.created,
        "bytes": entry.size_bytes,
        "restored": entry.path in restored,
        "error": entry.problem,
    }


def catalog_lines(context: Context, catalog: Sequence[Catalogued], restored: Container[str]) -> Iterator[str]:
    """List the archives by plan."""
    home, columns = context.env.home, console().width
    if not catalog:
        yield "There are no archives. `reclaimd approve --archive` makes them."
        return
    size = format_size(sum(each.size_bytes for each in catalog))
    places = " and ".join(sorted({os.path.dirname(each.path) for each in catalog}))
    yield f"{count(len(catalog), 'archive')}, {size}, in {shorten_home(places, home)}"
    for heading, entries in sorted(group_by(catalog, _heading).items()):
        yield f"\n{heading}"
        for each in entries:
            yield _line(each, each.size_bytes, home, columns, "(restored) " if each.path in restored else "")
    yield "\nNext: reclaimd restore ITEM, or reclaimd restore --plan PLAN"


def restored_lines(archives: Sequence[Catalogued], warnings: Sequence[str], home: str) -> Iterator[str]:
    sizes = [each.index.size_bytes if each.index else 0 for each in archives]
    yield f"Restored {count(len(archives), 'item')}, {format_size(sum(sizes))}."
    columns = console().width
    yield from (_line(each, size, home, columns) for each, size in zip(archives, sizes, strict=True))
    yield "Archives stay until you delete them: reclaimd scan --kind archive"
    yield from as_prose(f"Warning: {plain(warning)}" for warning in warnings)


def _heading(entry: Catalogued) -> str:
    return f"Rescued on {format_date(entry.created)}" if is_rescue(entry.plan) else f"Plan {entry.plan}"


def _line(entry: Catalogued, size_bytes: int, home: str, columns: int, mark: str = "") -> str:
    if index := entry.index:
        mark = "(does not read back) " if entry.problem else mark
        what = f"{f'{index.harness} {index.kind}':<19} {mark}{one_line(index.title, 60)}"
        what += f"  {shorten_home(index.project, home)}" if index.project else ""
    else:
        what = f"cannot be read: {entry.problem}"
    return fit(plain(f"  {entry.item} {format_size(size_bytes):>7}  {what}"), columns).rstrip()
