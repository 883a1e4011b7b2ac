import json
import subprocess
from dataclasses import replace

import pytest

from reclaimd import __version__
from reclaimd.host.processes import ProcessTable
from reclaimd.reports.status import status_document
from reclaimd.service import logs
from reclaimd.service.record import RecordStore, fingerprint
from reclaimd.service.status import read_status
from reclaimd.state.history.plans import record_intent
from reclaimd.units import DAY, HOUR
from support.world import PROJECT_ROOT, wait_for


def status(world):
    return world.run("status", "--format", "json").json


def test_a_healthy_service(world, claude, service):
    claude.session()
    service.start().wait_for("scanned")

    report, text = status(world), world.run("status").out

    assert report["problems"] == []
    assert (report["last_scan_at"], report["next_scan_at"]) == (world.now, world.now + 6 * HOUR)
    assert report["roots"] == [{"harness": "claude", "path": str(claude.root)}]
    assert report["watchers"] == {"watched": 1, "polled": 0}
    assert report["disks"][0]["free_bytes"] > 0
    assert text.startswith(f"The service is running (pid {service.process.pid}), with no problems.\n")
    for expected in (report["plans"][0]["id"], "(in 6 hours)", "Roots        1, of 1 harness;", "Processes    visible"):
        assert expected in text


def test_a_service_that_was_killed_is_not_running(world, service):
    service.start().wait_for("scanned")
    assert status(world)["running"]
    world.end(service.process)
    assert "not installed" in status(world)["problems"][0]

    world.platform = "linux"
    world.write(".config/systemd/user/reclaimd.service")

    report = status(world)
    assert (report["running"], report["pid"], report["next_scan_at"]) == (False, None, None)
    assert "installed but not running" in report["problems"][0]


def test_it_does_not_scan_and_leaves_out_expired_plans(world, claude):
    claude.session()
    assert (status(world)["plans"], status(world)["last_scan_at"]) == ([], None)
    scan = world.scan()
    assert [plan["id"] for plan in status(world)["plans"]] == [scan.plan_id]
    assert status(world)["last_scan_at"] == world.now
    world.now += 15 * DAY
    assert status(world)["plans"] == []


def test_a_root_that_only_the_shell_knows(world, service):
    service.start()
    world.variables["CODEX_HOME"] = str(world.write("elsewhere/history.jsonl").parent)

    (problem,) = status(world)["problems"]

    assert "has not found ~/elsewhere" in problem
    assert "reclaimd install" in problem


def test_one_broken_store_is_reported_and_the_others_are_watched_and_scanned(world, claude, service):
    claude.session()
    world.write(".codex/config.toml", "not toml")
    service.start().wait_for("scanned")

    report = status(world)

    assert "The store of codex cannot be located" in report["problems"][0]
    assert (report["watchers"]["watched"], len(report["plans"])) == (1, 1)


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ({"watch_error": "inotify watch limit reached"}, "fs.inotify.max_user_watches"),
        ({"blind": "it is in a namespace"}, "Nothing can be deleted"),
        ({"version": "0.0.0"}, "still runs release 0.0.0"),
        ({"scanned": 1.0, "started": 1.0}, "overdue"),
    ],
)
def test_what_the_service_recorded_comes_with_a_remedy(world, trouble, expected):
    memory = RecordStore(world.context.state)
    memory.update(version=__version__, settings=fingerprint(world.context.settings))
    with world.context.state.lock("service"):
        assert status(world)["problems"] == []
        memory.update(**trouble)
        (problem,) = status(world)["problems"]
        assert expected in problem
        assert max(map(len, world.run("status").out.splitlines())) <= 80


def test_hidden_processes_are_noticed_without_a_service(world):
    env = replace(world.env, processes=lambda: ProcessTable(processes=(), blind="/proc cannot be read"))

    report = status_document(read_status(replace(world.context, env=env)))

    assert not report["sees_processes"]
    assert "/proc cannot be read" in report["problems"][1]


def test_low_space_and_failing_notifications(world, claude, service):
    claude.session()
    world.variables |= {"RECLAIMD_ALERTS__MIN_FREE": "999999TB", "RECLAIMD_NOTIFY__DESKTOP": "true"}
    service.start()

    low, desktop = wait_for(lambda: len(problems := status(world)["problems"]) == 2 and problems)

    assert "is free on /" in low
    assert "Notifications to the desktop fail" in desktop
    assert "Last alert" in world.run("status").out


def test_it_imports_nothing_heavy_with_the_installed_settings(world):
    world.variables = {"HOME": str(world.home), "PYTHONPROFILEIMPORTTIME": "1"}
    world.configure((PROJECT_ROOT / "config/config.toml").read_text())
    words, where = world.command("status", "--format", "json")

    done = subprocess.run(words, capture_output=True, text=True, check=True, **where)

    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert json.loads(done.stdout)["format"] == 1
    assert "reclaimd.service.status" in imported
    assert not imported & {
        "rich",
        "apscheduler",
        "watchdog",
        "structlog",
        "apprise",
        "reclaimd.scan.scanning",
    }


def test_launchds_log_is_rotated_in_place(world):
    log = world.write(world.state / "service.log", "x" * logs.MAX_FILE_BYTES)
    with log.open("a") as held:
        logs.rotate_log(world.context)
        held.write("y")
        held.flush()
        logs.rotate_log(world.context)
        held.write("new")

    assert log.read_text() == "new"
    assert log.with_suffix(".log.1").read_text().endswith("xy")


def test_a_plan_without_a_receipt_and_a_waiting_file_are_stuck_unless_something_is_applying(world, claude):
    claude.session()
    plan = world.scan().plan_id
    with world.context.state.history() as history:
        record_intent(history, plan, "")
    for name in ("mine.toml", "mine.toml~"):
        world.write(world.inbox / name)
    world.variables["RECLAIMD_ALERTS__MIN_FREE"] = "0B"
    applier = world.spawn("reclaimd", lock=[world.write(world.state / "apply.lock", "")])
    busy = status(world)
    assert f"Applying     plan {plan}" in world.run("status").out
    world.end(applier)

    stuck, waiting = (problem for problem in status(world)["problems"] if problem not in busy["problems"])

    assert f"Plan {plan} is stuck" in stuck
    assert "inbox/mine.toml has waited" in waiting
