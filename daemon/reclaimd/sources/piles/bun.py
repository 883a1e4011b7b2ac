"""Programs built with Bun, OpenCode among them, unpack a library into the temporary directory at each start."""

import glob
import re
from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Lister, Search, Source, root_at

HARNESS = "bun"
_LEFTOVER = re.compile(r"\.[0-9a-f]{8,16}-[0-9a-f]{8}\.(so|dylib|hm)")


def _locate(search: Search) -> Iterator[Root]:
    for path in search.configured or (search.env.temp_dir,):
        if any(map(_LEFTOVER.fullmatch, glob.iglob(".*-????????.*", root_dir=path))):
            yield from root_at("shared temp", path, owned=False)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister = Lister(HARNESS, reader)
    items = [
        item
        for _role, root, _owned in roots
        for item in lister.leaks(root, root, _LEFTOVER, Kind.CACHE, "leaked file", uid=env.uid)
    ]
    return Findings(items=items + lister.failures)


SOURCE = Source(label="Bun runtime", kinds=frozenset({Kind.CACHE}), locate=_locate, discover=_discover)
