"""What the service does. Each duty fails alone: the failure is logged, kept for `status`, and tried again."""

import os
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple

from reclaimd.errors import cause_of
from reclaimd.host.disks import read_disks
from reclaimd.planning.context import Context
from reclaimd.reports.notifications import Message, notify, retry_failed
from reclaimd.service import jobs, schedule
from reclaimd.service.alerts import Sentry
from reclaimd.service.children import InProcess, JobCancelled, JobFailed
from reclaimd.service.logs import make_log
from reclaimd.service.memory import Memory

_OUTBOX_MESSAGES = 20


class Duties:
    def __init__(self, context: Context, runner: InProcess) -> None:
        self.context, self._runner = context, runner
        self.log, self.memory = make_log(context), Memory(context.state)
        self.mail = threading.Event()  # Set when there is something to deliver.
        self.all_well = True
        self._sentry = Sentry(self.memory, lambda *trouble: runner.run(jobs.look, self.context, *trouble))

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        try:
            yield
        except JobCancelled:
            self.log.info("cancelled", job=name)
        except Exception as error:
            self.all_well = False
            failure = {"at": self.context.env.now(), "cause": cause_of(error)}
            known = self.memory.record.failures.get(name, {}).get("cause") == failure["cause"]
            trace = error.trace if isinstance(error, JobFailed) else traceback.format_exc()
            self.log.error(
                "failed", job=name, cause=failure["cause"], **({} if known or not trace else {"trace": trace})
            )
            self.memory.revise("failures", lambda failures: failures | {name: failure})
        else:
            self.memory.revise(
                "failures", lambda failures: {job: each for job, each in failures.items() if job != name}
            )

    def work_inbox(self) -> bool:
        """Returns False if it was told to stop."""
        stopped = False
        with self.attempt("inbox"):
            answers, stopped = self._runner.run(jobs.inbox, self.context, os.getpid())
            for answer in answers:
                (self.log.info if answer.complete else self.log.warning)(answer.event, **answer.facts)
                self.all_well &= answer.complete
                self._post(answer.message)
        return not stopped

    def note_change(self) -> None:
        if self.memory.record.changed is None:
            self.memory.update(changed=self.context.env.now())
            self.log.info("store changed")

    def scan_if_due(self) -> None:
        now = self.context.env.now()
        if schedule.next_scan(self.memory.record, self.context.settings.schedule, now) <= now:
            with self.attempt("scan"):
                facts = self._runner.run(jobs.scan, self.context)
                self.memory.update(scanned=now, changed=None)
                self.log.info("scanned", **facts)

    def digest_if_due(self) -> None:
        times, now = self.context.settings.schedule, self.context.env.now()
        # A digest is saved before it is sent. So one that was cut short is made again only if it was not saved.
        if begun := self.memory.record.digest_begun:
            week = begun[0] if self._newest_digest() != begun[1] else self.memory.record.digest_week
            self.memory.update(digest_week=week, digest_begun=None)
        self.memory.update(digest_week=schedule.settled_week(self.memory.record, times, now))
        if schedule.next_digest(self.memory.record, times, now) <= now:
            with self.attempt("digest"):
                week = schedule.digest_week(times, now)
                self.memory.update(digest_begun=[week, self._newest_digest()])
                self._runner.run(jobs.digest, self.context)
                self.memory.update(digest_week=week, digest_begun=None)
                self.log.info("digest made", directory=self.context.state.digests)

    def _newest_digest(self) -> int:
        with suppress(OSError), os.scandir(self.context.state.digests) as entries:
            return max((each.stat().st_mtime_ns for each in entries if not each.name.startswith(".")), default=0)
        return 0

    def check_disks(self, roots: list[str]) -> None:
        with self.attempt("disk check"):
            for message in self._sentry.check(read_disks(roots), self.context.settings.alerts, time.monotonic()):
                self.log.warning("alert", text=message.body.replace("\n", " "))
                self._post(message)
                self.memory.update(last_alert={"at": self.context.env.now(), "text": message.body})

    def _post(self, message: Message) -> None:
        """A target that hangs must not hold up the next plan, so messages wait their turn."""
        self.memory.revise("outbox", lambda outbox: [*outbox, list(astuple(message))][-_OUTBOX_MESSAGES:])
        self.mail.set()

    def deliver(self) -> None:
        with self.attempt("delivery"):
            while self.memory.record.outbox:
                message = Message(*self.memory.record.outbox[0])
                self.memory.revise("outbox", lambda outbox: outbox[1:])
                for problem in notify(self.context, message):
                    self.log.warning("not delivered", problem=problem)
            retry_failed(self.context)
