"""Finds the homes of a harness that a scan does not cover. One may be a backup, so nothing in it is offered."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

from reclaimd.host.cache import Found, combined, stamp_of
from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.hardlinks import bytes_linked_outside
from reclaimd.host.mounts import read_mounts, resolve
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.roots import may_be_unplugged
from reclaimd.kinds import KINDS
from reclaimd.model import Advice, Classification, Item, Root, Verdict, is_within
from reclaimd.scan.known_homes import KnownHomes, linked_places
from reclaimd.sources import source_named
from reclaimd.sources.base import Findings, Search, doubt, is_own, listed
from reclaimd.sources.checkouts.build_output.measuring import near_top
from reclaimd.sources.homes import HOMES
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.sources.kit.keeps import spread_keeps, with_keeps_of
from reclaimd.sources.kit.locations import expand
from reclaimd.state.context import Context
from reclaimd.state.index import ItemIndex
from reclaimd.text import shorten_home
from reclaimd.units import format_size


class OtherHome(NamedTuple):
    harness: str
    path: str
    size_bytes: int
    shared_bytes: int  # In hard links to files outside it, such as the rollouts that Orca links to.
    in_history: bool  # The history counts it, so a scan without it would look like a fall.


class OtherHomes:
    """The other homes of one look at the disk. Their sessions keep what they use elsewhere, such as scratchpads."""

    def __init__(
        self,
        context: Context,
        roots: Mapping[str, Sequence[Root]],
        known: KnownHomes,
        look: Callable[[str, Sequence[Root]], Findings],
    ) -> None:
        """`look` reads a harness's sessions under some roots."""
        self._context, self._roots, self.known, self._look = context, roots, known, look
        self._sessions: dict[str, Sequence[Item]] = {}

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        """The homes, by harness."""
        env, mounts, table = self._context.env, read_mounts(), self._context.env.processes()
        covered = [root.path for each in self._roots.values() for root in each if root.owned]
        found: dict[str, list[str]] = {}
        for name in (name for name in HOMES if self._context.settings.harness(name).enabled):
            remembered = (*self._earlier(name), *self.known.seen.get(name, ()))
            for place in dict.fromkeys([*remembered, *_places(name, table, env)]):
                with suppress(OSError):
                    path = resolve(place, mounts)
                    is_new = path not in covered and not is_within(env.home, path)  # It may lie inside another home.
                    if is_new and is_own(path, env.uid) and HOMES[name].is_at(path):
                        covered.append(path)
                        found.setdefault(name, []).append(path)
        return found

    def measured(self, names: Sequence[str], index: ItemIndex) -> Iterator[OtherHome]:
        reader = Reader(cache=index.cache_for(f"other homes of {' '.join(sorted(HOMES.keys() & names))}", ""))
        for name in names:
            for path in self.paths.get(name, ()):
                with suppress(OSError):
                    yield OtherHome(name, path, *_measure(path, reader), path in self._earlier(name))

    def sessions(self, harness: str) -> Sequence[Item]:
        """Return the items in a harness's other homes, with the tool outputs that they mention."""
        if harness not in self._sessions and (homes := self.paths.get(harness)):
            source, scanned = source_named(harness), self._roots.get(harness, ())
            with_outputs = {leak.role for leak in source.leaks if leak.is_output}
            roots = [root for root in scanned if root.role in with_outputs and not root.owned]
            for home in homes:
                with suppress(OSError, ValueError):
                    located = source.locate(Search(env=self._context.env, configured=[home]))
                    roots += [root for root in located if root not in scanned]
            self._sessions[harness] = self._look(harness, roots).items if roots else ()
        return self._sessions.get(harness, ())

    def guarded(self, harness: str, findings: Findings) -> Findings:
        """Keep the sessions that another home links to, and the scratchpads and other files that its sessions use."""

        def is_shared(item: Item) -> bool:
            return item.orphan or KINDS[item.kind].as_young_as_owner or bool(item.group and not item.session)

        if harness not in HOMES:
            return findings
        findings = self._with_linked_kept(harness, findings)
        known = (*self.known.seen.get(harness, ()), *self._context.settings.harness(harness).more_roots)
        away = next((home for home in known if self._may_be_away(harness, home)), None)
        if not findings.items or not ((others := self.sessions(harness)) or away):
            return findings
        users: defaultdict[str | None, list[Item]] = defaultdict(list)
        for session in (item for item in others if item.session and not item.orphan):
            for key in (session.id, *session.outputs, *session.paths):
                users[key].append(session)
        forks = {key: session for session in others for key in (*session.needs, *session.outputs)}
        failed = (item for item in others if any(veto.failed_read for veto in item.vetoes))
        unread = next((item.path for item in failed if not item.session and not item.group), None)

        def checked(item: Item) -> Item:
            found = [user for key in (item.owner, item.id, item.path) for user in users.get(key, ())]
            if found and item.owner and not item.orphan:  # Both homes have the session, as after a copy.
                item = reduce(with_keeps_of, found, item)
                return item._replace(last_activity=max(each.last_activity for each in (item, *found)))
            if user := next(iter(found), None):
                veto = Verdict(Classification.PROTECTED, f"its session is in another home, {user.targets[-1].root}")
                item = item._replace(title=user.title, project=user.project) if item.owner else item
            elif away and item.orphan:
                veto = doubt(f"its session may be in {away}; mount that, or make it again with any file in it")
            elif unread and item.orphan:
                veto = doubt(f"its session may be in {unread}, which cannot be read")
            else:
                return item
            return item._replace(vetoes=(*item.vetoes, veto), orphan=False)

        def as_origin(item: Item) -> Item:
            # A session that went on in another home, under the same id, still names the files that it has here.
            for twin in (each for each in users.get(item.id, ()) if each.named or each.size_bytes != item.size_bytes):
                item = with_keeps_of(item, twin)._replace(last_activity=max(item.last_activity, twin.last_activity))
            if not (fork := forks.get(item.id)):
                return item
            reason = f"a session in another home, {fork.targets[-1].root}, uses its files"
            # If the user keeps that session there, its subagents stay too.
            veto = Verdict(Classification.PROTECTED, reason, listed=fork.named and fork.session == item.session)
            return item._replace(vetoes=(*item.vetoes, veto))

        items = [(checked if is_shared(item) else as_origin)(item) for item in findings.items]
        return replace(findings, items=spread_keeps(items))

    def _with_linked_kept(self, harness: str, findings: Findings) -> Findings:
        """Keep each session that another home reaches by a symbolic link. It may be pinned or open there."""
        linked = dict[str, Verdict]()
        for home in self.paths.get(harness, ()):
            veto = listed(f"another home links to it and may have it pinned or open; add {home} to more_roots")
            linked |= dict.fromkeys(linked_places(harness, home), veto)
        for home, (_at, places) in self.known.seen.get(harness, {}).items():
            if places and self._may_be_away(harness, home):
                linked |= dict.fromkeys(places, listed(f"it may be pinned in {home}, whose disk is not there"))

        def checked(item: Item) -> Item:
            places = (place for target in item.targets for place in ancestors(target.path))
            veto = next(filter(None, map(linked.get, places)), None) if item.session else None
            return item._replace(vetoes=(*item.vetoes, veto)) if veto else item

        return replace(findings, items=spread_keeps([*map(checked, findings.items)])) if linked else findings

    def _may_be_away(self, harness: str, home: str) -> bool:
        """Say whether a home's disk may be unplugged. One that is gone from a scanned home has just been removed."""
        is_inside = any(root.owned and home.startswith(f"{root.path}/") for root in self._roots.get(harness, ()))
        with suppress(OSError):
            if is_inside and is_absent(home):
                return False
        return may_be_unplugged(home, self._context.env)

    def _earlier(self, harness: str) -> Sequence[str]:
        return () if self._context.settings.harness(harness).roots else self.known.counted.get(harness, ())


