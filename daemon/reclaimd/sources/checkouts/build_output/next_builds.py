"""Proves that a `.next` directory contains only what Next.js made.

A standalone server runs inside `.next/standalone`, so that is where an app's uploads and databases end up.
"""

import os
import re
from collections.abc import Iterator

from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.proof import (
    SLACK_NS,
    Proof,
    Unproven,
    files_in,
    is_copy,
    newest,
    written_at,
)

# Next.js writes its trace last, whether it builds or serves for development.
_ENDS = ("trace", "trace-build", "BUILD_ID", "dev/trace")
_WEB_FILE = r".+\.(?:[cm]?js|json|map|css|html|rsc|meta|body|ts|wasm|log|ico|svg|png|jpe?g|gif|webp|avif|woff2?|[ot]tf)"
_BUILT = re.compile(
    r"(?:dev/)?(?:BUILD_ID|trace(?:-build)?|lock|turbopack|package\.json|_events[\w.-]*\.json"
    r"|[\w.-]*(?:manifest|marker|detail|server-files|\.nft)\.js(?:on)?"
    rf"|(?:server|static|build|types|diagnostics|logs)/{_WEB_FILE}|static/media/[^/]+|node_modules/[^/]+(?:/[^/]+)?)"
)
_CACHED = re.compile(
    r"(?:dev/)?cache/(?:\.(?:rscinfo|previewinfo|tsbuildinfo)|(?:config|next-devtools-config)\.json|eslint/\.cache\w*"
    r"|webpack/.+\.pack(?:\.gz)?(?:\.old|_)?|turbopack/.+/(?:[A-Z]+|\d+\.\w+)|fetch-cache/[0-9a-f]+|(?:images|swc)/.+)"
)
_SERVER = re.compile(r"(?:.+/)?(?:server\.js|package\.json|(?:\.next|node_modules)/.+)")


def prove_next(path: str, checkout: str) -> Proof:
    project = os.path.dirname(path)
    if not (ends := [at for name in _ENDS if (at := written_at(f"{path}/{name}")) is not None]):
        raise Unproven("it has neither a BUILD_ID nor a trace from Next.js")
    built = newest(f"{path}/{name}" for name in _ENDS if "/" not in name)

    def is_from_next(name: str, status: os.stat_result) -> bool:
        if (inside := name.removeprefix("standalone/")) != name:
            # The build copies in the files of the project that the server reads.
            originals = (f"{top}/{inside}" for top in (project, checkout))
            is_known = _SERVER.fullmatch(inside) or any(is_copy(f"{path}/{name}", each, path) for each in originals)
            return bool(is_known) and status.st_mtime_ns <= built
        return bool(_CACHED.fullmatch(name) or (_BUILT.fullmatch(name) and status.st_mtime_ns <= max(ends) + SLACK_NS))

    def edits(directory: str, entries: Entries) -> Iterator[str]:
        files = files_in(path, directory, entries)
        return (f"the build did not make {name}" for name, status in files if not is_from_next(name, status))

    return Proof("`next build`", edits)
