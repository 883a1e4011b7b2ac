"""Old versions of Cursor's command-line agent. Unlike its chats, they are offered."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.model import Root
from reclaimd.sources.base import Search, paths_of, root_at
from reclaimd.sources.piles.reported.look import Look
from reclaimd.sources.piles.versions import (
    NUMBER,
    Version,
    launcher_rule,
    measure_version,
    pid_files_veto,
    version_names,
)

_VERSION = re.compile(rf"{NUMBER}(?:-[0-9]{{2}})*-[0-9a-f]{{7,40}}")  # A date and a commit.


def locate_agent_versions(_roots: Sequence[Root], search: Search) -> Iterator[Root]:
    if not search.configured:
        yield from root_at("versions", f"{search.env.home}/.local/share/cursor-agent/versions")


def agent_versions(look: Look) -> Iterator[Version]:
    launchers = [f"{look.env.home}/.local/bin/{name}" for name in ("cursor-agent", "agent")]
    for root in paths_of(look.roots, "versions"):
        for name in filter(_VERSION.fullmatch, version_names(root, root, look.reader)):
            for target in measure_version(root, f"{root}/{name}", look.reader):
                yield Version(
                    title=f"Cursor's agent {name}",
                    target=target,
                    why_kept=launcher_rule(target.path, launchers, _VERSION),
                    in_use=partial(pid_files_veto, f"{target.path}/.running"),
                    programs=("cursor-agent",),
                )
