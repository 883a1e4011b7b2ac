"""Stores that are measured and never offered, because no deletion has been checked against their programs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Classification, Item, Note, Target, Verdict, item_id, newest
from reclaimd.sources.advice import TRIVIAL_BYTES
from reclaimd.sources.base import Findings, Lister, present
from reclaimd.text import count, one_line, plain


class _Key(NamedTuple):
    workspace: str | None
    noun: str
    kind: Kind


class Report:
    """Collects one harness's files into an item per workspace and noun.

    A workspace is a project's path or, where that cannot be told, whatever the harness calls it.
    """

    def __init__(self, harness: str, reader: Reader, remedy: str) -> None:
        """`remedy` is the product's own way to clear them, as a clause."""
        self._harness, self._reader, self._remedy = harness, reader, remedy
        self._lister = Lister(harness, reader)
        self._targets: defaultdict[_Key, list[Target]] = defaultdict(list)
        self._sessions: defaultdict[_Key, set[str]] = defaultdict(set)

    def children(self, root: str, directory: str) -> list[str]:
        return [f"{directory}/{name}" for name in self._lister.names(root, directory) if not name.startswith(".")]

    def folders(self, root: str, directory: str) -> list[str]:
        return list(filter(os.path.isdir, self.children(root, directory)))

    def add(self, root: str, path: str, workspace: str | None, title: str, kind: Kind = Kind.TRANSCRIPT) -> None:
        for target in present(self._reader.entry(root, path)):
            self._targets[_Key(workspace, title, kind)].append(target)

    def add_session(self, root: str, path: str, workspace: str | None, noun: str) -> None:
        """The title counts these. Names that differ only in their suffix are one session."""
        self.add(root, path, workspace, noun)
        self._sessions[_Key(workspace, noun, Kind.TRANSCRIPT)].add(os.path.basename(path).partition(".")[0])

    def add_sessions(self, root: str, directory: str, workspace: str | None, noun: str) -> None:
        for path in self.children(root, directory):
            self.add_session(root, path, workspace, noun)

    def findings(self, advise: Callable[[Item], Advice | None] = lambda _item: None) -> Findings:
        """Each large item gets advice: what `advise` gives for it, or else the remedy."""
        items = [self._item(key, targets) for key, targets in self._targets.items()]
        text, size = (
            f"reclaimd only reports these. To clear them, {self._remedy}.",
            sum(each.size_bytes for each in items),
        )
        notes = [Note(self._harness, "report-only", text, size)] if items else []
        return Findings(items=items + self._lister.failures, notes=notes, advice=partial(self._advice, items, advise))

    def _advice(self, items: Sequence[Item], advise: Callable[[Item], Advice | None]) -> Iterator[Advice]:
        for item in items:
            if item.size_bytes >= TRIVIAL_BYTES:
                path = os.path.commonpath([target.path for target in item.targets])
                what = f"{item.title} of {plain(item.project)}" if item.project else item.title
                text = f"{what}, which reclaimd only reports. To free the space, {self._remedy}."
                yield advise(item) or Advice(self._harness, path, item.size_bytes, text, item=item.id)

    def _item(self, key: _Key, targets: list[Target]) -> Item:
        project = key.workspace if key.workspace and key.workspace.startswith("/") else None
        title = count(len(self._sessions[key]), key.noun) if key in self._sessions else key.noun
        return Item(
            id=item_id(self._harness, key.noun, key.workspace or ""),
            harness=self._harness,
            kind=key.kind,
            title=one_line(f"{title} ({key.workspace})" if key.workspace and not project else title),
            targets=tuple(targets),
            last_activity=newest(targets),
            project=project,
            vetoes=(Verdict(Classification.PROTECTED, "report only"),),
        )
