"""Advice on the `files/` of a Copilot CLI session, where the agent can leave builds and downloads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Item
from reclaimd.shapes import Shape
from reclaimd.sources.base import present
from reclaimd.sources.kit.advice import TRIVIAL_BYTES, largest_parts, sizes_command


def advise_on_files(items: Sequence[Item]) -> Iterator[Advice]:
    for item in items:
        folder = item.targets[-1]
        if folder.size_bytes >= TRIVIAL_BYTES and folder.shape is Shape.TREE and item.kind is Kind.TRANSCRIPT:
            files = f"{folder.path}/files"
            sizes = _sizes_in(folder.root, files)
            text = (
                f"Files that the agent made in one session: {largest_parts(sizes)}. They may be the only copy. "
                "Delete those that you do not need; the session resumes without them. This lists them by size:"
            )
            yield Advice(item.harness, files, sum(sizes.values()), text, sizes_command(files), item.id)


def _sizes_in(root: str, directory: str) -> dict[str, int]:
    reader = Reader()  # The scan's own has already counted the hard links here.
    with suppress(OSError):
        names = reader.names(root, directory)
        return {name: each.size_bytes for name in names for each in present(reader.entry(root, f"{directory}/{name}"))}
    return {}
