"""The servers that VS Code and Cursor install on a machine that they connect to, one for each release."""

import json
import os
import re
from contextlib import suppress
from functools import partial

from reclaimd.host.gitfiles import read_lines
from reclaimd.host.presence import is_absent
from reclaimd.host.records import read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Verdict
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import About, Offer
from reclaimd.sources.piles.versions import newest_of, number_in, pid_file_veto, why_not_superseded

_NAME = re.compile("(?:Stable-|Insiders-)?([0-9a-f]{40})")


def server_offer(editor: str, folders: str) -> Offer:
    return Offer(folders, _NAME.pattern, partial(_describe, editor, folders.count("/") + 1), Kind.VERSION)


def _describe(editor: str, depth: int, look: Look, path: str) -> About:
    top, commit = os.path.dirname(path).rsplit("/", depth)[0], path[-40:]
    return About(
        f"{editor} server {_version(path) or commit[:10]}",
        partial(_why_kept, look, top, path),
        partial(pid_file_veto, [f"{path}/pid.txt", f"{top}/.{commit}.pid"]),
        last_activity=_started_at(top, path),
        note=f"{editor} downloads it again if that release connects",
    )


def _why_kept(look: Look, top: str, path: str) -> Verdict | None:
    folder = os.path.dirname(path)
    servers = [f"{folder}/{each}" for each in os.listdir(folder) if _NAME.fullmatch(each)]
    if path in _last_used(top, folder, servers):
        return Verdict(Classification.PROTECTED, "it is the version that was used last")
    return why_not_superseded(path, newest_of({each: number_in(look.once(_version, each)) for each in servers}))


def _version(server: str) -> str | None:
    for name in ("server/package.json", "package.json"):
        with suppress(OSError, ValueError):
            return text_at(read_document(f"{server}/{name}"), "version")
    return None


def _last_used(top: str, folder: str, servers: list[str]) -> list[str]:
    """Name the first server in the editor's own list or, without a list, those that were started last."""
    if is_absent(listing := f"{folder}/lru.json"):
        times = {each: _started_at(top, each) for each in servers}
        return [each for each, at in times.items() if at and at == max(times.values())]
    with suppress(ValueError, RecursionError):
        if isinstance(names := json.loads("".join(read_lines(listing))), list):
            return [f"{folder}/{name}" for name in names if f"{folder}/{name}" in servers][:1]
    raise ValueError(f"{listing} is not a list of servers")


def _started_at(top: str, server: str) -> float:
    """Return when a server last wrote its log or its pid, or 0. Older releases write them at the top."""
    commit = server[-40:]
    files = (f"{server}/log.txt", f"{server}/pid.txt", f"{top}/.{commit}.log", f"{top}/.{commit}.pid")
    return max((os.lstat(each).st_mtime for each in files if os.path.lexists(each)), default=0.0)
