"""Asks the sources what is on disk. A scan and an apply both look through here."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain

from reclaimd.host.cache import read_stamp
from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.fingerprints import digest
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.hardlinks import Links
from reclaimd.host.mounts import resolve
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root, Verdict, is_within
from reclaimd.scan.assembler import assemble
from reclaimd.scan.checkout_guard import CheckoutGuard, checkouts_in_stores
from reclaimd.scan.gone_worktrees import GoneWorktrees
from reclaimd.scan.known_homes import KnownHomes
from reclaimd.scan.known_projects import kept_projects, present_projects, with_checkouts, with_worktrees
from reclaimd.scan.lasting_pins import with_old_ids
from reclaimd.scan.nesting import GoesAlone, settle_nesting
from reclaimd.scan.other_homes import OtherHome, OtherHomes
from reclaimd.scan.outside_users import OutsideUsers
from reclaimd.scan.piles import is_agent, without_claimed_piles
from reclaimd.scan.project_aliases import alias_finder
from reclaimd.scan.projects import last_worked_at, named_projects, with_real_projects
from reclaimd.scan.restored import with_restore_times
from reclaimd.scan.shared_files import with_shares
from reclaimd.scan.unattended import Unattended
from reclaimd.sources import NAMES, OWN_PILES, source_named
from reclaimd.sources.base import Findings, Search, doubt, unreadable, unrecognised
from reclaimd.sources.checkouts.temp_clones import clones_in
from reclaimd.sources.homes import editor_folders
from reclaimd.sources.kit.editor_pins import EditorPins, read_editor_pins, with_editor_pins
from reclaimd.sources.kit.keeps import spread_keeps
from reclaimd.sources.protected import checked_piles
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
    processes: ProcessTable = field(default_factory=lambda: ProcessTable(processes=()))  # A scan's.
    other_homes: Sequence[OtherHome] = ()
    projects: Sequence[str] = ()  # The known ones.

    @cached_property
    def items(self) -> list[Item]:
        items = _items_of(self.findings)
        uses = Counter(item.id for item in items)
        if len(uses) == len(items):
            return items
        clash = doubt("another item has the same id")
        return [item._replace(vetoes=(*item.vetoes, clash)) if uses[item.id] > 1 else item for item in items]


def discover(
    context: Context,
    names: Sequence[str],
    reader: Reader,
    index: ItemIndex,
    projects: Iterable[str] = (),
    crates: Iterable[str] = (),
    *,
    alone: bool = False,
    for_cleanup: bool = False,
    offers_projects: bool = False,
    goes_alone: GoesAlone = lambda _checkout, _inner: False,
    known_homes: KnownHomes | None = None,
    measures_homes: bool = False,
) -> Discovery:
    """Find the named sources' items, and all other items that could keep one of them.

    So a filter never changes a verdict. `alone` reads only the named stores, which is enough to show a session.
    `projects` are looked into besides the known ones, and `crates` only for Cargo targets.
    """
    wanted = {*names, *(guest for name in names for guest in source_named(name).layout.guests)}
    in_projects = any(source_named(name).per_project for name in wanted)
    in_projects |= OWN_PILES in wanted and bool(context.settings.piles)
    roots: dict[str, Sequence[Root]] = {}
    agents: set[str] = set()
    pins = read_editor_pins(editor_folders(context.env), reader)

    def look_in(name: str, reader: Reader, known: Sequence[str]) -> Findings | None:
        source, settings = source_named(name), context.settings.harness(name)
        if not settings.enabled or (name not in wanted and (source.on_request or (alone and not in_projects))):
            return None
        if source.shared and not (name in wanted and agents):
            return None
        search = Search(
            env=context.env,
            configured=settings.roots,
            projects=sorted({*known, *crates}) if source.crates_beside else known,
            mounts=reader.mounts,
            set_aside=reader.set_aside,
            for_cleanup=for_cleanup,
            stores=[root.path for each in roots.values() for root in each if root.owned],
            worked_at=reader.worked_at,
            idle_before=context.env.now() - context.settings.older_than.project,
            offers_projects=offers_projects,
            piles=partial(checked_piles, context),
        )
        try:
            located = source.roots(search, settings.more_roots)
        except Exception as error:
            roots[name] = ()
            return _failed(name, context.env.home, error)
        if not located:
            return None
        # An apply changes which files of a package cache are linked, and no stamp there shows that.
        applies = str(read_stamp(f"{context.state.directory}/receipts")) if source.after_apply else ""
        roots[name], cache = located, index.cache_for(name, _conditions(located, reader.mounts) + applies)
        found = look_under(name, located, replace(reader, cache=cache), context.env, pins)
        if is_agent(source, located, found):
            agents.add(name)
        return found

    def look_elsewhere(name: str, located: Sequence[Root]) -> Findings:
        if name not in wanted and alone and not in_projects:
            return Findings()
        cache = index.cache_for(f"other sessions of {name}", _conditions(located, reader.mounts))
        return look_under(name, located, replace(reader, cache=cache, links=Links()), context.env, pins)

    homes = OtherHomes(context, roots, known_homes or KnownHomes(), look_elsewhere)
    findings, known = _gather(context, look_in, roots, homes, reader, projects, goes_alone, in_projects=in_projects)
    measured = list(homes.measured(names, index)) if measures_homes else []
    return Discovery(roots=roots, findings=findings, reader=reader, index=index, other_homes=measured, projects=known)


def rediscover(
    context: Context,
    roots: Roots,
    reader: Reader,
    projects: Iterable[str],
    planned: Container[str],
    known_homes: KnownHomes,
    pins: EditorPins,
) -> Discovery:
    """Look again under a manifest's roots, wherever this process's own variables point.

    `planned` are the ids of its items. Build output among them is again an item of its own.
    """

    def look_in(name: str, reader: Reader, _known: Sequence[str]) -> Findings | None:
        return look_under(name, roots[name], reader, context.env, pins) if roots.get(name) else None

    def goes_alone(_checkout: Item, inner: Item) -> bool:
        return inner.id in planned

    look_elsewhere = partial(look_under, reader=replace(reader, links=Links()), env=context.env, pins=pins)
    homes = OtherHomes(context, roots, known_homes, look_elsewhere)
    in_projects = any(source_named(name).per_project for name in roots.keys() & NAMES)
    findings, known = _gather(context, look_in, roots, homes, reader, projects, goes_alone, in_projects=in_projects)
    return Discovery(roots=roots, findings=findings, reader=reader, projects=known)


def _gather(
    context: Context,
    look_in: Callable[[str, Reader, Sequence[str]], Findings | None],
    roots: Roots,
    homes: OtherHomes,
    reader: Reader,
    projects: Iterable[str],
    goes_alone: GoesAlone,
    *,
    in_projects: bool,
) -> tuple[Mapping[str, Findings], list[str]]:
    """Read the stores, then the projects that their sessions name, and give every item the guards that all share.

    Unless `in_projects` asks for them, projects are read only if one lies inside an item of a store. The known
    projects are returned too.
    """
    stores = [name for name in NAMES if not source_named(name).per_project]
    findings = {name: found for name in stores if (found := look_in(name, reader, ()))}
    findings = with_restore_times({name: homes.guarded(name, each) for name, each in findings.items()}, context.state)
    sessions = _items_of(findings)
    named = {*projects, *context.settings.projects, *named_projects(sessions, context.env)}
    known = sorted(present_projects(named, reader.mounts))
    gone = GoneWorktrees(context, sessions, known)
    findings = _with_items(findings, gone.traced)
    owned = [root.path for each in roots.values() for root in each if root.owned]
    # These only guard what they use. Nothing in them is offered.
    unnamed = {*homes.known.projects, *kept_projects(context)} - named
    others = present_projects((each for each in unnamed if may_visit(each, context.env)), reader.mounts)
    configured = with_checkouts({*known, *others}, context.env, reader.mounts)
    unattended = Unattended(context, chain(owned, *homes.paths.values()), configured, reader.mounts)
    everywhere = [*chain(_items_of(findings), *map(homes.sessions, homes.paths))]
    worked_at = last_worked_at(everywhere)
    in_temp = [clone for temp in context.env.temp_dirs for clone in clones_in(temp, context.env)]
    linking = {*with_worktrees(configured, context.env), *in_temp}
    users = OutsideUsers(everywhere, worked_at, sorted(linking), context.env.home, reader.mounts)

    if in_projects or checkouts_in_stores(sessions) or _hold_any(sessions, known):
        reader = replace(reader, worked_at=worked_at, named_by=lambda top: unattended.veto(top) or users.veto(top, top))
        findings |= {name: found for name in NAMES if name not in stores and (found := look_in(name, reader, known))}
    aliased = alias_finder(context, _items_of(findings), gone, reader.mounts)
    findings = without_claimed_piles(findings)
    findings = _with_items(findings, lambda item: users.guarded(unattended.guarded(aliased(item))))
    items = _items_of(findings)
    if checkouts_in_stores(items) or any(item.kind is Kind.WORKTREE for item in items):
        findings = _guarded(findings, CheckoutGuard(items, [*configured, *in_temp], reader, context.env))
    return with_shares(settle_nesting(findings, goes_alone), reader.links), known


def _items_of(findings: Mapping[str, Findings]) -> list[Item]:
    return [item for each in findings.values() for item in each.items]


def _with_items(findings: Mapping[str, Findings], change: Callable[[Item], Item]) -> dict[str, Findings]:
    return {
        name: replace(each, items=[*map(change, each.items)], in_idle_projects=[*map(change, each.in_idle_projects)])
        for name, each in findings.items()
    }


def _hold_any(items: Iterable[Item], projects: Iterable[str]) -> bool:
    around = {each for project in projects for each in ancestors(project)}
    return any(target.path in around for item in items for target in item.targets)


def _guarded(findings: Mapping[str, Findings], guard: CheckoutGuard) -> dict[str, Findings]:
    """Check each item's checkouts for unsaved work, now and again before deletion."""

    def checked(item: Item) -> Item:
        if item.vetoes or not any(target.checkouts for target in item.targets):
            return item
        return item._replace(vetoes=(veto,)) if (veto := guard.veto(item)) else guard.noted(item)

    def recheck(of_source: Findings, item: Item) -> Verdict | None:
        return of_source.recheck(item) or guard.veto(item)

    return {
        name: replace(each, recheck=partial(recheck, each)) for name, each in _with_items(findings, checked).items()
    }


