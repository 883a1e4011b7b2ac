"""The running service: which jobs run at each tick, and which watchers wake them."""

import os
import threading
import time
from functools import partial

from reclaimd import __version__
from reclaimd.errors import ReclaimdError
from reclaimd.scan.context import load_context
from reclaimd.scan.stores import locate_stores, owned_roots
from reclaimd.service import tasks
from reclaimd.service.children import Children
from reclaimd.service.jobs import Jobs
from reclaimd.service.logs import rotate_log
from reclaimd.service.record import fingerprint
from reclaimd.service.ticker import Ticker
from reclaimd.service.watchers import Watchers
from reclaimd.state.context import Context
from reclaimd.state.history.plans import PlanState, plans_in
from reclaimd.state.inbox import waiting

TICK_SECONDS = 30.0
_INBOX_POLL_SECONDS = 1.0
_LAST_DELIVERY_SECONDS = 5.0


class Service:
    def __init__(self, context: Context) -> None:
        self._children = Children()
        self._jobs = jobs = Jobs(context, self._children)
        self.log = jobs.log
        self._changed, self._not_applying = threading.Event(), threading.Event()
        self._roots: list[str] = []
        self._inbox_seen: dict[str, str] = {}
        self._inbox_retry_seconds = _INBOX_POLL_SECONDS
        self._ticker = Ticker(
            {
                "inbox": self._check_inbox,
                "stores": self._check_stores,
                "schedule": self._scan_and_digest,
                "delivery": jobs.deliver,
            },
            self.tick_seconds,
        )
        jobs.on_queued, jobs.in_background = partial(self._ticker.wake, "delivery"), self._ticker.run_once
        self._inbox_watch = Watchers(partial(self._ticker.wake, "inbox"))
        # FSEvents reports every write below a directory, however shallow the watch.
        self._store_watches = Watchers(self._changed.set, poll=context.env.is_macos)

    @property
    def context(self) -> Context:
        return self._jobs.context

    @property
    def tick_seconds(self) -> float:
        times = self.context.settings.schedule
        return min(TICK_SECONDS, times.scan_every / 2, times.rescan_after / 2)

    @property
    def is_applying(self) -> bool:
        return self._children.is_running(tasks.apply_inbox)

    def start(self) -> None:
        env = self.context.env
        self._jobs.records.update(pid=os.getpid(), started=env.now(), version=__version__, blind=env.processes().blind)
        self._jobs.records.update(failures={})  # A restart retries failed jobs at once.
        self._refresh_watches()
        self.log.info("ready", inbox=self.context.state.inbox)
        self._ticker.start()

    def keep_going(self) -> bool:
        """Keep the ticks coming. Returns False if a job crashed, so that the service is started afresh."""
        self._ticker.follow_clock()
        return not self._ticker.crashed

    def reload(self) -> None:
        """Read the settings again. If they have a mistake, keep the old ones."""
        old, log = self.context, self._jobs.log
        try:
            self._jobs.context = old.reloaded()
            moved = load_context(old.env, old.config).state != old.state
        except ReclaimdError as error:
            log.error("the old settings stay", cause=error.line)
            return
        if moved:
            log.warning("state_dir changes only at a restart")
        self._jobs.metrics_are_stale = True
        log.info("reloaded")
        self._ticker.restart_ticks(self.tick_seconds)

    def stop(self) -> bool:
        """Stop any plan between two items, and send its message. Returns False if some job is still running."""
        self._ticker.retire("inbox", "stores", "schedule")
        self._children.close()
        self.log.info("stopping")
        self._ticker.wait_for("inbox")
        self._not_applying.set()
        finished = self._ticker.stop(_LAST_DELIVERY_SECONDS)
        if self._changed.is_set():
            self._jobs.note_store_change()
        self._inbox_watch.stop()
        self._store_watches.stop()
        self.log.info("stopped")
        return finished

    def _check_inbox(self) -> float | None:
        """Apply what is in the inbox. Returns the seconds after which to check again, if no event will say so."""
        if not os.path.isdir(self.context.state.inbox):
            time.sleep(_INBOX_POLL_SECONDS)  # Making it again at once would fail an `rm -r` of the state directory.
        entries: dict[str, str] = {}
        unfinished = "inbox" in self._jobs.records.current.failures
        with self._jobs.attempt("inbox watch"):
            self.context.state.prepare()
            self._inbox_watch.refresh([self.context.state.inbox])
            entries = waiting(self.context)
            with self.context.state.history() as history:
                unfinished |= bool(plans_in(history, PlanState.APPLYING))
        fresh = entries != self._inbox_seen
        if entries or unfinished:
            self._apply(ahead_of_scan=fresh)
        self._not_applying.set()
        if entries or unfinished:
            self._jobs.refresh_metrics()
        self._inbox_seen = entries
        # What stays is still being written, or another process is applying.
        slower = min(2 * self._inbox_retry_seconds, TICK_SECONDS)
        self._inbox_retry_seconds = slower if entries and not fresh else _INBOX_POLL_SECONDS
        return self._inbox_retry_seconds if entries or not self._inbox_watch.watched else None

    def _apply(self, *, ahead_of_scan: bool) -> None:
        self._not_applying.clear()
        if ahead_of_scan:
            # A running scan would record the old sizes as new ones. It is still due at the next tick.
            self._children.cancel(tasks.scan_on_schedule)
        with self._store_watches.muted():
            self._jobs.work_inbox()
            self._refresh_watches()

    def _check_stores(self) -> None:
        self._jobs.records.save()
        self._refresh_watches()
        self._jobs.check_disks(self._roots)
        with self._jobs.attempt("log rotation"):
            rotate_log(self.context)

    def _refresh_watches(self) -> None:
        context, watches = self.context, self._store_watches
        with self._jobs.attempt("store watch"):
            stores = locate_stores(context)
            self._roots = owned_roots(stores)
            watches.refresh(path for store in stores for path in store.watched)
            self._jobs.records.update(
                settings=fingerprint(context.settings),
                roots=self._roots,
                watched=watches.watched,
                polled=watches.polled,
                watch_error=watches.error or self._inbox_watch.error,
            )

    def _scan_and_digest(self) -> None:
        self._not_applying.wait()
        if self._changed.is_set():
            self._changed.clear()
            self._jobs.note_store_change()
        self._jobs.scan_if_due()
        self._not_applying.wait()
        self._jobs.digest_if_due()
        self._jobs.refresh_metrics()
