"""The service: it scans on a schedule and works the inbox. It never approves."""

import signal
import threading
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler
from sdnotify import SystemdNotifier
from structlog.typing import FilteringBoundLogger
from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from reclaimd.errors import ReclaimdError
from reclaimd.history.plans import Origin
from reclaimd.history.store import read_mark, write_mark
from reclaimd.planning.context import Context
from reclaimd.planning.recording import record
from reclaimd.planning.scan import Request, scan
from reclaimd.reclaim.inbox import Refusal, waiting, work_inbox
from reclaimd.reports.receipt import receipt_headline
from reclaimd.service.logs import make_log

_TICK_SECONDS = 60


def serve(context: Context, *, once: bool) -> bool:
    """Returns whether everything that `once` found to do went well."""
    log, stop = make_log(), threading.Event()
    # Commands test this lock for an instant, which must not look like another service.
    with context.state.lock("service", patience_seconds=0.5) as ours:
        if not ours:
            raise ReclaimdError(
                "the service is already running, so this one did not start.", remedy="See `reclaimd status`."
            )
        if once:
            return _inbox(context, log, stop) & _scan_if_due(context, log)
        _loop(context, log, stop)
    return True


def _loop(context: Context, log: FilteringBoundLogger, stop: threading.Event) -> None:
    wake = threading.Event()

    class Wake(FileSystemEventHandler):
        def on_any_event(self, event: FileSystemEvent) -> None:
            if event.event_type not in ("opened", "closed_no_write"):
                wake.set()

    def end(_signal: int, _frame: object) -> None:
        stop.set()
        wake.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, end)
    observer = Observer()
    observer.schedule(Wake(), context.state.inbox)
    observer.start()
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
    every = min(_TICK_SECONDS, context.settings.schedule.scan_every)
    scheduler.add_job(_scan_if_due, "interval", (context, log), seconds=every, next_run_time=datetime.now(UTC))
    scheduler.start()
    SystemdNotifier().notify("READY=1")
    log.info("ready", inbox=context.state.inbox)
    while not stop.is_set():
        wake.clear()
        _inbox(context, log, stop)
        wake.wait(1 if waiting(context) else _TICK_SECONDS)
    observer.stop()
    scheduler.shutdown()
    log.info("stopped")


def _inbox(context: Context, log: FilteringBoundLogger, stop: threading.Event) -> bool:
    well = True
    try:
        for answer in work_inbox(context, stop.is_set):
            if isinstance(answer, Refusal):
                log.warning("plan refused", file=answer.name, reason=answer.reason)
            else:
                log.info("plan applied", plan=answer["plan"]["id"], result=receipt_headline(answer))
            well &= not isinstance(answer, Refusal) and answer["result"] == "complete"
    except Exception:
        log.exception("the inbox failed")
        return False
    return well


def _scan_if_due(context: Context, log: FilteringBoundLogger) -> bool:
    try:
        with context.state.history() as history:
            last = read_mark(history, "scanned")
        if last is None or not 0 <= context.env.now() - last < context.settings.schedule.scan_every:
            done = scan(context, Request(origin=Origin.SERVICE))
            plan = record(context, done)
            with context.state.history() as history:
                write_mark(history, "scanned", done.at)
            log.info("scanned", items=len(done.shown), plan=plan and plan.id)
    except Exception:
        log.exception("the scan failed")
        return False
    return True
