"""The service's task of finding what fills a disk."""

from reclaimd.host.disks import Disk
from reclaimd.host.growth import find_growth
from reclaimd.reports.alerts import alert_message
from reclaimd.reports.messages import Message
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.units import HOUR


def diagnose_disk(context: Context, disk: Disk, low: bool, large: bool) -> Message | None:
    """Find what is filling the disk, and word the alert. Returns None for a harmless fall, such as most downloads."""

    limit = context.settings.alerts.growth_per_hour / HOUR
    programs = [program for name in NAMES for program in source_named(name).programs]
    growth = find_growth(disk, context.env.processes(), programs, limit / 2)
    agents = growth.agents_per_second > limit / 2
    danger = growth.fall_per_second > max(limit, growth.free_bytes / HOUR)
    return alert_message(growth, disk.mount, context.env.home, low=low) if low or large or agents or danger else None
