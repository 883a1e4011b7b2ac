"""The checkouts that agents leave behind, and the build output in them."""

import os
from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import Form, open_checkout
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item, Root, Verdict
from reclaimd.sources.base import Findings, Liveness, Source, doubt, paths_of
from reclaimd.sources.checkouts.advice import forgotten_removal_advice, pile_advice, removal_advice, store_advice
from reclaimd.sources.checkouts.agent_refs import agent_refs_advice
from reclaimd.sources.checkouts.contents import Contents
from reclaimd.sources.checkouts.crates import build_veto
from reclaimd.sources.checkouts.links import IncomingLinks, links_near_top
from reclaimd.sources.checkouts.neighbours import read_neighbours
from reclaimd.sources.checkouts.outputs import use_of_checkout
from reclaimd.sources.checkouts.places import (
    PROJECT,
    REPOSITORY,
    TEMP,
    common_dirs_of,
    find_places,
    locate_places,
)
from reclaimd.sources.checkouts.survey import Survey
from reclaimd.sources.checkouts.temp_clones import temp_clone_advice
from reclaimd.sources.checkouts.work import Inspector, active, cannot_tell


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    git = Git(env)
    survey = Survey(roots, reader, env, git)
    offered = {item.kind for item in survey.items if not item.vetoes}

    def liveness(table: ProcessTable) -> Liveness:
        """Make the check of what uses an item. Neighbours are read once per process table, not once per item."""
        places = find_places(roots, Reader(mounts=reader.mounts)) if offered else {}
        neighbours = read_neighbours(roots, places, git) if Kind.WORKTREE in offered else None
        users = [*places, *paths_of(roots, REPOSITORY), *paths_of(roots, PROJECT)]
        near = (link for user in users for link in links_near_top(user, (), reader.mounts))
        links = IncomingLinks(places, near if offered else ())

        def veto_of(item: Item) -> Verdict | None:
            if item.kind is Kind.BUILD_OUTPUT:
                claims = filter(None, (links.veto(target.root, target.path) for target in item.targets))
                return use_of_checkout(item, table) or next(claims, None)
            if neighbours and not item.vetoes:
                return neighbours.claim_on(item.path) or links.veto(item.path, item.path) or build_veto(item, table)
            return None

        return veto_of

    def recheck(item: Item) -> Verdict | None:
        if item.kind is Kind.BUILD_OUTPUT:
            return survey.build_output[item.targets[0].root].recheck(item)
        return _fresh_loss(item.path, survey.contents[item.path], git)

    def advice() -> Iterator[Advice]:
        for kept in survey.kept:
            if kept.standing and kept.standing.command:
                yield removal_advice(kept.item, kept.standing, kept.outputs)
            else:
                yield from pile_advice(kept, survey.places, git, reader)
        yield from store_advice(survey.contents.values())
        repositories, temps = paths_of(roots, REPOSITORY), paths_of(roots, TEMP)
        for temp in temps:
            yield from temp_clone_advice(temp, repositories, survey.places, git, reader)
        # A clone in the temporary directory is counted whole.
        for common_dir in common_dirs_of(each for each in repositories if os.path.dirname(each) not in temps):
            yield from agent_refs_advice(common_dir, git)
            yield from forgotten_removal_advice(common_dir, reader)

    return Findings(items=survey.items, liveness=liveness, recheck=recheck, advice=advice)


def _fresh_loss(path: str, contents: Contents, git: Git) -> Verdict | None:
    """Ask again about what lies outside a checkout's tree: its remotes, and its entry in its repository."""
    try:
        checkout = open_checkout(path)
    except (OSError, ValueError) as error:
        return cannot_tell(error)
    if checkout is None:
        return doubt("it is not a git checkout")
    if checkout.form is Form.LINKED:
        return active("it is a registered worktree")
    return Inspector(git).loss(checkout, contents)


SOURCE = Source(
    label="Worktrees",
    kinds=frozenset({Kind.WORKTREE, Kind.BUILD_OUTPUT}),
    locate=locate_places,
    discover=_discover,
    per_project=True,
    variables=("CODEX_HOME",),
)
