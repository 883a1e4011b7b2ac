"""Ages, intervals and sizes, as people type and read them. A unit is always required."""

import re
import time

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LONGEST_SECONDS = 100 * 365 * DAY


def parse_age(text: str) -> int:
    # No minutes: whoever types "1m" for an age means a month.
    return _parse_seconds(text, "hdw", "an age", "a whole number with h, d or w, such as 48h, 30d or 4w")


def parse_interval(text: str) -> int:
    return _parse_seconds(text, "smhdw", "an interval", "a whole number with s, m, h, d or w, such as 10m or 6h")


def _parse_seconds(text: str, units: str, what: str, fix: str) -> int:
    match = re.fullmatch(rf"([0-9]{{1,10}})\s*([{units}])", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not {what}: write {fix}")
    seconds = int(match[1]) * _SECONDS[match[2]]
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise ValueError(f"{text!r} is out of range: write {what} above zero and up to 100 years")
    return seconds


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*(?:([kmgt])(i?)b?|b)", text.strip().lower())
    if not match:
        raise ValueError(
            f"{text!r} is not a size: write a number without commas and a unit, such as 1500MB, 20G or 20GiB"
        )
    base: int = 1024 if match[3] else 1000
    return round(float(match[1]) * float(base ** " kmgt".index(match[2] or " ")))


def parse_weekly(text: str) -> tuple[int, int, int]:
    """Return the weekday (Monday is 0), hour and minute."""
    match = re.fullmatch(r"([a-z]{3,9})\s+([01]?[0-9]|2[0-3]):([0-5][0-9])", text.strip().lower())
    for weekday, name in enumerate(_WEEKDAYS):
        if match and name.startswith(match[1]):
            return weekday, int(match[2]), int(match[3])
    raise ValueError(f"{text!r} is not a weekly time: write a day and a 24-hour time, such as 'mon 09:00'")


def format_size(size_bytes: float) -> str:
    unit, *larger = ("B", "kB", "MB", "GB", "TB")
    while larger and abs(size_bytes) >= 999.5:
        size_bytes, unit = size_bytes / 1000, larger.pop(0)
    return f"{size_bytes:.1f} {unit}" if unit != "B" and abs(size_bytes) < 9.95 else f"{size_bytes:.0f} {unit}"


def format_age(seconds: float) -> str:
    """Write an age for a column: 94d."""
    number, unit = _in_largest_unit(seconds)
    return f"{number}{unit[0]}"


def spell_age(seconds: float) -> str:
    """Write an age for a sentence: 94 days."""
    number, unit = _in_largest_unit(seconds)
    return f"{number} {unit}" if number == 1 else f"{number} {unit}s"


def _in_largest_unit(seconds: float) -> tuple[int, str]:
    if seconds >= 2 * DAY:
        return int(seconds // DAY), "day"
    return (int(seconds // HOUR), "hour") if seconds >= HOUR else (int(max(seconds, 0) // MINUTE), "minute")


def format_date(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at))
