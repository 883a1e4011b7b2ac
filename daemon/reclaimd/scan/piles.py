"""The rules for piles that depend on what the other sources found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reclaimd.host.gitfiles import ancestors
from reclaimd.kinds import CONVERSATIONS, KINDS
from reclaimd.model import Root
from reclaimd.sources import OWN_PILES
from reclaimd.sources.base import Findings, Source


def is_agent(source: Source, roots: Sequence[Root], found: Findings) -> bool:
    """Say whether a source shows that an agent is installed: by a store of its own, or by a conversation."""
    if source.kinds.isdisjoint(CONVERSATIONS):
        return False
    return any(root.owned for root in roots) or any(item.kind in CONVERSATIONS for item in found.items)


def without_claimed_piles(findings: Mapping[str, Findings]) -> dict[str, Findings]:
    """Leave out each of the user's own piles that overlaps a harness's item, such as a tool's output in /tmp."""
    if OWN_PILES not in findings:
        return dict(findings)
    others = (item for name, each in findings.items() if name != OWN_PILES for item in each.items)
    claimed = {target.path for item in others if not KINDS[item.kind].nests for target in item.targets}
    above = {each for folder in {path.rpartition("/")[0] for path in claimed} for each in ancestors(folder)}
    own = findings[OWN_PILES]
    items = [item for item in own.items if item.path not in above and claimed.isdisjoint(ancestors(item.path))]
    return {**findings, OWN_PILES: replace(own, items=items)}
