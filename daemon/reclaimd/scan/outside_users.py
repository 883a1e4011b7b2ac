"""Guards the items that a session ran in, or that one of the user's projects links to."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import attrgetter

from reclaimd.host.gitfiles import ancestors, checkouts_around
from reclaimd.kinds import CONVERSATIONS, KINDS, Kind
from reclaimd.model import Item, Verdict, is_within
from reclaimd.policy import lineage
from reclaimd.shapes import Shape
from reclaimd.sources.checkouts.links import Link, installed_links, links_near_top
from reclaimd.sources.kit.keeps import with_keeps_of

_FAILED_READ = attrgetter("failed_read")


class OutsideUsers:
    """Reads the projects' links once, and then says who uses an item."""

    def __init__(
        self,
        sessions: Sequence[Item],
        worked_at: Mapping[str, float],
        projects: Iterable[str],
        home: str,
        mounts: Container[str],
    ) -> None:
        self._sessions, self._worked_at, self._home = sessions, worked_at, home
        self._links: defaultdict[str, list[Link]] = defaultdict(list)  # By each destination, and each folder above.
        for project in projects:
            for link in (*links_near_top(project, (), mounts), *installed_links(project, mounts)):
                for place in ancestors(link.destination):
                    self._links[place].append(link)

    def guarded(self, item: Item) -> Item:
        """Make an item as young as the sessions that ran in it, and keep it while a project links into it."""
        for target in item.targets:
            if target.shape is Shape.TREE and target.path in self._worked_at:
                item = self._with_sessions_in(item, target.path)
            top = target.root if KINDS[item.kind].used_by_project and item.project else target.path
            if top in self._links and target.path in item.vanishing_paths and (veto := self.veto(top, target.path)):
                item = item._replace(vetoes=(*item.vetoes, veto))
        return item

    def veto(self, top: str, path: str) -> Verdict | None:
        """Return a veto if a project links into `path`, or above it but within `top`. Links of its own do not count."""
        for link in self._links.get(top, ()):
            is_own = is_within(link.path, top)
            if top != path:  # A crate may lie below its checkout, and a worktree inside a main checkout.
                around = checkouts_around([top])
                is_own = link.checkout in around or (is_own and checkouts_around([link.checkout]) == around)
            # A link in the home to a whole project is only a shortcut.
            is_above = link.checkout != self._home and is_within(path, link.destination)
            if not is_own and (is_within(link.destination, path) or is_above):
                return link.veto()
        return None

    def _with_sessions_in(self, item: Item, tree: str) -> Item:
        """A scratchpad also gets the keeps of those sessions. A checkout that could go gets their pins and names."""
        inside = (each for place, some in self._by_place.items() if is_within(place, tree) for each in some)
        if item.kind is Kind.WORKTREE and item.vetoes:  # Its build output may still go.
            item = item._replace(details=item.details._replace(sessions=tuple(each.id for each in inside)))
        elif item.kind in (Kind.SCRATCHPAD, Kind.WORKTREE):
            families = (each for session in inside for each in lineage(session, self._by_id, known=()))
            if item.kind is Kind.WORKTREE:  # A failed read may hide a pin.
                families = (each._replace(vetoes=tuple(filter(_FAILED_READ, each.vetoes))) for each in families)
            item = reduce(with_keeps_of, families, item)
        return item._replace(last_activity=max(item.last_activity, self._worked_at[tree]))

    @cached_property
    def _by_id(self) -> Mapping[str, Item]:
        return {item.id: item for item in self._sessions if item.kind in CONVERSATIONS}

    @cached_property
    def _by_place(self) -> Mapping[str, Sequence[Item]]:
        sessions = defaultdict(list)
        for item in self._by_id.values():
            for place in filter(None, (item.real_project or item.project, *item.directories)):
                sessions[place].append(item)
        return sessions
