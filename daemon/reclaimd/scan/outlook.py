"""What a report says beyond a scan's plan: the free space, what wider scans would offer, and advice."""

from collections.abc import Sequence
from dataclasses import dataclass

from reclaimd.host.disks import Disk, read_disks
from reclaimd.model import Advice
from reclaimd.scan.advice import gather_advice
from reclaimd.scan.scanning import Scan
from reclaimd.scan.totals import without_superseded
from reclaimd.scan.wider import Wider, wider_offers
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.state.context import Context


@dataclass(frozen=True, slots=True, kw_only=True)
class Outlook:
    disk: Disk | None  # The one that holds most of the items.
    wider: Sequence[Wider]
    advice: Sequence[Advice]  # Largest first.


def outlook_of(context: Context, scan: Scan) -> Outlook:
    by_root = {context.env.home: 0}
    for item in without_superseded([item for item, _verdict in scan.judged]):
        root = item.targets[-1].root
        by_root[root] = by_root.get(root, 0) + item.size_bytes
    disks = read_disks(root for root, size in by_root.items() if size or root == context.env.home)
    disk = max(disks, key=lambda disk: sum(by_root[root] for root in disk.directories), default=None)

    advice = gather_advice(context, scan)
    # A runaway file has advice of its own, which costs less than its whole session.
    advised = {each.item for each in advice}
    offers = (Wider(step, [item for item in items if item.id not in advised]) for step, items in wider_offers(scan))
    least = max(1, min(TRIVIAL_BYTES, sum(by_root.values()) // 4))
    wider = [each for each in offers if sum(item.size_bytes for item in each.items) >= least]
    return Outlook(disk=disk, wider=wider, advice=advice)
