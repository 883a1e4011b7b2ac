"""Cargo's `target` directories, in the known projects, in agents' checkouts and in the temporary directory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, checkouts_around, enclosing_checkouts, open_checkout, readable_checkouts
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Classification, Item, Root, Verdict, item_id
from reclaimd.sources.base import Agent, Findings, Search, Source, doubt, is_own, paths_of, root_at
from reclaimd.sources.checkouts.build_output.cargo_targets import has_cargo_tag
from reclaimd.sources.checkouts.build_output.measuring import Output, read_output
from reclaimd.sources.checkouts.build_output.table import CARGO_TARGET
from reclaimd.sources.checkouts.crates import builds_elsewhere, crates_in, may_build_anywhere
from reclaimd.sources.checkouts.outputs import build_veto, git_vetoes
from reclaimd.sources.checkouts.places import find_places, locate_places
from reclaimd.sources.checkouts.temp_clones import own_directories
from reclaimd.sources.checkouts.work import active, cannot_tell, dirty

HARNESS = "cargo"
_PROJECT = "project"
_CHECKOUT = "checkout"  # Under a worktree root.
_TEMP = "temp-targets"
_SHARED = "shared"  # A target that is not only its own project's.
_UNREADABLE = "unreadable"  # A project whose Cargo settings cannot be read, so it may build in any target.


def _locate(search: Search) -> Iterator[Root]:
    checkouts: set[str] = set()
    projects = [root.path for path in search.configured for root in root_at(_PROJECT, path)]
    in_temp: list[str] = []
    if not search.configured:
        projects = list(search.projects)
        places = find_places(locate_places(search), Reader()).items()
        checkouts = {path for path, (_root, error) in places if not error and not os.path.islink(path)}
        in_temp = (
            []
            if search.for_cleanup
            else [each for temp in search.env.temp_dirs for each in _targets_in(temp, search.env)]
        )
    crates = {*projects, *(crate for top in checkouts_around(projects) for crate in crates_in(top))}
    roots = {crate: (_PROJECT, crate) for crate in crates}
    roots |= {crate: (_CHECKOUT, top) for top in checkouts for crate in crates_in(top)}
    found = sorted(filter(_seems_cargos, roots))
    if not search.for_cleanup:
        # A target in a linked worktree is build output, and the worktrees' source measures it.
        linked = {each.path for each in readable_checkouts(checkouts) if each.form is Form.LINKED} if found else set()
        found = [crate for crate in found if linked.isdisjoint(checkouts_around([crate]))]
    yield from (Root(*roots[crate], owned=False) for crate in found)
    yield from (Root(_TEMP, os.path.dirname(target), owned=False) for target in in_temp)
    if targets := [*(f"{crate}/target" for crate in found), *in_temp]:
        shared: set[str] = set()
        for crate in sorted(roots):
            try:
                shared |= builds_elsewhere(crate, search.env)
            except (OSError, ValueError):
                yield Root(_UNREADABLE, crate, owned=False)
        yield from (Root(_SHARED, target, owned=False) for target in targets if target in shared)


def _targets_in(temp: str, env: Environment) -> list[str]:
    """List the directories that Cargo built in, whatever their names."""

    def is_target(path: str) -> bool:
        with suppress(OSError):
            return os.path.lexists(f"{path}/.rustc_info.json") or has_cargo_tag(path)
        return False

    return list(filter(is_target, own_directories(temp, env.uid)))


def crates_beside(repository: str, env: Environment) -> list[str]:
    """Return the Cargo projects among a repository's parent and siblings. Links, mounts and others' are left out."""
    parent = os.path.dirname(repository)
    places = [*([parent] if is_own(parent, env.uid) else []), *own_directories(parent, env.uid)]
    # One with no target of its own may build in another's.
    return [place for place in places if os.path.lexists(f"{place}/Cargo.toml") or _seems_cargos(place)]


def _seems_cargos(crate: str) -> bool:
    """Say whether a project has a `target` that looks like Cargo's. Maven and sbt use the name too."""
    signs = ("Cargo.toml", "target/CACHEDIR.TAG", "target/.rustc_info.json")
    return os.path.lexists(f"{crate}/target") and any(os.path.lexists(f"{crate}/{sign}") for sign in signs)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    git, shared, unreadable = Git(env), paths_of(roots, _SHARED), paths_of(roots, _UNREADABLE)
    crates = {root.path: root for root in roots if root.role == _PROJECT}
    crates |= {crate: root for root in roots if root.role == _CHECKOUT for crate in crates_in(root.path)}
    targets = {path: root for root in roots if root.role == _TEMP for path in _targets_in(root.path, env)}
    targets |= {f"{crate}/target": root for crate, root in crates.items() if _seems_cargos(crate)}
    items = []
    for path, root in sorted(targets.items()):
        if not (output := read_output(CARGO_TARGET, path, root.path, reader)):
            continue
        tree, crate = output.tree, os.path.dirname(path)
        item = Item(
            id=item_id(HARNESS, "target", path),
            harness=HARNESS,
            kind=Kind.CARGO_TARGET,
            title=f"{os.path.basename(crate)}/{os.path.basename(path)}",
            targets=(tree,),
            last_activity=max(tree.mtime, reader.worked_at.get(root.path, 0.0) if root.role == _CHECKOUT else 0.0),
            project=None if root.role == _TEMP else crate,
            in_project=root.role == _PROJECT,
        )
        if not tree.problem:
            item = _examined(item, output, git)
        if path in shared:
            item = item._replace(vetoes=(*item.vetoes, Verdict(Classification.PROTECTED, "other projects build in it")))
        elif other := next((each for each in unreadable if each != crate), None):
            item = item._replace(vetoes=(*item.vetoes, may_build_anywhere(other)))
        items.append(item)
    return Findings(
        items=items,
        liveness=lambda table: lambda item: build_veto(item, table),
        recheck=lambda item: _git_veto(git, item.path),
        advice=lambda: _advice([item for item in items if targets[item.path].role == _TEMP]),
    )


def _advice(in_temp: Sequence[Item]) -> Iterator[Advice]:
    """Point out the targets in the temporary directory that stay."""
    for item in in_temp:
        why = (
            f"It stays: {item.vetoes[0].reason}." if item.vetoes else "A scan offers it once it is idle and old enough."
        )
        text = f"Cargo built in this temporary directory. {why} Delete it yourself when you are done with it."
        yield Advice(HARNESS, item.path, item.size_bytes, text, item=item.id)


def _examined(item: Item, output: Output, git: Git) -> Item:
    tree = output.tree
    of_content = doubt(output.unproven) if output.unproven else dirty(output.edited) if output.edited else None
    try:
        locks = output.read_locks()
    except (OSError, RecursionError) as error:
        return item._replace(vetoes=(cannot_tell(error),))
    return item._replace(vetoes=tuple(filter(None, (of_content, _git_veto(git, tree.path)))), locks=locks)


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
            if veto := git_vetoes(git, asked, [target], ignored=False).get(target):
                return veto
    except (OSError, ValueError) as error:
        return cannot_tell(error)
    return None


SOURCE = Source(
    label="Cargo",
    kinds=frozenset({Kind.CARGO_TARGET}),
    locate=_locate,
    discover=_discover,
    per_project=True,
    crates_beside=crates_beside,
    agent=Agent(variables=("CARGO_TARGET_DIR", "CARGO_HOME")),
)