def _conditions(roots: Sequence[Root], mounts: Iterable[str]) -> str:
    """Digest a source's roots and the mounts in them. If those change, its items in the index are out of date."""
    owned = [root.path for root in roots if root.owned]
    return digest([*owned, "", *sorted(mount for mount in mounts if any(is_within(mount, root) for root in owned))])


def look_under(
    name: str, roots: Sequence[Root], reader: Reader, env: Environment, pins: EditorPins | None = None
) -> Findings:
    try:
        for root in roots:
            resolve(root.path, reader.mounts)  # A plan's root may have stopped answering.
        source = source_named(name)
        findings = assemble(name, source, source.discover(roots, reader, env), roots, reader, env.uid)
    except Exception as error:  # Whatever one store holds, the others are still scanned.
        return _failed(name, roots[0].path, error)
    findings = replace(findings, items=with_old_ids(spread_keeps(with_editor_pins(findings.items, pins or {}))))
    return with_real_projects(name, findings, reader.mounts)


def _failed(name: str, path: str, error: Exception) -> Findings:
    place = error.filename if isinstance(error, OSError) and isinstance(error.filename, str) else path
    kind = next(kind for kind in Kind if kind in source_named(name).kinds)
    return Findings(items=[unrecognised(name, kind, path, place, unreadable(place, error))])
