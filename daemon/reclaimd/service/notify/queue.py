"""Tells the user, on the desktop and at their Apprise URLs, and tries again where that failed."""

import hashlib
import re
import sqlite3
import time
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

from reclaimd.errors import HistoryLost
from reclaimd.reports.messages import Message
from reclaimd.service.notify.channels import send_to_url, show_on_desktop
from reclaimd.state.context import Context
from reclaimd.state.history import deliveries
from reclaimd.state.history.deliveries import Delivery
from reclaimd.state.history.store import History, transaction
from reclaimd.text import plain
from reclaimd.units import HOUR, MINUTE, WEEK

_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 5 * MINUTE, 6 * HOUR
_GIVE_UP_SECONDS = WEEK
_BODY_CHARACTERS = 4000

# First attempts that the history could not record: the problem, or None, by the delivery's id and time.
UnsavedAttempts = dict[tuple[int, float], str | None]


class _Target(NamedTuple):
    name: str
    remedy: str
    url: str | None = None


def notify(context: Context, message: Message) -> list[str]:
    """Send a message to every target now. Returns a line for each that failed, and queues it for those."""
    problems = {key: _deliver(context, target, message) for key, target in _targets(context).items()}
    now = context.env.now()
    # Sending comes first, and this may fail: the message could be that the disk is full.
    with suppress(OSError, sqlite3.Error), context.state.history() as history, transaction(history):
        for key, problem in problems.items():
            _save_attempt(history, deliveries.add_delivery(history, key, asdict(message), now), now, problem)
    return list(filter(None, problems.values()))


def queue_message(context: Context, message: Message) -> bool:
    """Queue a message for every target, for `deliver_queued` to send. Returns False if it could not be stored."""
    try:
        with context.state.history() as history, transaction(history):
            for key in _targets(context):
                deliveries.add_delivery(history, key, asdict(message), context.env.now())
    except (OSError, sqlite3.Error, HistoryLost):
        return False
    return True


def deliver_queued(context: Context, unsaved: UnsavedAttempts) -> list[str]:
    """Send the new messages, then the failed ones that are due again. Returns a line for each new one that failed.

    The caller keeps `unsaved` between calls, so that a message is sent once even if the disk has filled meanwhile.
    """
    targets, now, problems = _targets(context), context.env.now(), []
    with context.state.history() as history:
        for delivery in deliveries.waiting_deliveries(history):
            if not delivery.target and queue_message(context, Message(**delivery.message)):
                deliveries.drop_delivery(history, delivery)
        for delivery in deliveries.waiting_deliveries(history):
            if delivery.tried or not _is_wanted(delivery, targets, now):
                continue
            if (key := (delivery.id, delivery.created)) not in unsaved:
                unsaved[key] = _deliver(context, targets[delivery.target], _dated_if_late(delivery, now))
                problems.append(unsaved[key])
            with suppress(OSError, sqlite3.OperationalError):
                with transaction(history):
                    _save_attempt(history, delivery, now, unsaved[key])
                del unsaved[key]
        _retry_failed(context, history, targets, now)
    return list(filter(None, problems))


def _retry_failed(context: Context, history: History, targets: dict[str, _Target], now: float) -> None:
    """Send again what is due, by today's settings. A target that still fails costs one attempt, however much waits."""
    passed_over = set()
    for delivery in deliveries.waiting_deliveries(history):
        if not _is_wanted(delivery, targets, now):
            deliveries.drop_delivery(history, delivery)
        elif not delivery.tried or delivery.target in passed_over or not _is_due(delivery, now):
            passed_over.add(delivery.target)
        else:
            # Noted first: where nothing can be written, the same message must not be sent at every tick.
            deliveries.note_attempt(history, delivery, now, delivery.problem)
            problem = _deliver(context, targets[delivery.target], _dated_if_late(delivery, now))
            _save_attempt(history, delivery, now, problem)
            if problem:
                passed_over.add(delivery.target)


def _save_attempt(history: History, delivery: Delivery, now: float, problem: str | None) -> None:
    deliveries.note_attempt(history, delivery, now, problem)
    if not problem:
        deliveries.drop_delivery(history, delivery)


def _is_wanted(delivery: Delivery, targets: dict[str, _Target], now: float) -> bool:
    return delivery.target in targets and now - delivery.created <= _GIVE_UP_SECONDS


def _is_due(delivery: Delivery, now: float) -> bool:
    """Say whether to try again. The wait is as long as the message had waited when it last failed, so it doubles."""
    wait = min(max(delivery.tried - delivery.created, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
    return delivery.problem is None or not 0 <= now - delivery.tried < wait


def _dated_if_late(delivery: Delivery, now: float) -> Message:
    message = Message(**delivery.message)
    if not delivery.tried and now - delivery.created < _SHORTEST_WAIT_SECONDS:
        return message
    when = time.strftime("\nDelayed: this is from %Y-%m-%d %H:%M.", time.localtime(delivery.created))
    return Message(message.title, message.body + when, message.remote_body + when)


def _targets(context: Context) -> dict[str, _Target]:
    """List the targets, by a key that outlasts a reordering of the settings and reveals no secret."""
    settings, targets = context.settings.notify, {}
    if settings.desktop:
        targets["desktop"] = _Target("the desktop", "If this machine shows none, set notify.desktop = false.")
    for number, url in enumerate(map(str.strip, settings.urls), 1):
        scheme = re.match(r"([A-Za-z0-9]{1,20})://", url)
        name = f"URL {number} of notify.urls" + (f" ({scheme[1]})" if scheme else "")
        key = hashlib.sha256(url.encode(errors="surrogatepass")).hexdigest()[:8]
        targets[key] = _Target(name, "Check that URL and the network.", url)
    return targets


def _deliver(context: Context, target: _Target, message: Message) -> str | None:
    """Send a message to one target. Returns the problem, if there was one."""
    detailed = target.url is None or context.settings.notify.remote_details
    text = message.body if detailed else message.remote_body
    title, body = plain(message.title), "\n".join(map(plain, text[:_BODY_CHARACTERS].split("\n")))
    if target.url is None:
        cause = show_on_desktop(context.env, title, body)
    else:
        cause = send_to_url(context.env, target.url, f"{title} ({plain(context.env.host)})", body)
    return cause and f"Notifications to {target.name} fail: {cause}. {target.remedy}"
