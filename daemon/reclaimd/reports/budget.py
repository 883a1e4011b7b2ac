"""The words for a budget: in a scan, a digest, `status` and a notification."""

from collections.abc import Iterator

from reclaimd.kinds import KINDS
from reclaimd.reports.messages import Message
from reclaimd.scan.standing import Standing
from reclaimd.units import format_size, spell_age


def budget_document(standing: Standing) -> dict[str, int]:
    return {"bytes": standing.size_bytes, "held_bytes": standing.held_bytes}


def standing_phrase(standing: Standing) -> str:
    """Word how far agents are from the budget: "4.0 GB over the budget of 30 GB"."""
    distance, side = abs(standing.held_bytes - standing.size_bytes), "over" if standing.excess_bytes else "under"
    archives = f", counting {format_size(standing.archive_bytes)} of archives" if standing.archive_bytes else ""
    return f"{format_size(distance)} {side} the budget of {format_size(standing.size_bytes)}{archives}"


def budget_sentences(standing: Standing) -> Iterator[str]:
    """Say where agents stand, and whether the plan is enough. There are no titles or paths."""
    yield f"Agents are {standing_phrase(standing)}."
    planned = format_size(standing.planned_bytes)
    if standing.excess_bytes and standing.reached:
        yield f"The plan frees {planned} of their storage, which is enough."
    elif standing.excess_bytes:
        freed = f"the plan frees only {planned} of their storage" if standing.planned_bytes else "nothing is offered"
        yield f"The budget is out of reach: {freed}, and no conversation's age was lowered."


def budget_summary(standing: Standing) -> str:
    """Say the same in one paragraph, with a warning if the plan deletes conversations earlier than usual."""
    ages = [age for kind, age in standing.youngest_seconds.items() if KINDS[kind].is_conversation]
    warning = [f"To do so, the plan includes conversations as young as {spell_age(min(ages))}."] if ages else []
    return " ".join([*budget_sentences(standing), *warning])


def budget_message(standing: Standing) -> Message:
    # By the time this is read, newer plans may have replaced the service's. So it names no plan.
    approve = ", then `reclaimd approve`" if standing.planned_bytes else ""
    body = f"{budget_summary(standing)}\nNothing was deleted. To review: `reclaimd scan`{approve}."
    return Message(f"reclaimd: agents are {format_size(standing.excess_bytes)} over budget", body, body)
