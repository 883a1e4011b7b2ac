"""A network share whose server is away must hang nothing. Commands run as processes, so that a hang fails the test."""

import json
import os
import shutil
import subprocess

import pytest

from reclaimd.host.mounts import resolve
from support import copilot, gemini
from support.system import silent_mount
from support.world import Report


def finished(world, *arguments):
    out, err = world.start(*arguments, "--format", "json").communicate(timeout=60)
    assert out, err
    return Report(json.loads(out))


def test_sessions_whose_project_does_not_answer_stay_and_the_rest_goes(world, claude):
    (world.home / "nas/deep").mkdir(parents=True)
    (world.home / "alias").symlink_to("nas/deep")
    held, control = [claude.session(project=each) for each in ("nas/app", "alias/app")], claude.session()
    world.write("nas/app/.aider.chat.history.md")
    world.configure('projects = ["~/nas/other"]\n[keep]\nprojects = ["~/nas/kept"]')
    earlier = world.scan()

    with silent_mount(world.home / "nas"):
        scan = finished(world, "scan")
        status = finished(world, "status")
        receipt = finished(world, "approve", earlier.plan_id, "--yes")

    for report in (scan, receipt):
        for session in held:
            assert f"{world.home}/nas does not answer" in report.session(session.id)["reason"]
            assert "project-gone" not in report.session(session.id)["flags"]
    assert any("nas does not answer, so the project of 2 items is unknown" in note["text"] for note in scan["notes"])
    assert any("~/nas does not answer" in problem for problem in status["problems"])
    assert receipt.item(harness="aider")["missing"] == []
    assert [each.transcript.exists() for each in (*held, control)] == [True, True, False]


@pytest.mark.parametrize("path", ["a/b", "link/b", "link/../a", "far/b/missing/x", "dangling/x", "a/./b//", "up/a"])
def test_links_resolve_as_the_system_resolves_them(world, path):
    (world.home / "a/b").mkdir(parents=True)
    for name, destination in {"link": "a", "far": world.home / "link", "dangling": "none", "up": "a/.."}.items():
        (world.home / name).symlink_to(destination)

    assert resolve(f"{world.home}/{path}") == os.path.realpath(f"{world.home}/{path}")


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_a_worktree_and_a_remote_that_do_not_answer_hang_nothing(world):
    (world.home / "nas").mkdir()
    repository = world.home / "src/app"
    for command in (["init", repository], ["-C", repository, "remote", "add", "origin", world.home / "nas/app.git"]):
        subprocess.run(["git", *command], check=True, capture_output=True)
    world.write(repository / ".git/worktrees/far/gitdir", f"{world.home}/nas/far/.git\n")
    near = world.write(repository / "worktrees/near/.git", f"gitdir: {world.home}/nas/app/.git/worktrees/near\n").parent
    subprocess.run(["git", "init", repository / "worktrees/clone"], check=True, capture_output=True)
    world.configure('projects = ["~/src/app"]')

    with silent_mount(world.home / "nas"):
        scan = finished(world, "scan")

    assert "does not answer" in scan.item(path=str(near))["reason"]


@pytest.mark.parametrize("link", [".vscode-server", "work-home"])
def test_an_editor_or_a_further_home_that_does_not_answer_hangs_nothing(world, link):
    (world.home / "nas").mkdir()
    (world.home / link).symlink_to("nas/folder")
    world.configure('[harnesses.copilot]\nmore_roots = ["~/work-home"]')
    copilot.populate(world)
    gemini.populate(world)

    with silent_mount(world.home / "nas"):
        scan = finished(world, "scan")

    assert scan.where(harness="gemini", classification="candidate")
    assert not scan.where(harness="copilot", kind="transcript", classification="candidate")
