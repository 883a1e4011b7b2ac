"""The words of notifications."""

from dataclasses import dataclass

from reclaimd.text import plain


@dataclass(frozen=True, slots=True)
class Message:
    """Plain text. The title and `remote_body` leave the machine, so they contain only figures: no titles or paths."""

    title: str
    body: str
    remote_body: str


def refusal_message(reason: str) -> Message:
    return Message(
        "reclaimd refused a plan",
        plain(reason[:1].upper() + reason[1:]),
        "Nothing was deleted. The reason is beside the plan file, among reclaimd's rejected plans.",
    )


def stopped_message(reason: str) -> Message:
    remote_body = "There are no digests or alerts until it runs again. The cause is in its log."
    return Message("reclaimd has stopped", plain(reason[:1].upper() + reason[1:]), remote_body)
