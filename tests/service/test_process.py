"""The service as a real process."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from reclaimd.service.record import read_record
from reclaimd.state.history.store import write_mark
from reclaimd.units import HOUR, MINUTE
from support.listeners import Desktop, Webhook
from support.service import notify_socket
from support.world import wait_for


def drop(world, scan, name="plan.toml"):
    world.write(world.state / name, world.ballot(scan)).rename(world.inbox / name)


def record(world):
    with world.context.state.history() as history:
        return read_record(history)


def status(world):
    return world.run("status", "--format", "json").json


def test_it_scans_and_applies_a_dropped_plan_but_never_its_own(world, claude, service):
    session, live = claude.session(), claude.session("Still open")
    claude.open(live)
    before = world.snapshot()
    service.start().wait_for("scanned")
    assert before.items() <= world.snapshot().items()

    (plan,) = world.state.glob("plans/*.toml")
    drop(world, {"plan": {"file": plan}})
    service.wait_for("plan applied")

    assert not session.transcript.exists()
    assert live.transcript.exists()
    assert service.stop() == 0


def test_a_plan_does_not_wait_for_a_scan(world, claude, service):
    session = claude.session()
    scan, gate = world.scan(), service.gate("reclaimd.scan.scanning.survey")
    service.start().wait_at(gate)

    drop(world, scan)
    service.wait_for("plan applied")

    assert world.receipt(scan)["result"] == "complete"
    assert not session.transcript.exists()
    gate.unlink()
    service.wait_for("scanned")
    assert "plan= " in service.log, "the scan began again, and did not offer what had just gone"


def test_a_job_that_is_reading_an_item_does_not_keep_it(world, claude, service):
    session = claude.session(scratchpad=True)
    scan = world.scan()
    service.start().wait_for("scanned")
    sibling = [*psutil.Process(service.process.pid).cmdline(), "--job"]
    with session.transcript.open() as held:
        env = world.command()[1]["env"]
        world.own(subprocess.Popen(sibling, stdin=subprocess.PIPE, env=env, pass_fds=[held.fileno()]))

    drop(world, scan)
    service.wait_for("plan applied")

    assert not session.transcript.exists()


def test_it_carries_on_after_refusals_and_tells_the_user(world, claude, service):
    session = claude.session()
    scan = world.scan()
    with Webhook() as hook:
        world.configure(f'[notify]\nurls = ["{hook.url}"]')
        service.start()
        os.mkfifo(world.inbox / "fifo")
        (world.inbox / "link").symlink_to(scan["plan"]["file"])
        shutil.copy(scan["plan"]["file"], world.inbox / "unapproved")
        service.wait_for("plan refused", 3)
        assert session.transcript.exists()

        drop(world, scan)
        wait_for(lambda: len(hook.received) == 4)

    assert not session.transcript.exists()
    assert [sent["title"].split()[1] for sent in hook.received] == ["refused"] * 3 + ["freed"]


def test_messages_in_the_first_releases_outbox_are_delivered_once(world, service):
    desktop = Desktop(world)
    world.variables["RECLAIMD_NOTIFY__DESKTOP"] = "true"
    with world.context.state.history() as history:
        write_mark(history, "service", {"outbox": [[str(number), "body", "figures"] for number in range(20)]})
        history.execute("PRAGMA user_version = 1")

    service.start()
    wait_for(lambda: len(desktop.calls) == 20)
    service.stop()
    world.run("run", "--once")

    assert [call[-2] for call in desktop.calls] == [str(number) for number in range(20)]


def test_a_target_that_hangs_holds_up_neither_a_plan_nor_the_exit(world, claude, service):
    world.variables["RECLAIMD_NOTIFY__DESKTOP"] = "true"
    claude.session()
    scan, gate = world.scan(), service.gate("reclaimd.service.notify.queue.show_on_desktop")
    world.write(world.inbox / "nonsense")
    service.start().wait_at(gate)

    drop(world, scan)
    service.wait_for("plan applied")

    assert service.stop() == 0


def test_an_inbox_that_was_removed_is_made_and_watched_again(world, claude, service):
    claude.session()
    scan = world.scan()
    service.start().wait_for("scanned")
    world.inbox.rmdir()
    wait_for(world.inbox.exists)

    drop(world, scan)

    service.wait_for("plan applied")


@pytest.mark.parametrize("arguments", [["run"], ["run", "--once"]])
def test_a_second_instance_refuses_to_start(world, service, arguments):
    service.start()

    second = world.start(*arguments)

    assert "already running" in second.communicate()[1]
    assert second.returncode == 1
    assert status(world)["pid"] == service.process.pid


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_ending_the_service_stops_a_plan_between_items_with_a_receipt(world, claude, service, number):
    sessions = [claude.session() for _ in range(3)]
    scan, gate = world.scan(), service.gate("reclaimd.reclaim.apply.remove_item")
    drop(world, scan)
    service.start().wait_at(gate)

    service.process.send_signal(number)
    if number == signal.SIGKILL:
        service.process.wait()
    else:
        service.wait_for("stopping")
    gate.unlink()
    service.process.wait(60)
    wait_for((world.state / f"receipts/{scan.plan_id}.json").exists)

    outcomes = sorted(item["outcome"] for item in world.receipt(scan)["items"])
    assert outcomes == ["deleted", "not_attempted", "not_attempted"]
    assert sum(session.transcript.exists() for session in sessions) == 2
    assert service.process.returncode == (-number if number == signal.SIGKILL else 0)


def test_an_apply_that_is_killed_still_gets_its_receipt(world, claude, service):
    sessions = [claude.session() for _ in range(2)]
    scan, gate = world.scan(), service.gate("reclaimd.reclaim.apply.remove_item")
    drop(world, scan)

    os.kill(service.start().wait_at(gate), signal.SIGKILL)
    service.wait_for("plan applied")

    assert world.receipt(scan)["result"] == "partial"
    assert sum(session.transcript.exists() for session in sessions) == 1


def test_a_plan_cut_short_with_the_service_gets_its_receipt_at_the_next_start(world, claude, service):
    claude.session()
    scan, gate = world.scan(), service.gate("reclaimd.reclaim.apply.remove_item")
    drop(world, scan)
    child = service.start().wait_at(gate)
    world.end(service.process)
    os.kill(child, signal.SIGKILL)

    service.start().wait_for("plan applied")

    assert "interrupted" in world.receipt(scan)["notes"][0]


def test_a_scan_that_is_killed_is_reported_and_tried_later(world, claude, service):
    claude.session()
    gate = service.gate("reclaimd.scan.scanning.survey")

    os.kill(service.start().wait_at(gate), signal.SIGKILL)
    gate.unlink()

    assert "The last scan failed: its process got signal 9" in wait_for(lambda: status(world)["problems"])[0]
    service.advance(15 * MINUTE)
    service.wait_for("scanned")
    wait_for(lambda: not status(world)["problems"])


def test_it_tells_systemd_of_each_step_and_pings_while_a_scan_runs(world, service):
    listener, address = notify_socket()
    gate = service.gate("reclaimd.scan.scanning.survey")

    def next_news():
        while (word := listener.recv(100).decode()) == "WATCHDOG=1":
            continue
        return word.split("\n")[0]

    with listener:
        service.start(NOTIFY_SOCKET=address, WATCHDOG_USEC="900000")
        assert next_news() == "READY=1"
        assert [listener.recv(100) for _ in range(4)] == [b"WATCHDOG=1"] * 4
        service.wait_at(gate)
        world.configure("not toml")
        service.reload()
        assert [next_news(), next_news()] == ["RELOADING=1", "READY=1"]
        service.process.terminate()
        assert next_news() == "STOPPING=1"
        assert service.process.wait(60) == 0


def test_a_reload_takes_new_settings_and_keeps_them_over_bad_ones(world, claude, service):
    claude.session()
    service.start().wait_for("scanned")
    world.configure('[older_than]\ntranscript = "100d"\n[schedule]\nscan_every = "1h"')
    assert "settings differ" in status(world)["problems"][0]
    service.reload()
    wait_for(lambda: not status(world)["problems"])

    world.configure('[schedule]\nscan_every = "soon"')
    service.reload()
    service.wait_for("the old settings stay")
    service.advance(HOUR)
    service.wait_for("scanned", 2)

    assert "schedule.scan_every" in service.log
    assert len(list(world.state.glob("plans/*"))) == 1, "the second scan used the longer age, and so made no plan"


def test_a_new_session_brings_the_scan_forward_even_across_a_restart(world, claude, service):
    claude.session()
    service.start().wait_for("scanned")

    claude.session(project="src/other")
    wait_for(lambda: record(world).changed)
    assert status(world)["next_scan_at"] == world.now + 10 * MINUTE
    service.stop()
    service.start().advance(10 * MINUTE)

    service.wait_for("scanned", 2)


def test_its_own_scans_and_removals_are_no_change(world, claude, codex, service):
    claude.session(scratchpad=True)
    codex.thread()
    scan = world.scan()
    service.start().wait_for("scanned")

    drop(world, scan)
    service.wait_for("plan applied")
    service.advance(6 * HOUR)
    service.wait_for("scanned", 2)
    service.stop()

    assert world.receipt(scan)["result"] == "complete"
    assert "store changed" not in service.log


def test_a_growing_scratchpad_file_is_named_in_an_alert(world, claude, service, writer):
    session = claude.session(scratchpad=True)
    with Webhook() as hook:
        world.variables |= {"RECLAIMD_ALERTS__MIN_FREE": "999999TB", "RECLAIMD_NOTIFY__URLS": json.dumps([hook.url])}
        process = writer(session.scratchpad / "scratchpad/huge.output")
        service.start().wait_for("alert")
        wait_for(lambda: hook.received)

    text = status(world)["last_alert"]["text"]
    assert f"{session.scratchpad}/scratchpad/huge.output (" in text
    assert f"(pid {process.pid})" in text
    assert "huge.output" not in json.dumps(hook.received)
    assert session.transcript.exists()
