"""Under launchd, opening one of these folders can wait for hours on a privacy prompt."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

from reclaimd.model import is_within
from reclaimd.reclaim.approving import waiting
from reclaimd.reclaim.inbox import work_inbox
from reclaimd.scan.context import load_context
from support.audit import on_open
from support.cargo import crate, target
from support.opencode import OpenCode
from support.worktrees import Repos, register

pytestmark = pytest.mark.darwin
GUARDED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")


@pytest.fixture(autouse=True)
def _quiet(world):
    world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}


@contextmanager
def guarded_opens(world):
    """Collect what this process opens in a guarded folder, by whatever link."""
    opened = []

    def listen(path, _flags, _module):
        if any(is_within(os.path.realpath(path), str(world.home / folder)) for folder in GUARDED):
            opened.append(path)

    with on_open(listen):
        yield opened


def built_project(world, claude, place):
    claude.session(project=place)
    return target(world, crate(world, world.home / place))


def test_the_service_opens_nothing_there_and_says_so_but_a_terminal_looks(world, claude):
    targets = [built_project(world, claude, f"{folder}/app") for folder in GUARDED]
    (world.home / "Documents/linked").mkdir()
    (world.home / "link").symlink_to("Documents/linked")
    targets.append(built_project(world, claude, "link/app").resolve())
    register(world, (listed := target(world, crate(world, world.home / "Desktop/listed"))).parent)
    repos = Repos(world)
    repos.main = shutil.move(repos.main, world.home / "Documents/shop")
    claude.session(project=repos.worktree(world.home / ".codex/worktrees/ab12/shop"))
    (world.home / ".gemini").symlink_to(world.write("Downloads/gemini/tmp/app/logs.json").parents[2])
    control = built_project(world, claude, "src/app")
    world.configure('[keep]\nprojects = ["~/Desktop/kept"]')

    with guarded_opens(world) as opened:
        assert world.run("run", "--once").code == 0
        world.now += 7 * 86400
        assert world.run("run", "--once").code == 0

    assert opened == []
    plan = world.run("show", "--format", "json").json
    assert [item["path"] for item in plan.where(kind="cargo-target")] == [str(control)]
    digest = "".join(path.read_text() for path in world.state.glob("digests/*.md"))
    assert "did not look into 2 projects in" in digest
    with guarded_opens(world) as opened:
        offered = world.scan().where(kind="cargo-target", classification="candidate")
    assert opened
    assert {item["path"] for item in offered} == set(map(str, [*targets, listed, control]))


def test_the_service_applies_a_plan_of_sessions_whose_project_is_there(world, claude):
    session = claude.session(project="Documents/app")
    world.write(world.inbox / "plan.toml", world.ballot(world.scan()))

    with guarded_opens(world) as opened:
        world.run("run", "--once")

    assert (opened, session.transcript.exists()) == ([], False)


def test_a_dropped_plan_that_lies_there_is_refused_and_a_command_then_applies_it_as_edited(world, claude):
    built, struck = built_project(world, claude, "Documents/app"), claude.session()
    scan = world.scan()
    world.write(world.inbox / "plan.toml", world.ballot(scan, without=[scan.session(struck.id)]))

    with guarded_opens(world) as opened:
        world.run("run", "--once")

    (reason,) = world.reasons()
    assert (opened, built.exists()) == ([], True)
    assert f"Run `reclaimd approve {scan.plan_id}` in a terminal" in reason
    assert world.run("approve", scan.plan_id, "--yes").code == 0
    assert (built.exists(), struck.transcript.exists()) == (False, True)


def test_a_kept_path_that_the_service_cannot_follow_stops_it(world, claude):
    kept, control = claude.session(project="src/shop"), claude.session(project="src/other")
    scan = world.scan()
    (world.home / "Desktop").mkdir()
    (world.home / "Desktop/shop").symlink_to(kept.project)
    world.configure('[keep]\nprojects = ["~/Desktop/shop"]')
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    world.run("run", "--once")
    assert (kept.transcript.exists(), control.transcript.exists()) == (True, True)
    world.run("approve", scan.plan_id, "--yes")

    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_running_service_leaves_such_a_plan_to_the_command_that_waits_for_it(world, claude, monkeypatch):
    built = built_project(world, claude, "Documents/app")
    plan, wait, by_service = world.scan().plan_id, waiting._wait, []

    def wait_after_the_service_has_looked(context, *arguments):
        by_service.append(list(work_inbox(load_context(replace(world.env, is_service=True)))))
        context.env.activate()
        return wait(context, *arguments)

    monkeypatch.setattr(waiting, "_wait", wait_after_the_service_has_looked)
    with world.context.state.lock("service"):
        run = world.run("approve", plan, "--yes")

    assert (run.code, built.exists(), by_service) == (0, False, [[]])


def test_a_terminal_tells_opencodes_clones_apart(world):
    opencode = OpenCode(world)
    session = opencode.session()
    clone = world.write("Documents/clone/.git/HEAD").parents[1]
    opencode.database.sql("UPDATE session SET directory = ?", str(clone))

    assert world.scan().session(session.id)["project"] == str(clone)


def test_a_project_there_could_be_a_link_to_a_kept_one_so_the_service_leaves_its_plan_alone(world, claude):
    kept, control = claude.session(project="Documents/app"), claude.session(project="src/other")
    scan = world.scan()
    kept.project.symlink_to(kept.project.rename(world.home / "src/shop"))
    world.configure('[keep]\nprojects = ["~/src/shop"]')
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    world.run("run", "--once")
    assert (kept.transcript.exists(), control.transcript.exists()) == (True, True)
    world.run("approve", scan.plan_id, "--yes")

    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)
