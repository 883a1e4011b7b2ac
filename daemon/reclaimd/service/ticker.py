"""Runs the service's jobs with APScheduler: each at every tick, and at once when it is woken.

A tick only asks a job to compare the wall clock with its record, so a tick that is late or missed loses nothing.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED, JobExecutionEvent
from apscheduler.schedulers.background import BackgroundScheduler

# A job may return the seconds after which to run it again, if that is before the next tick.
Job = Callable[[], float | None]
_ONE_OFF = "one-off"


class Ticker:
    """Jobs run side by side, so a slow one delays no other. No job runs twice at the same time."""

    def __init__(self, jobs: Mapping[str, Job], seconds: float) -> None:
        # APScheduler warns of each tick that it skips because the job is still running, which is normal here.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        # With its defaults it would drop the late tick after a sleep, or run it many times.
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        self._scheduler.add_listener(self._after_run, EVENT_JOB_EXECUTED | EVENT_JOB_ERROR)
        self._names, self._seconds = tuple(jobs), seconds
        self._woken: set[str] = set()  # Since their last run began.
        self._running: Counter[str] = Counter()
        self._job_ended = threading.Condition()
        self._retired: set[str] = set()
        self.crashed = False  # A job raised an exception, which APScheduler has logged.
        for name, job in jobs.items():
            self._scheduler.add_job(self._run, "interval", (name, job), id=name, name=name, seconds=seconds)

    def start(self) -> None:
        self._scheduler.start()
        self.restart_ticks(self._seconds)

    def restart_ticks(self, seconds: float) -> None:
        """Run every job now, and from then on at this interval."""
        self._seconds = seconds
        for name in self._names:
            self._scheduler.reschedule_job(name, trigger="interval", seconds=seconds)
            self.wake(name)

    def follow_clock(self) -> None:
        """Restart the ticks if the clock was set back, since APScheduler would wait for the old time of day."""
        next_run = max(self._scheduler.get_job(name).next_run_time for name in self._names)
        if next_run > _in_seconds(self._seconds):
            self.restart_ticks(self._seconds)

    def wake(self, name: str) -> None:
        """Run a job now or, if it is running, as soon as it ends."""
        self._woken.add(name)
        self._scheduler.modify_job(name, next_run_time=_in_seconds(0))

    def run_once(self, job: Job) -> None:
        """Run something now, beside the regular jobs."""
        self._scheduler.add_job(self._run, args=(_ONE_OFF, job))

    def retire(self, *names: str) -> None:
        """Never start these jobs again."""
        with self._job_ended:
            self._retired.update(names)

    def wait_for(self, name: str) -> None:
        """Wait until a retired job has ended."""
        with self._job_ended:
            self._job_ended.wait_for(lambda: not self._running[name])

    def stop(self, patience_seconds: float) -> bool:
        """Let the jobs that are running or woken finish, and start no more. Returns whether they did so in time."""
        with self._job_ended:
            finished = self._job_ended.wait_for(
                lambda: not self._running.total() and self._woken <= self._retired, patience_seconds
            )
            self._retired.update((*self._names, _ONE_OFF))
        # Not shutdown(): that removes the jobs, and a watcher or a job that is still running may yet wake one.
        self._scheduler.pause()
        return finished

    def _run(self, name: str, job: Job) -> float | None:
        with self._job_ended:
            if name in self._retired:
                return None
            self._woken.discard(name)
            self._running[name] += 1
        try:
            return job()
        finally:
            with self._job_ended:
                self._running[name] -= 1
                self._job_ended.notify_all()

    def _after_run(self, event: JobExecutionEvent) -> None:
        """Arrange a job's next run, if that is before the next tick.

        After a quick job this is called before APScheduler sets the job's next time, so a separate job does the waking.
        """
        name = event.job_id
        self.crashed |= event.exception is not None
        if event.retval is not None:
            options = {"id": f"wake {name}", "replace_existing": True, "run_date": _in_seconds(event.retval)}
            self._scheduler.add_job(self.wake, "date", (name,), **options)
        # APScheduler skips a run that falls due while the job is running.
        if name in self._woken and name not in self._retired:
            self._scheduler.add_job(self.wake, args=(name,))


def _in_seconds(seconds: float) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)
