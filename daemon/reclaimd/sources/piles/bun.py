"""Programs built with Bun, OpenCode among them, unpack a library into the temporary directory at each start."""

import glob
import re
from collections.abc import Iterator

from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Leak, Search, Source, root_at

_LEFTOVER = re.compile(r"\.[0-9a-f]{8,16}-[0-9a-f]{8}\.(so|dylib|hm)")


def _locate(search: Search) -> Iterator[Root]:
    for path in search.configured or (search.env.temp_dir,):
        if any(map(_LEFTOVER.fullmatch, glob.iglob(".*-????????.*", root_dir=path))):
            yield from root_at("shared temp", path, owned=False)


SOURCE = Source(
    label="Bun runtime",
    kinds=frozenset({Kind.CACHE}),
    locate=_locate,
    leaks=(Leak("shared temp", "", _LEFTOVER.pattern, Kind.CACHE, "leaked file"),),
)
