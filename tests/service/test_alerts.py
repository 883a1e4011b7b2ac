"""Real files grow in real stores. Only the disk's free space is made up, since other programs share the disk."""

import re

import pytest

from reclaimd.host import growth
from reclaimd.host.disks import Disk, floor_bytes, read_disks
from reclaimd.service.alerts import DiskMonitor
from reclaimd.service.record import RecordStore
from reclaimd.service.tasks import scan_on_schedule
from reclaimd.service.tasks.diagnosis import diagnose_disk
from reclaimd.settings import Alerts
from support.listeners import Desktop
from support.world import wait_for

GB = 10**9


@pytest.fixture(autouse=True)
def _quick(world, monkeypatch, quiet):
    monkeypatch.setattr(growth, "SAMPLE_SECONDS", 0.4)
    monkeypatch.setattr(growth, "measure_space", lambda _directory: (100 * GB, 500 * GB))
    world.variables["RECLAIMD_ALERTS__GROWTH_PER_HOUR"] = "10MB"


@pytest.fixture
def pad(claude):
    return claude.session(scratchpad=True).scratchpad / "scratchpad"


def desktop_of(world):
    return Desktop(world, "osascript" if world.platform == "darwin" else "notify-send", platform=world.platform)


def diagnose(world, claude, *, low=False, large=False):
    (disk,) = read_disks([str(claude.root), str(claude.temp)])
    return diagnose_disk(world.context, disk, low, large)


def test_it_names_the_file_the_rate_the_writer_and_the_time_left(world, claude, pad, writer):
    process = writer(pad / "out\x1b[2J.log")
    world.spawn("tail", hold=[pad / "out\x1b[2J.log"])

    message = diagnose(world, claude)

    assert message.body.startswith(f"{pad}/out\\x1b[2J.log (")
    doubt = "probably " if world.platform == "darwin" else ""
    assert re.search(rf"is growing at .+, {doubt}written by python\S* \(pid {process.pid}\)", message.body)
    assert re.search(r"100 GB is free on /.* it is full in \d+ (hour|day)", message.body)
    assert "/" not in message.remote_body.replace("/s", "")


def test_it_names_the_directory_where_many_files_appear(world, claude, pad, writer):
    process = writer(pad, "many")

    body = diagnose(world, claude).body

    assert body.startswith(f"{pad}/ is growing at")
    assert f"(pid {process.pid})" in body or world.platform == "darwin"  # It counts no bytes by process.


@pytest.mark.linux_only
def test_it_guesses_a_writer_that_opens_the_file_for_each_line(world, claude, pad, writer):
    process = writer(pad / "debug.txt", "reopened")
    world.spawn("bystander", directory=pad)

    assert re.match(rf"\S+/debug.txt .* written by \S+ \(pid {process.pid}\)", diagnose(world, claude).body)


def test_an_agents_file_is_named_though_a_download_is_faster(world, claude, pad, writer):
    writer(pad / "out.log")
    writer(world.home / "download.iso")
    writer(world.home / "download.iso")

    assert diagnose(world, claude).body.startswith(f"{pad}/out.log (")


@pytest.mark.linux_only
def test_it_counts_a_deleted_file_that_is_still_written(world, claude, pad, writer):
    process = writer(pad / "gone.log", "deleted")

    body = diagnose(world, claude).body

    assert re.match(rf"{re.escape(str(pad))}/gone.log \(.+, deleted\) is growing", body)
    assert f"(pid {process.pid}) to free it" in body


@pytest.mark.linux_only
@pytest.mark.parametrize(
    ("program", "counted"), [("codex", True), ("goosed", True), ("browser", False), ("cargo", False), ("bun", False)]
)
def test_a_deleted_file_outside_the_stores_counts_if_a_harness_holds_it(world, claude, pad, program, counted):
    file = world.write("elsewhere.log", "x" * 2_048_000)
    world.spawn(program, hold=[file])
    file.unlink()

    body = diagnose(world, claude, low=True).body

    assert ("2.0 MB is used by 1 deleted file still open, such as ~/elsewhere.log: stop " in body) == counted


def test_a_renamed_file_has_not_grown(world, claude, pad, monkeypatch):
    file = world.write(pad / "big", "x" * 10**6)
    with monkeypatch.context() as patch:
        patch.setattr(growth.time, "sleep", lambda _seconds: file.rename(pad / "big.1"))
        body = diagnose(world, claude, low=True).body

    assert f"No growing file was found in the agents' stores.\nThe largest there is {pad}/big.1 " in body


def test_another_programs_writing_is_an_alert_only_if_it_is_large_or_fills_the_disk(
    world, claude, pad, writer, monkeypatch
):
    writer(world.home / "download.iso")
    assert diagnose(world, claude) is None
    assert diagnose(world, claude, large=True).body.startswith("~/download.iso (")

    readings = iter([(100 * GB, 0), (99 * GB, 0)])
    monkeypatch.setattr(growth, "measure_space", lambda _directory: next(readings))
    assert diagnose(world, claude).body.startswith("~/download.iso (")


