"""Cargo's `target` directories, in the known projects and in the checkouts under worktree roots."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, enclosing_checkouts, open_checkout
from reclaimd.host.mounts import read_mounts, resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import open_regular
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Lock, Root, Target, Verdict, item_id
from reclaimd.sources.base import Findings, Search, Source, doubt, is_own, paths_of, root_at, running
from reclaimd.sources.build_output import cargo_locks, foreign_to_cargo, has_cargo_tag
from reclaimd.sources.worktrees.places import find_places, locate_places, repositories_of
from reclaimd.sources.worktrees.work import active, cannot_tell, dirty

HARNESS = "cargo"
_PROJECT = "project"
_CHECKOUT = "checkout"  # Under a worktree root.
_SHARED = "shared"  # A target that is not only its own project's.
_UNREADABLE = "unreadable"  # A project that may build in any target, for all that can be read of it.


def _locate(search: Search) -> Iterator[Root]:
    checkouts: set[str] = set()
    projects = [root.path for path in search.configured for root in root_at(_PROJECT, path)]
    if not search.configured:
        projects = list(search.projects)
        places = find_places(locate_places(search), Reader()).items()
        checkouts = {path for path, (_root, error) in places if not error and not os.path.islink(path)}
    crates = {*projects, *(crate for top in repositories_of(projects) for crate in _crates_in(top))}
    roots = {crate: (_PROJECT, crate) for crate in crates}
    roots |= {crate: (_CHECKOUT, top) for top in checkouts for crate in _crates_in(top)}
    found = sorted(filter(_seems_cargos, roots))
    yield from (Root(*roots[crate], owned=False) for crate in found)
    if found:
        shared: set[str] = set()
        for crate in sorted(roots):
            try:
                shared |= _builds_elsewhere(crate, search.env)
            except (OSError, ValueError):
                yield Root(_UNREADABLE, crate, owned=False)
        yield from (Root(_SHARED, f"{crate}/target", owned=False) for crate in found if f"{crate}/target" in shared)


def crates_beside(repository: str, env: Environment) -> list[str]:
    """Return the Cargo projects among a repository's parent and siblings. Links, mounts and others' are left out."""
    parent, mounts = os.path.dirname(repository), read_mounts()
    places = [parent]
    with suppress(OSError), os.scandir(parent) as entries:
        places += [entry.path for entry in entries if entry.path not in mounts and entry.is_dir(follow_symlinks=False)]
    # One with no target of its own may build in another's.
    return sorted(
        place
        for place in places
        if is_own(place, env.uid) and (os.path.lexists(f"{place}/Cargo.toml") or _seems_cargos(place))
    )


def _crates_in(top: str) -> Iterator[str]:
    """A repository's Rust part is often one level down."""
    yield top
    with suppress(OSError), os.scandir(top) as entries:
        folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        yield from (folder for folder in folders if os.access(f"{folder}/Cargo.toml", os.F_OK))


def _seems_cargos(crate: str) -> bool:
    """Maven and sbt use the name too, and theirs are no concern of ours."""
    signs = ("Cargo.toml", "target/CACHEDIR.TAG", "target/.rustc_info.json")
    return os.path.lexists(f"{crate}/target") and any(os.path.lexists(f"{crate}/{sign}") for sign in signs)


