"""What `reclaimd doctor` found. It is meant to be pasted into a bug report."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from reclaimd.plans.documents import FORMAT, Document
from reclaimd.text import count, wrapped


class Finding(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"  # It does not apply here.
    FAILED = "FAILED"


class Check(NamedTuple):
    name: str
    finding: Finding
    detail: str  # For a failure, it ends with the remedy.
    essential: bool  # Deleting is not safe without it.

    @property
    def ok(self) -> bool:
        return self.finding is not Finding.FAILED


def doctor_document(checks: Sequence[Check]) -> Document:
    return {"format": FORMAT, "checks": [{"name": each.name, "ok": each.ok, "detail": each.detail} for each in checks]}


def doctor_lines(checks: Sequence[Check]) -> Iterator[str]:
    yield from check_lines(checks)
    failed = [check for check in checks if not check.ok]
    yield ""
    if not failed:
        yield "No check failed. None of them read or changed your agents' data."
    elif any(check.essential for check in failed):
        yield f"{count(len(failed), 'check')} failed. Do not approve a plan here until that is fixed."
    else:
        yield f"{count(len(failed), 'check')} failed, but none that safe deleting depends on."


def check_lines(checks: Sequence[Check]) -> Iterator[str]:
    width = max((len(check.name) for check in checks), default=0)
    for check in checks:
        head = f"{check.finding:<7}  {check.name:<{width}}  "
        yield from wrapped(check.detail, first=head, rest=" " * len(head))
