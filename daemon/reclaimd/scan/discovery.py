"""Asks the sources what is on disk. A scan and an apply both look through here."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from reclaimd.host.environment import Environment
from reclaimd.host.fingerprints import digest
from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.kinds import KINDS, Kind
from reclaimd.model import Item, Root, Verdict, is_within
from reclaimd.scan.nesting import GoesAlone, settle_nesting
from reclaimd.scan.projects import locate_projects, named_projects, with_real_projects
from reclaimd.sources import NAMES, source_named
from reclaimd.sources.base import Findings, Search, doubt, root_at, unreadable, unrecognised
from reclaimd.sources.checkouts import checkout_vetoes
from reclaimd.state.context import Context
from reclaimd.state.index import ItemIndex

Roots = Mapping[str, Sequence[Root]]


@dataclass(frozen=True, kw_only=True)
class Discovery:
    roots: Roots  # By harness. One that is not installed has no entry.
    findings: Mapping[str, Findings]
    reader: Reader
    index: ItemIndex | None = None  # Only a scan has one.
    live: Mapping[str, Verdict] = field(default_factory=dict)  # By id: what a scan's processes say of an item.
    blind: str | None = None  # Why a scan cannot see the processes, if so.

    @cached_property
    def items(self) -> list[Item]:
        items = [item for findings in self.findings.values() for item in findings.items]
        uses = Counter(item.id for item in items)
        if len(uses) == len(items):
            return items
        clash = doubt("another item has the same id")
        return [item._replace(vetoes=(*item.vetoes, clash)) if uses[item.id] > 1 else item for item in items]


def discover(
    context: Context,
    names: Iterable[str],
    reader: Reader,
    index: ItemIndex,
    projects: Iterable[str] = (),
    crates: Iterable[str] = (),
    *,
    kinds: Collection[Kind] = (),
    for_cleanup: bool = False,
    goes_alone: GoesAlone = lambda _checkout, _output: False,
) -> Discovery:
    """Locate the named sources' roots and look under them, and into `projects` besides the known ones.

    `crates` are further projects, in which only Cargo targets are looked for. No `kinds` means all.
    """
    wanted = {name for name in names if context.settings.harness(name).enabled}
    guests = {guest for name in wanted for guest in source_named(name).guests}
    wanted |= {name for name in guests if context.settings.harness(name).enabled}
    stores = {name for name in NAMES if not source_named(name).per_project}
    sought = {kind for name in wanted for kind in source_named(name).kinds if not kinds or kind in kinds}
    roots: dict[str, Sequence[Root]] = {}
    findings: dict[str, Findings] = {}

    def look_in(name: str, projects: Sequence[str] = ()) -> None:
        configured = context.settings.harness(name).roots
        search = Search(
            env=context.env,
            configured=configured,
            projects=projects,
            mounts=reader.mounts,
            kinds=sought,
            for_cleanup=for_cleanup,
        )
        try:
            located = tuple(dict.fromkeys(source_named(name).locate(search)))
        except Exception as error:
            roots[name], findings[name] = (), _failed(name, context.env.home, error)
            return
        if located:
            cache = index.cache_for(name, _conditions(located, reader.mounts))
            roots[name], findings[name] = located, _look_under(name, located, replace(reader, cache=cache), context.env)

    for name in NAMES:
        # Sessions name the projects, so every store is read when projects are wanted.
        names_projects = (
            wanted - stores and context.settings.harness(name).enabled and not source_named(name).on_request
        )
        if name in stores and (name in wanted or names_projects):
            look_in(name)
    if wanted - stores:
        named = named_projects((item for each in findings.values() for item in each.items), context.env)
        paths = locate_projects({*projects, *context.settings.projects, *named}, reader.mounts).real.values()
        known = sorted({root.path for path in paths for root in root_at("project", path)})
        for name in NAMES:
            if name in wanted - stores:
                look_in(name, sorted({*known, *crates}) if source_named(name).crates_beside else known)
    return Discovery(roots=roots, findings=settle_nesting(findings, goes_alone), reader=reader, index=index)


def _conditions(roots: Sequence[Root], mounts: Iterable[str]) -> str:
    """Digest a source's roots and the mounts in them. If those change, its items in the index are out of date."""
    owned = [root.path for root in roots if root.owned]
    return digest([*owned, "", *sorted(mount for mount in mounts if any(is_within(mount, root) for root in owned))])


def rediscover(roots: Roots, reader: Reader, env: Environment, planned: Container[str] = ()) -> Discovery:
    """Look again under a manifest's roots, wherever this process's own variables point.

    `planned` are the ids of its items. Build output among them is again an item of its own.
    """
    findings = {name: _look_under(name, each, reader, env) for name, each in roots.items() if name in NAMES}
    settled = settle_nesting(findings, lambda _checkout, output: output.id in planned)
    return Discovery(roots=roots, findings=settled, reader=reader)


def _look_under(name: str, roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    try:
        for root in roots:
            resolve(root.path, reader.mounts)  # A plan's root may have stopped answering.
        findings = source_named(name).discover(roots, reader, env)
    except Exception as error:  # Whatever one store holds, the others are still scanned.
        return _failed(name, roots[0].path, error)
    items = [
        item._replace(vetoes=checkout_vetoes(item.targets, env))
        if not (item.vetoes or KINDS[item.kind].nests)
        else item
        for item in findings.items
    ]
    findings = replace(findings, items=items)
    return with_real_projects(name, findings, reader.mounts)


def _failed(name: str, path: str, error: Exception) -> Findings:
    place = error.filename if isinstance(error, OSError) and isinstance(error.filename, str) else path
    kind = next(kind for kind in Kind if kind in source_named(name).kinds)
    return Findings(items=[unrecognised(name, kind, path, place, unreadable(place, error))])
