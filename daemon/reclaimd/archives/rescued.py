"""Names the archives that are rescued copies.

No plan made them. In place of a plan's id they have the date and a stamp of what was copied, so the directory's
listing alone shows what needs no new copy.
"""

import glob
import re
from collections.abc import Sequence

from reclaimd.archives.format import ARCHIVE_NAME
from reclaimd.host.fingerprints import digest
from reclaimd.model import Shape, Target, newest
from reclaimd.units import format_date

_STAMP_DIGITS = 12  # A plan's id has four.
_RESCUE_PLAN = re.compile(rf"[0-9]{{8}}-[0-9a-f]{{{_STAMP_DIGITS}}}")
RESCUE_GLOB = f"????????-{'[0-9a-f]' * _STAMP_DIGITS}-*"


def stamp_of(targets: Sequence[Target]) -> str:
    """Digest a conversation's state, and what of it cannot be read.

    Side files that go are no change: a sweep takes them first, and a new copy would only hold less.
    """
    unread = (target.path for target in targets if target.problem)
    files = (target for target in targets if target.shape is Shape.FILE)
    return digest([targets[-1].fingerprint, repr(newest(files)), *unread])[:_STAMP_DIGITS]


def rescue_plan(now: float, targets: Sequence[Target]) -> str:
    return f"{format_date(now).replace('-', '')}-{stamp_of(targets)}"


def is_rescue(plan: str) -> bool:
    return _RESCUE_PLAN.fullmatch(plan) is not None


def rescued_stamps(directory: str) -> set[tuple[str, str]]:
    """Return the item id and the stamp of each rescued copy."""
    names = filter(None, map(ARCHIVE_NAME.fullmatch, glob.glob(RESCUE_GLOB, root_dir=directory)))
    return {(name["item"], name["plan"].partition("-")[2]) for name in names}