def advise_on_home(context: Context, home: OtherHome) -> Advice:
    paths = (*context.settings.harness(home.harness).more_roots, home.path)
    line = json.dumps([shorten_home(path, context.env.home) for path in paths], ensure_ascii=False)
    text = f"Another home of {source_named(home.harness).label}. It may be a backup, so nothing in it is offered."
    if home.shared_bytes >= TRIVIAL_BYTES:
        text += f" It also has {format_size(home.shared_bytes)} in hard links to files elsewhere."
    if home.in_history:
        text += " Earlier scans included it, so this scan is left out of `reclaimd history`."
    text += f" To scan it too, put this under [harnesses.{home.harness}] in your settings: more_roots = {line}"
    return Advice(home.harness, home.path, home.size_bytes, text)


def _places(harness: str, table: ProcessTable, env: Environment) -> Iterator[str]:
    """Yield where a home may be, also by the variables of the harness's processes that have this user's HOME."""
    views = [env]
    for process in table.programs(*source_named(harness).agent.programs):
        theirs = replace(env, variables=table.read_variables(process.pid))
        if process.ours and os.path.realpath(theirs.path_variable("HOME") or env.home) == env.home:
            views.append(theirs)
    for view, location in product(views, HOMES[harness].locations):
        with suppress(OSError):
            yield from expand([location], view)


def _measure(path: str, reader: Reader) -> tuple[int, int]:
    """Return a home's own and shared bytes. It is walked once a day, or sooner if something near its top changes."""

    def build() -> Found:
        measured = reader.own_tree(path, path)
        return Found(facts=(measured.target.size_bytes, bytes_linked_outside(measured.bundles)) if measured else (0, 0))

    own, shared = reader.reuse(path, repr(combined(map(stamp_of, near_top(path, reader.mounts)))), build).facts
    return own, shared
