"""Metrics in Prometheus's text format. They contain only figures: no titles or paths."""

from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics, generate_latest

from reclaimd.kinds import KINDS, SHRINKS, Kind
from reclaimd.model import loss_of
from reclaimd.reports.status import Status
from reclaimd.sources import NAMES, source_named
from reclaimd.state.history.scans import Total

FIRST_WORDS = "# HELP reclaimd_"


def render_metrics(status: Status, totals: Iterable[Total], freed: Mapping[str, int]) -> str:
    """Render the latest scan's totals, what has been freed by harness, and the service's health."""
    # The moment of writing would pass for the start of each counter.
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"reclaimd_{name}", meaning, labels, registry=registry)

    stored = gauge("stored_bytes", "Size of all items at the last scan.", "harness", "loss")
    reclaimable = gauge("reclaimable_bytes", "Size of the items that the last scan offered.", "harness", "loss")
    other = gauge("other_bytes", "Size of what belonged to no item at the last scan.", "harness")
    for total in totals:
        if total.kind in KINDS:
            is_shrink = total.kind in SHRINKS and total.harness in NAMES
            loss = loss_of(
                Kind(total.kind), source_named(total.harness).conversations.shrink_shape if is_shrink else None
            )
            stored.labels(total.harness, loss).inc(total.size_bytes)
            reclaimable.labels(total.harness, loss).inc(total.candidate_bytes)
        else:
            other.labels(total.harness).inc(total.size_bytes)
    counter = Counter("reclaimd_freed_bytes", "What approved plans have freed.", ["harness"], registry=registry)
    # A counter starts at zero, so that its first rise is seen.
    for harness in sorted({*freed, *(harness for harness, _root in status.roots)}):
        counter.labels(harness).inc(freed.get(harness, 0))
    if budget := status.budget:
        gauge("budget_bytes", "The setting budget.size.").set(budget.size_bytes)
        gauge("budget_held_bytes", "What counts against the budget, archives included.").set(budget.held_bytes)
    gauge("last_success_timestamp_seconds", "When the last whole scan was made, or 0.").set(status.last_scan_at or 0)
    gauge("problems", "The number of problems that `reclaimd status` lists.").set(len(status.problems))
    return generate_latest(registry).decode()
