"""The trees that a removal had set aside when it was interrupted. The user has approved their deletion once."""

import os
import stat
from collections.abc import Iterator, Sequence

from reclaimd.host.aside import SetAside
from reclaimd.host.environment import Environment
from reclaimd.host.hardlinks import unpack_linked
from reclaimd.host.reader import Reader
from reclaimd.host.records import FINDER_FILE
from reclaimd.host.walk import Entries
from reclaimd.kinds import SHRINKS, Kind
from reclaimd.model import Classification, Details, Item, Root, Verdict, item_id
from reclaimd.sources.base import Findings, Search, Source, paths_of, root_at
from reclaimd.text import one_line

HARNESS = "leftovers"


def _locate(search: Search) -> Iterator[Root]:
    for tree in search.set_aside:
        if any(root_at("tree", tree.path, mounts=search.mounts)):
            yield Root("holder", tree.directory, owned=False)


def _discover(roots: Sequence[Root], reader: Reader, _env: Environment) -> Findings:
    trees = (tree for tree in reader.set_aside if tree.directory in paths_of(roots, "holder"))
    return Findings(items=[item for tree in trees if (item := _item(tree, reader))])


def _item(tree: SetAside, reader: Reader) -> Item | None:
    arrivals: list[str] = []
    linked = unpack_linked(tree.linked)

    def look_for_arrivals(directory: str, entries: Entries) -> None:
        is_untouched = os.lstat(directory).st_mtime <= tree.mtime
        begun = 0  # A removal works on one subdirectory at a time.
        for name, status in entries:
            if status.st_ctime_ns <= tree.changed_ns or name == FINDER_FILE:
                continue
            if stat.S_ISDIR(status.st_mode):
                # Emptying a directory moves both of its times. Moving one in moves only its ctime.
                begun += (was_emptied := status.st_mtime_ns == status.st_ctime_ns)
                was_planned = (was_emptied and begun == 1) or is_untouched
            else:
                # Removing a hard link moves its twin's ctime. A range of inodes may cover a stranger's, too.
                is_twin = status.st_ino in tree.linked or (
                    status.st_ino in linked and (status.st_nlink > 1 or is_untouched)
                )
                was_planned = is_twin and status.st_mtime <= tree.mtime
            if not was_planned:
                arrivals.append(f"{directory}/{name}")

    if (measured := reader.own_tree(tree.directory, tree.path, look_for_arrivals)) is None:
        return None
    reasons = (
        f"{path} was added or changed after the plan; move it out, or delete the rest yourself" for path in arrivals[:1]
    )
    return Item(
        id=item_id(HARNESS, tree.path),
        harness=HARNESS,
        kind=Kind(tree.kind),
        title=one_line(f"Rest of {'/'.join(tree.original_path.split('/')[-2:])}"),
        targets=(measured.target._replace(checkouts=()),),  # Half of a repository can prove nothing.
        last_activity=tree.mtime,
        project=tree.project,
        details=Details("an earlier removal did not finish"),
        vetoes=tuple(Verdict(Classification.DIRTY, reason) for reason in reasons),
        pinned_as=(tree.item, tree.original_path, *filter(None, [tree.owner])),
        left_by=tree.harness,
    )


SOURCE = Source(
    label="Unfinished removals",
    kinds=frozenset(Kind) - SHRINKS - {Kind.DATABASE, Kind.ARCHIVE},
    locate=_locate,
    discover=_discover,
)
