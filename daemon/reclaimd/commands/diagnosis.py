"""The service's task of finding what fills a disk."""

from reclaimd.host.disks import Disk
from reclaimd.host.growth import find_growth
from reclaimd.reports.alerts import alert_message
from reclaimd.reports.messages import Message
from reclaimd.scan.runaways import runaway_at
from reclaimd.scan.stores import locate_stores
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
    if not (low or large or agents or danger):
        return None
    suspect, roots = growth.culprit or growth.largest, {store.harness: store.roots for store in locate_stores(context)}
    advice = runaway_at(suspect.path, roots, context.env.processes(), context.env.now()) if suspect else None
    return alert_message(growth, disk.mount, context.env.home, low=low, advice=advice)
