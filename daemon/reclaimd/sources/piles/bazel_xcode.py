"""Build output that Bazel and Xcode keep outside the project, and that outlives the worktree it was built in."""

import hashlib
import os
import plistlib
import re
from collections.abc import Iterator, Sequence
from functools import partial
from glob import glob

from reclaimd.host.gitfiles import ancestors, read_lines
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import DOCUMENT_BYTES, open_regular, path_at
from reclaimd.model import Verdict
from reclaimd.sources.base import doubt, running
from reclaimd.sources.kit.advice import shell_command
from reclaimd.sources.piles.deleted_projects import STILL_THERE, main_checkout_of, remembered_worktrees, why_not_gone
from reclaimd.sources.piles.look import Look
from reclaimd.sources.piles.row import About, Offer
from reclaimd.sources.piles.versions import pid_file_veto
from reclaimd.text import plain

_PROJECTS = (".xcodeproj", ".xcworkspace", ".swiftpm", "/Package.swift")
_SERVER = re.compile(r"(?:^|[/ ])xcodebuildmcp(?:$|[/@ ])")
_XCODE_REMEDY = "Quit Xcode and delete it yourself if you do not need it. The next build makes it again."


def _describe_bazel(look: Look, path: str) -> About:
    named = [path_at(line.strip()) for line in read_lines(f"{path}/DO_NOT_BUILD_HERE")]
    # A base is named after its workspace, so a file that was cut short or copied does not pass.
    projects = [each for each in named if each and _md5(each) == os.path.basename(path)]
    about = _about(look, "Bazel's output base", path, projects, "The next build makes it again.")
    about = about._replace(in_use=partial(pid_file_veto, [f"{path}/server/server.pid.txt"]), may_unlock=True)
    if about.project and about.why_kept() is STILL_THERE and (cd := shell_command("cd", about.project)):
        return about._replace(remedy=f"{about.remedy} This deletes it:", command=f"{cd} && bazel clean --expunge")
    return about


def _describe_derived_data(look: Look, path: str) -> About:
    return _about(look, "DerivedData", path, list(_xcode_projects([path])), _XCODE_REMEDY)


def _describe_mcp_workspace(look: Look, path: str) -> About:
    """Its name ends with a hash of the directory that its server ran in, which may contain several Xcode projects."""
    inside = [f"{path}/{name}" for name in sorted(glob("DerivedData/*/", root_dir=path))]
    projects = list(_xcode_projects([path, f"{path}/DerivedData", *inside]))
    known = [*(each for project in projects for each in ancestors(project)), *look.once(remembered_worktrees, look)]
    own = [each for each in known if path.endswith(f"-{hashlib.sha256(os.fsencode(each)).hexdigest()[:12]}")][:1]
    projects = own + [each for each in projects if not own or own[0] not in ancestors(each)]
    return _about(look, "XcodeBuildMCP's workspace", path, projects, _XCODE_REMEDY)._replace(in_use=_server_veto)


def _about(look: Look, noun: str, path: str, projects: Sequence[str], remedy: str) -> About:
    """Describe a folder of output, which is kept unless all of its projects are proven gone."""
    if not projects:
        text = f"{noun}, of a project that it does not name. {remedy}"
        return About(f"{noun} {os.path.basename(path)}", partial(doubt, "nothing in it names its project"), remedy=text)
    worktrees = look.once(remembered_worktrees, look)
    why_kept = partial(why_not_gone, worktrees=worktrees, env=look.env, mounts=look.reader.mounts)
    vetoes = {each: veto for each in projects if (veto := why_kept(each))}
    project = next(iter(vetoes), projects[0])
    return About(
        f"{noun} of {os.path.basename(project)}",
        lambda: next(filter(None, map(why_kept, projects)), None),
        project=project,
        main_project=main_checkout_of(project, worktrees),
        note="its worktree is gone",
        remedy=f"{noun} of {plain(project)} stays, since {vetoes[project].reason}. {remedy}" if vetoes else "",
    )


def _xcode_projects(folders: Sequence[str]) -> Iterator[str]:
    """Yield the directory of the project that each folder's info.plist names. Some folders have none."""
    for file in (f"{folder.rstrip('/')}/info.plist" for folder in folders):
        if is_absent(file):
            continue
        with open_regular(file) as stream:
            content = stream.read(DOCUMENT_BYTES)
        try:
            named = path_at(plistlib.loads(content), "WorkspacePath")
        except Exception:  # plistlib passes on the errors of each parser that it uses.
            named = None
        if named is None:
            raise ValueError(f"{file} names no project")
        # A project file may be generated, and so be missing from a worktree that is still there.
        yield next((os.path.dirname(each) for each in list(ancestors(named))[::-1] if each.endswith(_PROJECTS)), named)


def _server_veto(table: ProcessTable) -> Verdict | None:
    """Keep every workspace while any server runs, since a server gives no sign of its own."""
    servers = (
        each for each in table.processes if any(_SERVER.search(word) for word in (each.name, *each.arguments[:3]))
    )
    return next((running(f"XcodeBuildMCP is running, as {each}") for each in servers), None)


def _md5(path: str) -> str:
    return hashlib.md5(os.fsencode(path), usedforsecurity=False).hexdigest()


BAZEL = Offer("", "[0-9a-f]{32}", _describe_bazel)
DERIVED_DATA = Offer("", r".+-[a-z]{28}", _describe_derived_data)
MCP_WORKSPACES = Offer("", r"[^.].*", _describe_mcp_workspace)
