"""The ticks here are an hour apart, so each run that a test sees has another cause."""

import queue
import threading
from datetime import UTC, datetime, timedelta

import pytest

from reclaimd.service.ticker import Ticker
from reclaimd.units import HOUR
from support.world import wait_for


@pytest.fixture
def start():
    started = []

    def start(**jobs):
        started.append(ticker := Ticker(jobs, HOUR))
        ticker.start()
        return ticker

    yield start
    for ticker in started:
        ticker.stop(0)


def test_a_slow_job_holds_up_no_other_and_loses_no_wake(start, caplog):
    slow, quick, release = queue.Queue(), queue.Queue(), threading.Event()

    def slow_job():
        slow.put("ran")
        release.wait(60)

    ticker = start(slow=slow_job, quick=lambda: quick.put("ran"))
    slow.get(timeout=60), quick.get(timeout=60)

    ticker.wake("slow")
    ticker.wake("quick")
    assert quick.get(timeout=60) == "ran"
    assert slow.empty(), "it never runs twice at once"
    release.set()

    assert slow.get(timeout=60) == "ran"
    assert caplog.text == ""


def test_a_job_can_ask_to_run_again_before_the_next_tick(start):
    pauses = [None, 0.01, 0.01]

    start(job=pauses.pop)

    wait_for(lambda: not pauses)


def test_ticks_resume_when_the_clock_is_set_back(start):
    runs = queue.Queue()
    ticker = start(job=lambda: runs.put("ran"))
    runs.get(timeout=60)
    ticker._scheduler.modify_job("job", next_run_time=datetime.now(UTC) + timedelta(days=1))

    ticker.follow_clock()

    assert runs.get(timeout=60) == "ran"


def test_a_job_that_raises_is_noticed(start):
    ticker = start(job=lambda: 1 / 0)

    wait_for(lambda: ticker.crashed)