def _builds_elsewhere(crate: str, env: Environment) -> set[str]:
    """Return the other directories that a project builds in. Raise OSError or ValueError for unreadable settings."""
    places = [f"{crate}/target"]
    if not is_absent(path := f"{crate}/.cargo/config.toml"):
        with open_regular(os.path.realpath(path)) as file:
            settings = tomllib.loads(file.read().decode("utf-8-sig"))
        with suppress(KeyError, TypeError):
            places.append(os.path.join(crate, settings["build"]["target-dir"]))
    places += filter(None, [env.path_variable("CARGO_TARGET_DIR")])
    return set(map(resolve_or_keep, places)) - {f"{crate}/target"}


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    git, shared, unreadable = Git(env), paths_of(roots, _SHARED), paths_of(roots, _UNREADABLE)
    # Cargo hard-links what it builds. Those bytes are the target's, even if a checkout around it was measured first.
    reader = Reader(
        disturbed=reader.disturbed, planned=reader.planned, on_measure=reader.on_measure, mounts=reader.mounts
    )
    items = []
    crates = {root.path: root for root in roots if root.role == _PROJECT}
    crates |= {crate: root for root in roots if root.role == _CHECKOUT for crate in _crates_in(root.path)}
    for crate, root in sorted(crates.items()):
        if not _seems_cargos(crate) or not (tree := reader.tree(root.path, f"{crate}/target")):
            continue
        item = Item(
            id=item_id(HARNESS, "target", tree.path),
            harness=HARNESS,
            kind=Kind.CARGO_TARGET,
            title=f"{os.path.basename(crate)}/target",
            targets=(tree,),
            last_activity=tree.mtime,
            project=crate,
            in_project=root.role == _PROJECT,
        )
        if not tree.problem:
            item = _examined(item, git, half_removed=tree.path in reader.disturbed)
        if tree.path in shared:
            item = item._replace(vetoes=(*item.vetoes, Verdict(Classification.PROTECTED, "other projects build in it")))
        elif other := next((each for each in unreadable if each != crate), None):
            reason = f"cannot tell whether {other} builds in it: its .cargo/config.toml cannot be read"
            item = item._replace(vetoes=(*item.vetoes, doubt(reason)._replace(failed_read=True)))
        items.append(item)
    return Findings(
        items=items,
        liveness=lambda table: lambda item: _building(item, table),
        recheck=lambda item: _git_veto(git, item.path),
    )


def _examined(item: Item, git: Git, *, half_removed: bool) -> Item:
    tree = item.targets[0]
    try:
        vetoes = (_content_veto(tree, half_removed=half_removed), _git_veto(git, tree.path))
        locks = tuple(Lock(tree.root, path) for path in cargo_locks(tree.path))
    except (OSError, RecursionError) as error:
        return item._replace(vetoes=(cannot_tell(error),))
    return item._replace(vetoes=tuple(filter(None, vetoes)), locks=locks)


def _content_veto(tree: Target, *, half_removed: bool) -> Verdict | None:
    """The tags are the first to go, so a target that reclaimd left half removed is judged by its shape alone."""
    if not half_removed and not has_cargo_tag(tree.path):
        return doubt("it has no CACHEDIR.TAG from Cargo, so it may have held other files first")
    if foreign := next(foreign_to_cargo(tree.path, tagged=not half_removed), None):
        return dirty(f"Cargo did not make {os.path.relpath(foreign, tree.root)}")
    return next((dirty(f"it holds the repository {path}") for path in tree.checkouts), None)


def _git_veto(git: Git, target: str) -> Verdict | None:
    try:
        around = list(filter(None, map(open_checkout, enclosing_checkouts(os.path.dirname(target)))))
        if linked := next((each for each in around if each.form in (Form.LINKED, Form.COPY)), None):
            return active(f"it is inside the linked worktree {linked.path}")
        for form, repository in around:
            if not os.path.isdir(repository.common_dir):
                return doubt(f"its repository {repository.common_dir} is gone or was moved")
            # An orphan has no index. Its repository's is the nearest thing to one.
            asked = repository._replace(git_dir=repository.common_dir) if form is Form.ORPHAN else repository
            if tracked := git.ask_of_index(asked, "ls-files", "-z", "--", f":(literal){target}"):
                return dirty("git tracks " + tracked.partition("\0")[0])
    except (OSError, ValueError) as error:
        return cannot_tell(error)
    return None


def _building(item: Item, table: ProcessTable) -> Verdict | None:
    return next((running(f"a build holds {lock.path}") for lock in item.locks if table.is_locked(lock.path)), None)


SOURCE = Source(
    label="Cargo",
    kinds=frozenset({Kind.CARGO_TARGET}),
    locate=_locate,
    discover=_discover,
    per_project=True,
    crates_beside=crates_beside,
    variables=("CARGO_TARGET_DIR",),
)
