"""When a scan or a digest is due. Only the record and the wall clock decide, so sleep and restarts change nothing."""

from datetime import date, datetime, time

from reclaimd.service.record import Record
from reclaimd.settings import Schedule
from reclaimd.units import MINUTE

RETRY_SECONDS = 15 * MINUTE
# A digest dated further ahead than this was sent by a wrong clock, and must not delay the digests until then.
_WEEKS_OF_DOUBT = 4


def next_scan(record: Record, schedule: Schedule, now: float) -> float:
    """Return when the next scan is due. If the clock was set back, one is due now."""
    if record.scanned is None or max(record.scanned, record.changed or 0) > now:
        due = now
    elif record.changed is None:
        due = record.scanned + schedule.scan_every
    else:
        due = min(record.scanned + schedule.scan_every, record.changed + schedule.rescan_after)
    return max(due, _retry_time(record, "scan", min(RETRY_SECONDS, schedule.scan_every), now))


def next_digest(record: Record, schedule: Schedule, now: float) -> float:
    due = _digest_time(settled_week(record, schedule, now) + 1, schedule)
    return max(due, _retry_time(record, "digest", RETRY_SECONDS, now))


def settled_week(record: Record, schedule: Schedule, now: float) -> int:
    """Return the last week that needs no digest. A new service owes none for the time before it."""
    week = digest_week(schedule, now)
    return week if record.digest_week is None or record.digest_week > week + _WEEKS_OF_DOUBT else record.digest_week


def digest_week(schedule: Schedule, now: float) -> int:
    """Return the latest week whose digest time has come. Weeks are counted from the year 1, and begin on Monday."""
    week = (datetime.fromtimestamp(now).astimezone().toordinal() - 1) // 7
    return week if _digest_time(week, schedule) <= now else week - 1


def _digest_time(week: int, schedule: Schedule) -> float:
    weekday, hour, minute = schedule.digest
    return datetime.combine(date.fromordinal(week * 7 + 1 + weekday), time(hour, minute)).timestamp()


def _retry_time(record: Record, job: str, pause_seconds: float, now: float) -> float:
    failed: float | None = record.failures.get(job, {}).get("at")
    return failed + pause_seconds if failed is not None and failed <= now else 0.0
