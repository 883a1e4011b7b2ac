"""Makes a source of a row. A full source can include a row, with `locate_row` and `with_row`."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Classification, Item, Note, Root, Target, Verdict, item_id, newest
from reclaimd.sources.base import Agent, Findings, Layout, Search, Source, is_own, paths_of, root_at
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.sources.kit.locations import expand, variables_in
from reclaimd.sources.piles.extensions import locate_extensions, obsolete_extensions
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.offers import find_offers, with_offered
from reclaimd.sources.piles.package_caches import cache_advice, find_caches, pruning_notes
from reclaimd.sources.piles.row import Part, Place, Row
from reclaimd.sources.piles.versions import with_versions
from reclaimd.text import count, one_line, plain

_REPORT_ONLY = Verdict(Classification.PROTECTED, "report only")


def source_of(row: Row) -> Source:
    caches = any(place.cache for place in row.places)
    kinds = [part.kind for place in row.places for part in place.parts]
    kinds += [offer.kind for place in row.places for offer in place.offers]
    locations = tuple(each for place in row.places for each in place.locations)
    return Source(
        label=row.label,
        kinds=frozenset(kinds + [Kind.VERSION] * bool(row.extensions) + [Kind.CACHE] * caches),
        locate=partial(locate_row, row),
        discover=partial(with_row, Findings(items=()), row),
        agent=Agent(programs=row.programs, variables=variables_in(locations)),
        layout=Layout(piles=row.piles, locations=locations),
        shared=row.shared,
        per_project=row.shared,  # So it is looked at once the agents, and their worktrees, are known.
        after_apply=partial(pruning_notes, row) if caches else None,
    )


def locate_row(row: Row, search: Search) -> list[Root]:
    """Find a row's roots. A directory that several places name belongs to the last."""
    found: dict[str, Root] = {}
    for place in row.places:
        if search.for_cleanup and (place.offers or place.cache):
            continue
        paths = [path for path in search.configured if _place_of(path, row) is place]
        if not search.configured or any(offer.kind is Kind.VERSION for offer in place.offers):
            paths += expand(place.locations, search.env)
        for path in paths:
            for root in root_at(place.role, path, owned=place.owned, mounts=search.mounts):
                if place.offers and not is_own(root.path, search.env.uid):  # /var/tmp has every user's.
                    continue
                if not place.needs or any(glob.iglob(place.needs, root_dir=root.path)):
                    found[root.path] = root
    roots = list(found.values())
    extensions = locate_extensions(search, *row.extensions) if row.extensions else ()
    return [*roots, *extensions, *row.more_roots(roots, search)]


def with_row(findings: Findings, row: Row, roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    """Add a row's items, note and advice to a source's findings. Roots of other roles than its own are passed over."""
    look = Look(row.name, roots, reader, env)
    parts, caches, offered = list(_items(row, look)), list(find_caches(row, look)), list(find_offers(row, look))
    items = [item for _part, item in parts]
    together = replace(
        findings,
        items=[*findings.items, *items, *(each.item for each in caches), *look.lister.failures],
        notes=[*findings.notes, *_notes(row, items)],
        advice=lambda: [*findings.advice(), *_advice(row, parts, look), *cache_advice(caches, env)],
    )
    extensions = obsolete_extensions(roots, reader, *row.extensions) if row.extensions else ()
    return with_versions(with_offered(together, offered), row.name, extensions)


def _place_of(configured: str, row: Row) -> Place:
    """Give a root from the settings to the place whose usual root has its name, or else to the first owned one."""
    ending = f"/{os.path.basename(configured)}"
    return max(row.places, key=lambda place: (any(each.endswith(ending) for each in place.locations), place.owned))


def _items(row: Row, look: Look) -> Iterator[tuple[Part, Item]]:
    """Yield an item for each workspace of each part. Parts with the same noun or title share their items."""
    groups: dict[tuple[str, str | None], tuple[Place, Part, list[Target]]] = {}
    for place in row.places:
        for root, part in product(paths_of(look.roots, place.role), place.parts):
            for workspace, path in _matches(part, root, look):
                if target := look.reader.entry(root, path):
                    *_, targets = groups.setdefault((part.noun or part.title, workspace), (place, part, []))
                    targets.append(target)
    for (name, workspace), (place, part, targets) in groups.items():
        project = workspace if workspace and workspace.startswith("/") else None
        sessions = {os.path.basename(target.path).partition(".")[0] for target in targets}
        title = part.title or count(len(sessions), part.noun)
        item = Item(
            id=item_id(row.name, name, workspace or ""),
            harness=row.name,
            kind=part.kind,
            title=one_line(f"{title} ({workspace})" if workspace and not project else title),
            targets=tuple(targets),
            last_activity=newest(targets),
            project=project,
            in_project=place.in_project,
            vetoes=(_REPORT_ONLY,),
        )
        yield part, item


def _matches(part: Part, root: str, look: Look) -> Iterator[tuple[str | None, str]]:
    """Yield each path of a part, after its workspace."""
    for folder in look.matching(root, root, part.folders):
        paths = [path for pattern in part.patterns for path in look.matching(root, folder, pattern)]
        shared = part.workspace(look, root, folder) if part.folders and paths else None
        for path in paths:
            yield shared if part.folders else part.workspace(look, root, path), path


def _notes(row: Row, items: Sequence[Item]) -> list[Note]:
    text = f"reclaimd only reports {row.subject}. To clear them, {row.remedy}."
    return [Note(row.name, "report-only", text, sum(item.size_bytes for item in items))] if items else []


def _advice(row: Row, parts: Iterable[tuple[Part, Item]], look: Look) -> Iterator[Advice]:
    """Advise on each large item: in its part's own words, or else with the remedy."""
    for part, item in parts:
        if item.size_bytes >= TRIVIAL_BYTES:
            what = f"{item.title} of {plain(item.project)}" if item.project else item.title
            text = f"{what}, which reclaimd only reports. To free the space, {part.remedy or row.remedy}."
            command = None if part.remedy else row.command
            yield part.advise(item, look) or Advice(row.name, _main_path(item), item.size_bytes, text, command, item.id)


def _main_path(item: Item) -> str:
    """Return where most of an item lies. What two roots have in common could be the whole home."""
    root = max(item.targets, key=lambda target: target.size_bytes).root
    return os.path.commonpath([target.path for target in item.targets if target.root == root])
