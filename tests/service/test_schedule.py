"""What is due, through `run --once`. Each call is a restart."""

import time
from datetime import datetime

import pytest

from reclaimd.service.tasks.digest import send_digest
from reclaimd.units import DAY, HOUR, MINUTE, WEEK
from support.listeners import Webhook


@pytest.fixture(autouse=True)
def _berlin_on_a_wednesday(world):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        world.now = local("2085-01-03 12:00")
        yield
    time.tzset()


def local(text):
    return datetime.fromisoformat(text).timestamp()


def once(world, after=0):
    world.now += after
    log = world.run("run", "--once").err
    return {job for job, event in (("scan", "event=scanned"), ("digest", "digest made")) if event in log}


def test_once_applies_the_inbox_and_scans(world, claude):
    session = claude.session()
    world.write(world.inbox / "plan.toml", world.ballot(world.scan()))

    run = world.run("run", "--once")

    assert run.code == 0
    assert "event=scanned" in run.err
    assert not session.transcript.exists()


def test_once_fails_when_a_plan_is_refused(world):
    world.write(world.inbox / "plan.toml", "nonsense")

    run = world.run("run", "--once")

    assert run.code == 1
    assert "plan refused" in run.err
    assert "event=scanned" in run.err


def test_a_scan_waits_for_its_interval(world):
    assert [once(world), once(world, 6 * HOUR - 1), once(world, 1), once(world)] == [{"scan"}, set(), {"scan"}, set()]


def test_what_was_missed_in_a_long_sleep_runs_once(world, claude):
    claude.session()
    once(world)
    with Webhook() as hook:
        world.configure(f'[notify]\nurls = ["{hook.url}"]')
        assert [once(world, 5 * WEEK), once(world, MINUTE)] == [{"scan", "digest"}, set()]
    assert len(hook.received) == 1


def test_the_digest_comes_at_its_local_time(world):
    once(world)
    world.now = local("2085-01-08 08:59")
    assert [once(world), once(world, MINUTE), once(world, 6 * DAY)] == [{"scan"}, {"digest"}, {"scan"}]


def test_a_clock_set_back_repeats_no_digest_and_stalls_no_scan(world):
    once(world)
    assert "digest" in once(world, WEEK)
    assert [once(world, -2 * WEEK), once(world, MINUTE), once(world, 2 * WEEK)] == [{"scan"}, set(), {"scan"}]
    assert "digest" in once(world, WEEK)


def test_a_clock_that_was_years_ahead_does_not_silence_the_digest(world):
    once(world)
    once(world, 3000 * DAY)
    assert [once(world, -3000 * DAY), once(world, WEEK)] == [{"scan"}, {"scan", "digest"}]


@pytest.mark.parametrize("night", ["2085-03-25 01:00", "2085-10-28 01:00"])
def test_a_change_of_summer_time_gives_one_digest(world, night):
    world.configure('[schedule]\ndigest = "sun 02:30"')
    world.now = local(night)
    assert time.localtime(world.now).tm_isdst != time.localtime(world.now + 4 * HOUR).tm_isdst
    assert sum("digest" in once(world, 20 * MINUTE) for _ in range(12)) == 1


def test_moving_the_digest_later_in_the_week_does_not_repeat_it(world):
    once(world)
    assert "digest" in once(world, WEEK)
    world.configure('[schedule]\ndigest = "fri 09:00"')
    assert ["digest" in once(world, 3 * DAY), "digest" in once(world, WEEK)] == [False, True]


@pytest.mark.parametrize(("failing", "other"), [("scan", "digest"), ("digest", "scan")])
def test_a_failing_job_stops_no_other_and_is_tried_again(world, failing, other):
    once(world)
    with pytest.MonkeyPatch.context() as patch:
        function = {"scan": "scan_on_schedule", "digest": "send_digest"}[failing]
        patch.setattr(f"reclaimd.service.tasks.{failing}.{function}", lambda _context: 1 / 0)
        assert once(world, WEEK) == {other}

    assert [once(world, MINUTE), once(world, 14 * MINUTE), once(world, MINUTE)] == [set(), {failing}, set()]


@pytest.mark.parametrize("saved", [False, True])
def test_a_digest_cut_short_is_made_again_only_if_it_was_not_saved(world, saved):
    def die(context, digest=send_digest):
        if saved:
            digest(context)
        raise SystemExit(137)

    once(world)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reclaimd.service.tasks.digest.send_digest", die)
        once(world, WEEK)

    assert once(world, MINUTE) == (set() if saved else {"digest"})
