"""The service's life: one instance, its signals, and what it tells systemd. It never approves."""

import queue
import signal
import time

from sdnotify import SystemdNotifier

from reclaimd.errors import ReclaimdError
from reclaimd.planning.context import Context
from reclaimd.service.children import InProcess
from reclaimd.service.duties import Duties
from reclaimd.service.stores import locate_stores, owned_roots

_LONGEST_WAIT_SECONDS = 30.0


def serve(context: Context, *, once: bool) -> bool:
    """Returns whether it ended well."""
    # Commands test this lock for an instant, which must not look like another service.
    with context.state.lock("service", patience_seconds=0.5) as ours:
        if not ours:
            raise ReclaimdError(
                "the service is already running, so this one did not start.", remedy="See `reclaimd status`."
            )
        return _run_once(context) if once else _run_until_stopped(context)


def _run_once(context: Context) -> bool:
    duties = Duties(context, InProcess())
    duties.memory.update(pid=None, version=None)  # While this holds the lock, `status` must not describe another.
    if duties.work_inbox():
        duties.scan_if_due()
        duties.digest_if_due()
        duties.check_disks(owned_roots(locate_stores(context)))
        duties.deliver()
    return duties.all_well


def _run_until_stopped(context: Context) -> bool:
    from reclaimd.service.running import Service

    signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # Unlike an Event, it is safe in a signal handler.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda got, _frame: signals.put(got))
    # sdnotify silently drops a message that is not Latin-1, so each is a bare ASCII word.
    systemd, service = SystemdNotifier(), Service(context)
    patience = context.env.variables.get("WATCHDOG_USEC", "")
    wait = min(int(patience) / 3e6, _LONGEST_WAIT_SECONDS) if patience.isdigit() else _LONGEST_WAIT_SECONDS
    service.start()
    systemd.notify("READY=1")
    while healthy := service.keep_going():
        systemd.notify("WATCHDOG=1")
        try:
            if signals.get(timeout=wait) != signal.SIGHUP:
                break
        except queue.Empty:
            continue
        systemd.notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        service.reload()
        systemd.notify("READY=1")
    systemd.notify("STOPPING=1")
    service.stop()
    return healthy
