"""The service's main loop: it answers signals, checks the service's health, and reports to systemd."""

import os
import queue
import signal
import sys
import time
from contextlib import suppress

from sdnotify import SystemdNotifier

from reclaimd.errors import ReclaimdError
from reclaimd.reports.messages import stopped_message
from reclaimd.scan.stores import locate_stores, owned_roots
from reclaimd.service.children import InProcess
from reclaimd.service.health import CannotContinue, InstalledCode, ServiceLock, own_command, service_status
from reclaimd.service.jobs import Jobs
from reclaimd.service.notify.queue import notify
from reclaimd.service.running import Service
from reclaimd.state.context import Context


def serve(context: Context, *, once: bool) -> int:
    """Run the service. Returns the exit status."""
    with ServiceLock(context.state) as lock:
        if not lock.acquire():
            raise ReclaimdError(
                "the service is already running, so this one did not start.", remedy="See `reclaimd status`."
            )
        return _run_once(context) if once else _run_until_stopped(context, lock)


def _run_once(context: Context) -> int:
    jobs = Jobs(context, InProcess())
    jobs.records.update(pid=None, version=None)  # While this holds the lock, `status` must not describe another.
    if jobs.work_inbox():
        jobs.scan_if_due()
        jobs.digest_if_due()
        jobs.check_disks(owned_roots(locate_stores(context)))
        jobs.deliver()
        jobs.refresh_metrics()
    return 0 if jobs.all_well else 1


def _run_until_stopped(context: Context, lock: ServiceLock) -> int:

    signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # Unlike an Event, it is safe in a signal handler.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda got, _frame: signals.put(got))
    # sdnotify silently drops a message that is not Latin-1, so each is a bare ASCII word.
    systemd, code, service = SystemdNotifier(), InstalledCode(), Service(context)
    service.start()
    systemd.notify("READY=1")
    upgraded, status = False, 0
    try:
        while service.keep_going():
            if not _wait_one_tick(service, signals, systemd):
                break
            if lock.renew():
                service.log.warning("lock taken again", cause="its file was deleted or replaced")
            # Stopping would cut a plan short, and one may begin while the new code is being tried.
            if upgraded := not service.is_applying and code.has_new_version() and not service.is_applying:
                service.log.info("restarting", cause="reclaimd or its Python was upgraded")
                break
        else:
            status = 1
    except ReclaimdError as error:
        status = service_status(context.env, error.exit_code)
        service.log.error("cannot continue", cause=str(error))
        if isinstance(error, CannotContinue):
            systemd.notify("WATCHDOG=1")
            with suppress(ReclaimdError):
                notify(service.context, stopped_message(str(error)))
    systemd.notify(_reloading() if upgraded else "STOPPING=1")
    finished = service.stop()
    if upgraded and all(signals.get() == signal.SIGHUP for _ in range(signals.qsize())):
        os.execv(sys.executable, own_command())
    if not finished:
        os._exit(status)  # Python would wait for the job's thread, which may hang on a mount or a server.
    return status


def _wait_one_tick(service: Service, signals: queue.SimpleQueue[int], systemd: SystemdNotifier) -> bool:
    """Ping systemd's watchdog, then wait for a tick or a signal. Returns False if the signal asks to stop."""
    systemd.notify("WATCHDOG=1")
    patience = service.context.env.variables.get("WATCHDOG_USEC", "")
    seconds = min(int(patience) / 3e6, service.tick_seconds) if patience.isdigit() else service.tick_seconds
    with suppress(queue.Empty):
        if signals.get(timeout=seconds) != signal.SIGHUP:
            return False
        systemd.notify(_reloading())
        service.reload()
        systemd.notify("READY=1")
    return True


def _reloading() -> str:
    return f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}"