def test_low_space_reaches_the_desktop_once_and_deletes_nothing(world, pad):
    desktop = desktop_of(world)
    world.variables |= {"RECLAIMD_ALERTS__MIN_FREE": "999999TB", "RECLAIMD_NOTIFY__DESKTOP": "true"}
    before = world.snapshot()

    world.run("run", "--once")
    world.run("run", "--once")

    (call,) = desktop.calls
    assert "reclaimd: only 100 GB of disk space is left" in call
    assert before.items() <= world.snapshot().items()


def ticks(world, gigabytes, *, finds="an alert"):
    """The ticks, half a minute apart, at which it looked."""
    looks, tick = [], 0
    monitor = DiskMonitor(RecordStore(world.context.state), lambda _disk, _low, _large: looks.append(tick) or finds)
    for tick, free in enumerate(gigabytes):
        list(monitor.check([Disk("/", 1, free * GB, 500 * GB, ())], Alerts(), 1000 + tick * 30))
    return looks


def falling(start, step, number):
    return [start - step * tick for tick in range(number)]


def test_a_fall_is_told_once_and_again_only_after_a_calm(world):
    assert ticks(world, [*falling(400, 1.5, 50), *[325] * 5, 320, *[320] * 20, 310]) == [1, 76]


def test_a_slow_fall_is_no_alert(world):
    assert ticks(world, falling(400, 0.04, 50)) == []


def test_a_fall_that_reaches_the_floor_is_told_again(world):
    assert ticks(world, [10, 8, 6, 4, 2, 0]) == [1, 3]


def test_hovering_at_the_floor_is_told_once(world):
    assert ticks(world, [5.01, 4.99, 5.01, 4.99, 7, 4.99]) == [1, 5]


def test_fruitless_looks_thin_out_until_the_fall_steepens(world):
    assert ticks(world, [*falling(400, 0.1, 16), 397], finds=None) == [1, 3, 6, 12, 16]


def test_a_small_filesystem_is_not_always_short_of_the_default_floor():
    small, large = Disk("/tmp", 1, 0, 2 * GB, ()), Disk("/", 1, 0, 20 * GB, ())
    assert [floor_bytes(small, Alerts()), floor_bytes(large, Alerts())] == [GB / 5, 5 * GB]
    assert floor_bytes(small, Alerts(min_free=3 * GB)) == 3 * GB


def test_a_fall_is_large_once_it_has_taken_an_hours_allowance(world):
    verdicts = []
    monitor = DiskMonitor(RecordStore(world.context.state), lambda _disk, _low, large: verdicts.append(large))

    for tick in range(10):
        list(monitor.check([Disk("/", 1, (400 - tick) * GB, 500 * GB, ())], Alerts(), 1000 + tick * 30))

    assert (verdicts[0], verdicts[-1]) == (False, True)


def test_an_alert_goes_out_once_when_the_history_cannot_store_it(world, pad, service):
    desktop = desktop_of(world)
    world.variables["RECLAIMD_NOTIFY__DESKTOP"] = "true"
    del world.variables["RECLAIMD_ALERTS__MIN_FREE"]
    world.variables["RECLAIMD_ALERTS__GROWTH_PER_HOUR"] = "999999TB"
    world.configure('[alerts]\nmin_free = "0B"')
    service.start().wait_for("scanned")
    world.configure('[alerts]\nmin_free = "999999TB"')

    (world.base / "link").symlink_to(world.base / "missing/history.db")
    (world.base / "link").rename(world.state / "history.db")
    service.reload()

    wait_for(lambda: desktop.calls)
    service.stop()
    (call,) = desktop.calls
    assert "of disk space is left" in call[-2]


def test_a_low_space_alert_comes_with_a_plan_that_loses_no_conversation(world, claude):
    session, old_log, young_log = claude.session(), claude.debug_log(), claude.debug_log()
    cache = world.write(claude.root / "plugins/cache/temp_git_1700000000000_abc123/README.md")
    for path in (young_log, cache, cache.parent):
        world.set_age(path, days=3)
    world.variables["RECLAIMD_ALERTS__MIN_FREE"] = "999999TB"

    message = diagnose(world, claude, low=True)
    for _scan in range(5):  # The service's newer plans must not replace it.
        claude.session()
        scan_on_schedule(world.context)

    (command,) = re.findall(r"loses no conversation is ready: `reclaimd (approve \S+)`", message.remote_body)
    assert old_log.exists()
    assert world.run(*command.split(), "--yes").code == 0
    assert [path.exists() for path in (session.transcript, young_log, old_log, cache)] == [True, True, False, False]
