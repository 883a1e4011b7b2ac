"""The words of notifications."""

from dataclasses import dataclass

from reclaimd.plans.documents import Document
from reclaimd.reports.receipt import receipt_headline
from reclaimd.text import plain
from reclaimd.units import format_size


@dataclass(frozen=True, slots=True)
class Message:
    """Plain text. The title and `remote_body` leave the machine, so they hold figures only: no titles or paths."""

    title: str
    body: str
    remote_body: str


def receipt_message(receipt: Document) -> Message:
    body = f"{receipt_headline(receipt)}\nThe receipt: reclaimd show {receipt['plan']['id']}"
    return Message(f"reclaimd freed {format_size(receipt['summary']['freed_bytes'])}", body, body)


def refusal_message(reason: str) -> Message:
    return Message(
        "reclaimd refused a plan",
        plain(reason[:1].upper() + reason[1:]),
        "Nothing was deleted. The reason is beside the plan file, among reclaimd's rejected plans.",
    )


def stopped_message(reason: str) -> Message:
    remote_body = "There are no digests or alerts until it runs again. The cause is in its log."
    return Message("reclaimd has stopped", plain(reason[:1].upper() + reason[1:]), remote_body)
