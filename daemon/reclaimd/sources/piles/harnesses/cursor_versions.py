"""Old versions of Cursor's command-line agent. Unlike its chats, they are offered."""

import os
import re
from functools import partial

from reclaimd.kinds import Kind
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import About, Offer
from reclaimd.sources.piles.versions import NUMBER, pid_files_veto, unpacked_at, why_launched_or_highest

_VERSION = re.compile(rf"{NUMBER}(?:-[0-9]{{2}})*-[0-9a-f]{{7,40}}")  # A date and a commit.


def _describe(look: Look, path: str) -> About:
    launchers = [f"{look.env.home}/.local/bin/{name}" for name in ("cursor-agent", "agent")]
    return About(
        f"Cursor's agent {os.path.basename(path)}",
        partial(why_launched_or_highest, path, launchers, _VERSION),
        partial(pid_files_veto, f"{path}/.running"),
        programs=("cursor-agent",),
        last_activity=unpacked_at(path),
    )


AGENT_VERSIONS = Offer("", _VERSION.pattern, _describe, Kind.VERSION)
