"""The service's jobs. Each fails alone: the failure is logged and kept for `status`, and the job is tried again."""

import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from reclaimd.errors import cause_of
from reclaimd.host.disks import read_disks
from reclaimd.reports.messages import Message
from reclaimd.service import schedule, tasks
from reclaimd.service.alerts import DiskMonitor
from reclaimd.service.children import InProcess, TaskCancelled, TaskFailed
from reclaimd.service.logs import make_log
from reclaimd.service.notify.queue import UnsavedAttempts, deliver_queued, notify, queue_message
from reclaimd.service.record import RecordStore, rescue_fingerprint
from reclaimd.state.context import Context


class Jobs:
    def __init__(self, context: Context, runner: InProcess) -> None:
        self.context, self._runner = context, runner
        self.log, self.records = make_log(context), RecordStore(context.state)
        # The running service replaces these two. `run --once` does one thing after another.
        self.on_queued: Callable[[], None] = lambda: None
        self.in_background: Callable[[Callable[[], None]], None] = lambda work: work()
        self._unsaved_attempts: UnsavedAttempts = {}
        self.all_well = True
        self.metrics_are_stale, self._metrics_lock = True, threading.Lock()
        self._disk_monitor = DiskMonitor(
            self.records, lambda *trouble: runner.run(tasks.diagnose_disk, self.context, *trouble)
        )

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Log and record a failure of the block under this name, or clear the last one if it succeeds."""
        try:
            yield
        except TaskCancelled:
            self.log.info("cancelled", job=name)
        except Exception as error:
            self.all_well = False
            failure = {"at": self.context.env.now(), "cause": cause_of(error)}
            known = self.records.current.failures.get(name, {}).get("cause") == failure["cause"]
            trace = error.trace if isinstance(error, TaskFailed) else traceback.format_exc()
            details = {"trace": trace} if trace and not known else {}
            self.log.error("failed", job=name, cause=failure["cause"], **details)
            self.records.set_failure(name, failure)
        else:
            self.records.set_failure(name, None)

    def work_inbox(self) -> bool:
        """Apply what is in the inbox and report each result. Returns False if it was told to stop."""
        stopped = False
        with self.attempt("inbox"):
            results, stopped = self._runner.run(tasks.apply_inbox, self.context, os.getpid())
            for result in results:
                (self.log.info if result.complete else self.log.warning)(result.event, **result.facts)
                self.all_well &= result.complete
                self._post(result.message)
                self.metrics_are_stale = True
        return not stopped

    def note_store_change(self) -> None:
        if self.records.current.changed is None:
            self.records.update(changed=self.context.env.now())
            self.log.info("store changed")

    def scan_if_due(self) -> None:
        # After a reload or a restart that changes what is rescued, a sweep may come before the next regular scan.
        if (settings := rescue_fingerprint(self.context.settings)) != self.records.current.rescue_settings:
            self.records.update(rescue_settings=settings, scanned=None)
        now = self.context.env.now()
        if schedule.next_scan(self.records.current, self.context.settings.schedule, now) <= now:
            with self.attempt("scan"):
                facts = self._runner.run(tasks.scan_on_schedule, self.context)
                self.records.update(scanned=now, changed=None)
                self.log.info("scanned", **facts)
            self.metrics_are_stale = True

    def digest_if_due(self) -> None:
        times, now = self.context.settings.schedule, self.context.env.now()
        # A digest is saved before it is sent. So one that was cut short is made again only if it was not saved.
        if begun := self.records.current.digest_begun:
            week = begun[0] if self._newest_digest_mtime() != begun[1] else self.records.current.digest_week
            self.records.update(digest_week=week, digest_begun=None)
        self.records.update(digest_week=schedule.settled_week(self.records.current, times, now))
        if schedule.next_digest(self.records.current, times, now) <= now:
            with self.attempt("digest"):
                week = schedule.digest_week(times, now)
                self.records.update(digest_begun=[week, self._newest_digest_mtime()])
                self._runner.run(tasks.send_digest, self.context)
                self.records.update(digest_week=week, digest_begun=None)
                self.log.info("digest made", directory=self.context.state.digests)
            self.metrics_are_stale = True

    def refresh_metrics(self) -> None:
        """Write `metrics.textfile` if there has been a start, a reload, a scan or an apply since the last time."""
        with self._metrics_lock:
            if not self.metrics_are_stale:
                return
            self.metrics_are_stale = False
            with self.attempt("metrics update"):
                if self.context.settings.metrics.textfile:
                    self._runner.run(tasks.write_metrics, self.context)
                    # The file just counted its own last failure as a problem, so write it once more.
                    self.metrics_are_stale |= "metrics update" in self.records.current.failures

    def _newest_digest_mtime(self) -> int:
        with suppress(OSError), os.scandir(self.context.state.digests) as entries:
            return max((each.stat().st_mtime_ns for each in entries if not each.name.startswith(".")), default=0)
        return 0

    def check_disks(self, roots: list[str]) -> None:
        with self.attempt("disk check"):
            for message in self._disk_monitor.check(read_disks(roots), self.context.settings.alerts, time.monotonic()):
                self.log.warning("alert", text=message.body.replace("\n", " "))
                self._post(message)
                self.records.update(last_alert={"at": self.context.env.now(), "text": message.body})

    def _post(self, message: Message) -> None:
        """Queue a message, so that a hanging target delays no plan. If it cannot be stored, send it directly."""
        if queue_message(self.context, message):
            self.on_queued()
        else:
            self.in_background(lambda: self._send_unqueued(message))

    def _send_unqueued(self, message: Message) -> None:
        with self.attempt("delivery"):
            self._log_undelivered(notify(self.context, message))

    def deliver(self) -> None:
        with self.attempt("delivery"):
            self._log_undelivered(deliver_queued(self.context, self._unsaved_attempts))

    def _log_undelivered(self, problems: list[str]) -> None:
        for problem in problems:
            self.log.warning("not delivered", problem=problem)
