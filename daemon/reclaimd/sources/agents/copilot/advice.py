"""Shows a Copilot CLI session's working files, such as builds and downloads, apart from its conversation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from reclaimd.host.cache import Found
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item
from reclaimd.shapes import Shape
from reclaimd.sources.agents.copilot.records import WORKING_FOLDERS
from reclaimd.sources.base import Review, present
from reclaimd.sources.kit.advice import TRIVIAL_BYTES, largest_parts, sizes_command
from reclaimd.sources.session import Session
from reclaimd.text import one_line


def review_working_files(items: Sequence[Item], reader: Reader) -> Review:
    """Measure now, while the index is open. An apply has no index, and needs no advice."""
    advice = [each for item in items for each in _advise(item, reader)] if reader.cache else []
    sizes = Counter[str | None]()
    for each in advice:
        sizes[each.item] += each.size_bytes
    facts = {key: Session(working_bytes=size) for key, size in sizes.items() if size >= TRIVIAL_BYTES}
    return Review(lambda item: facts.get(item.id), advice=lambda: advice)


def _advise(item: Item, reader: Reader) -> Iterator[Advice]:
    folder = item.targets[-1]
    if folder.size_bytes < TRIVIAL_BYTES or folder.shape is not Shape.TREE or item.kind is not Kind.TRANSCRIPT:
        return
    for path in (f"{folder.path}/{name}" for name in WORKING_FOLDERS):
        sizes = reader.reuse(path, folder.fingerprint, partial(_sizes_in, folder.root, path)).facts or {}
        text = (
            f'Working files of the session "{one_line(item.title, 40)}": {largest_parts(sizes)}. They may be the only '
            "copy, and are deleted with the session. To keep the conversation, delete only those that you do not need. "
            "This lists them by size:"
        )
        yield Advice(item.harness, path, sum(sizes.values()), text, sizes_command(path), item.id, even_if_offered=True)


def _sizes_in(root: str, directory: str) -> Found:
    reader = Reader()  # The scan's own has already counted the hard links here.
    with suppress(OSError):
        entries = {name: reader.entry(root, f"{directory}/{name}") for name in reader.names(root, directory)}
        return Found(facts={name: each.size_bytes for name in entries for each in present(entries[name])})
    return Found()
