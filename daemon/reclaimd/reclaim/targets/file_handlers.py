"""The handlers of files, trees and bare directories."""

import os
from collections.abc import Container

from reclaimd.host.aside import find_set_aside
from reclaimd.host.reader import Reader
from reclaimd.model import Target
from reclaimd.reclaim.restoring.unpacking import Unpacker
from reclaimd.reclaim.results import Result
from reclaimd.reclaim.targets import files
from reclaimd.reclaim.targets.files import Changed, Tally
from reclaimd.reclaim.targets.handler import Evidence, Handler, Packer, Remains, Tools, Watched, freed_bytes


class _EntryHandler(Handler):
    """A target that is an entry of a directory."""

    restorer = Unpacker

    def verify(self, target: Target, tools: Tools) -> set[int]:
        return files.verify(target, tools.mounts)

    def remove(self, target: Target, verified: set[int], tools: Tools, tally: Tally, result: Result) -> bool:
        return files.remove(target, verified, tools.mounts, tally)

    def pack(self, target: Target, packer: Packer, mounts: Container[str]) -> None:
        files.verify(target, mounts)
        packer.add_entry(target, mounts)

    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        return Remains()


class FileHandler(_EntryHandler):
    watched = Watched.ALWAYS

    def was_written(self, record: Target, mounts: Container[str]) -> bool:
        try:
            files.verify(record, mounts)
        except (Changed, OSError):
            return True
        return False


class TreeHandler(_EntryHandler):
    def pack(self, target: Target, packer: Packer, mounts: Container[str]) -> None:
        packer.add_tree(target, files.verify(target, mounts, removable=False), mounts)

    def remains(self, target: Target, now: Target, evidence: Evidence) -> Remains:
        if aside := find_set_aside(target):
            now = Reader().tree(os.path.dirname(aside), aside) or now
        shrunk = now.entries < target.entries or now.size_bytes < target.size_bytes
        return Remains(begun=bool(aside) or shrunk, freed_bytes=freed_bytes(target, left_bytes=now.size_bytes))


class EmptyDirectoryHandler(_EntryHandler):
    may_stay = True

    def measure(self, target: Target, reader: Reader) -> Target | None:
        return reader.empty_directory(target.root, target.path)
