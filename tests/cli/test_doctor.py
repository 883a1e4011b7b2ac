import shutil

import pytest

from reclaimd.host import macos
from reclaimd.model import is_within
from reclaimd.reclaim.archiving import packing
from reclaimd.service.doctor import machine
from support.audit import on_open
from support.disk import leave_room
from support.listeners import Desktop
from support.system import hiding_open_files, mounted, silent_mount

NAMES = [
    "versions",
    "processes",
    "database",
    "holes",
    "pins",
    "round trip",
    "guarded folders",
    "git",
    "service manager",
    "notification",
]
on_both = pytest.mark.parametrize("platform", ["own", pytest.param("darwin", marks=pytest.mark.darwin)])


@pytest.fixture(autouse=True)
def _no_real_programs(world):
    world.variables |= {"PATH": str(world.base / "bin"), "DISPLAY": "none"}


def program(world, name, script):
    world.write(world.base / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def failures(world):
    run = world.run("doctor", "--format", "json")
    failed = {check["name"]: check["detail"] for check in run.json["checks"] if not check["ok"]}
    assert run.code == bool(failed)
    return failed


@on_both
@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_it_passes_and_neither_reads_a_store_nor_leaves_anything(world, claude, platform):
    session = claude.session("A private title", project="src/private-project")
    desktop = Desktop(world, "osascript" if world.platform == "darwin" else "notify-send", platform=world.platform)
    for name in ("systemctl", "launchctl"):
        program(world, name, "exit 0")
    (world.base / "bin/git").symlink_to(shutil.which("git"))
    world.variables |= {"CLAUDE_CONFIG_DIR": str(claude.root), "RECLAIMD_STATE_DIR": str(world.state)}
    world.spawn("claude", directory=session.project)
    before, opened = world.snapshot(), []

    with on_open(lambda path, _flags, _module: opened.append(path)):
        run = world.run("doctor", "--format", "json")

    checks = {check.pop("name"): check for check in run.json["checks"]}
    assert (run.code, run.json["format"], list(checks)) == (0, 1, NAMES)
    assert all(check.keys() == {"ok", "detail"} and check["ok"] is True for check in checks.values())
    assert "git version" in checks["git"]["detail"]
    assert len(desktop.calls) == 1
    assert [path for path in opened if is_within(path, str(world.home))] == []
    assert "private" not in run.out
    (world.base / f"{'osascript' if world.platform == 'darwin' else 'notify-send'}.calls").unlink()
    assert (world.snapshot(), world.state.exists()) == (before, False)


def test_what_does_not_apply_is_skipped(world):
    Desktop(world, then="exit 1", platform=world.platform)
    del world.variables["DISPLAY"], world.variables["XPC_SERVICE_NAME"]

    run = world.run("doctor")

    skipped = [
        line.removeprefix("skipped").split("  ")[1] for line in run.out.splitlines() if line.startswith("skipped")
    ]
    assert (run.code, skipped[-3:]) == (0, ["git", "service manager", "notification"])


@pytest.mark.parametrize(
    ("free_bytes", "said"),
    [(500_000, "ok holes A database can give space back"), (0, "FAILED holes The trial on")],
)
def test_holes_are_tried_on_the_disk_of_the_stores(world, free_bytes, said):
    (data := world.home / ".local/share").mkdir(parents=True)
    with mounted(data, "-t", "tmpfs", "-o", "size=2m", "none"):
        leave_room(data, free_bytes)

        text = " ".join(world.run("doctor").out.split())

        assert (said in text, "~/.local/share (tmpfs)" in text) == (True, True)
        assert [path.name for path in data.iterdir()] == ["filler"]


def test_a_filesystem_without_holes_is_named(world, monkeypatch):
    monkeypatch.setattr("reclaimd.host.database_space.HOLE_FILESYSTEMS", ())

    text = " ".join(world.run("doctor").out.split())
    assert "skipped holes Compacting a database needs free space of about twice its data on /" in text


def test_hidden_processes_fail_it_with_the_cause(world):
    with hiding_open_files(world):
        run = world.run("doctor")

    text = " ".join(run.out.split())
    assert run.code == 1
    assert "FAILED processes Nothing is deleted here: reclaimd cannot see a file that its own child has open" in text
    assert "outside any sandbox" in text
    assert "1 check failed. Do not approve a plan here" in text


@pytest.mark.darwin
def test_a_hidden_working_directory_fails_it(world, monkeypatch):
    monkeypatch.setattr(macos.psutil.Process, "cwd", lambda _process: "")

    assert failures(world)["processes"].startswith("A test process's working directory cannot be seen.")


@pytest.mark.darwin
def test_an_sqlite_that_cannot_read_an_idle_database_fails_it(world, monkeypatch):
    monkeypatch.setattr(macos, "READS_IDLE_WAL", True)

    assert "unable to open database file. Install reclaimd with another Python" in failures(world)["database"]


@pytest.mark.darwin
def test_pins_that_heed_case_on_a_mac_fail_it(world, monkeypatch):
    monkeypatch.setattr("reclaimd.policy.projects.folded", str)

    assert failures(world)["pins"].startswith("A pin in another letter case protects nothing.")


def test_an_archive_that_cannot_be_written_fails_it(world, monkeypatch):
    def refuse(_path):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(packing, "sync_directory", refuse)

    failed = failures(world)

    assert list(failed) == ["round trip"]
    assert "Input/output error" in failed["round trip"]


@pytest.mark.darwin
def test_a_guarded_folder_that_hangs_or_refuses_is_named(world, monkeypatch):
    for name in ("Documents", "Downloads"):
        (world.home / name).mkdir()
    (world.home / "Desktop").symlink_to("Desktop")
    monkeypatch.setattr(machine, "FOLDER_SECONDS", 2.0)

    with silent_mount(world.home / "Documents"):
        detail = failures(world)["guarded folders"]

    assert detail.startswith(
        "~/Documents cannot be opened (there was no answer in 2 seconds); ~/Desktop cannot be opened (Too many levels"
    )
    assert "Privacy & Security" in detail


def test_programs_that_fail_are_named_with_their_remedies(world):
    Desktop(world, then="echo no daemon >&2; exit 1")
    program(world, "git", "echo unknown option: --config-env >&2; exit 129")
    program(world, "systemctl", "echo Failed to connect >&2; exit 1")
    world.write(".config/systemd/user/reclaimd.service")

    failed = failures(world)

    assert list(failed) == ["git", "service manager", "notification"]
    assert "--config-env. Until you install git 2.31" in failed["git"]
    assert "Failed to connect. It needs a login session" in failed["service manager"]
    assert "no daemon. If this machine shows no notifications" in failed["notification"]


def test_without_a_temporary_directory_it_says_so(world):
    world.variables["TMPDIR"] = str(world.base / "gone")

    run = world.run("doctor")

    assert (run.code, "set TMPDIR to another place" in run.err) == (1, True)
