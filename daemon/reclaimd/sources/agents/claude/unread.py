"""Keeps the tool results and scratchpads that an unreadable transcript may use, since it may be a fork."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from reclaimd.host.mounts import resolve
from reclaimd.kinds import Kind
from reclaimd.model import Item, Target
from reclaimd.sources.agents.claude.transcript import MentionSearch, read_opening
from reclaimd.sources.base import Review, doubt, may_precede
from reclaimd.sources.session import Session, merged


def with_possible_origins(
    review: Review,
    items: Sequence[Item],
    unread: Collection[str],
    transcripts: Mapping[str, str],
    search: MentionSearch,
) -> Review:
    """Keep what a damaged transcript names. If one cannot even be searched, keep what began before its last write."""
    users, closed = dict[str | None, Target](), list[Target]()
    for item in (each for each in items if unread and each.kind is Kind.TRANSCRIPT):
        for record in (each for each in item.targets if each.path in unread):
            try:
                users |= dict.fromkeys(search(resolve(record.path)) - {item.session}, record)
            except OSError:
                closed.append(record)
    latest = max(closed, key=lambda each: float("inf") if each.problem else each.mtime, default=None)

    def facts(item: Item) -> Session | None:
        own, user = review.facts(item), users.get(item.session)
        if not (user or latest) or not (item.kind is Kind.SCRATCHPAD or _has_tool_results(item)):
            return own
        if not user and latest and (latest.problem or may_precede(_began(item, transcripts), latest.mtime)):
            user = latest
        vetoes = (doubt(f"{user.path} cannot be read, and may use its files; repair or move that"),) if user else ()
        return merged([own or Session(), Session(vetoes=vetoes)])

    return review._replace(facts=facts)


def _has_tool_results(item: Item) -> bool:
    folders = (each.path for each in item.targets if each.path.endswith(f"/{item.session}") and not each.problem)
    return any(os.path.lexists(f"{folder}/tool-results") for folder in folders)


def _began(item: Item, transcripts: Mapping[str, str]) -> float | None:
    with suppress(KeyError, OSError, ValueError):
        return read_opening(transcripts[item.session or ""])[1]
    return None
