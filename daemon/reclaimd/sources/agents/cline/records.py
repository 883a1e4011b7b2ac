"""What Cline records about a session, both in its manifest and in its row."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from reclaimd.host.records import Record, dig, parse_record, parse_time, path_at, read_document, text_at
from reclaimd.model import Target
from reclaimd.sources.base import clipped
from reclaimd.sources.kit.databases import Database
from reclaimd.sources.kit.rows import SessionRows, Table

_TABLES = (Table("subagent_spawn_queue", "root_session_id"), Table("sessions", is_record=True))
_UNRELATED = ("schedules",)
_REQUIRED = ("session_id", "source", "cwd", "started_at", "updated_at", "parent_session_id", "messages_path")
_OPTIONAL = ("ended_at", "prompt", "metadata_json", "workspace_root")
_ADDED_BY_CLINE = re.compile(r"</?user_(?:input|command)\b[^<>]*>|<mode_notice>[^<]*</mode_notice>")


class Facts(NamedTuple):
    client: str | None  # The Cline program that made the session.
    project: str | None
    title: str | None
    prompt: str | None
    named: bool
    active: float | None
    workspace: str | None


class Row(NamedTuple):
    target: Target
    facts: Facts
    parent: str | None
    messages_path: str | None
    scheduled: bool  # The history of a schedule refers to it.


def typed_text(text: str | None) -> str | None:
    """Return a prompt without the tags that Cline puts around it."""
    return _ADDED_BY_CLINE.sub("", text or "").strip() or None


def read_manifest(path: str) -> tuple[Any, ...]:
    """Return its `Facts` as a plain tuple. Raises OSError or ValueError."""
    manifest = read_document(path)
    if not path.endswith(f"/{manifest.get('session_id')}.json"):
        raise ValueError("its session_id is not its file's name")
    return tuple(_facts(manifest, manifest.get("metadata")))


def read_rows(database: Database) -> Mapping[str, Row]:
    """Read each session's row, by its id. Raises sqlite3.Error."""
    if missing := [column for column in _REQUIRED if not database.has("sessions", column)]:
        raise sqlite3.DatabaseError(f"it has an unknown shape: there is no sessions.{missing[0]}")
    rows = SessionRows(database, _TABLES, unrelated=_UNRELATED)
    scheduled = _scheduled(database)
    found = {}
    for record in database.select("sessions", *_REQUIRED, *_OPTIONAL):
        if (key := text_at(record, "session_id")) is None:
            raise sqlite3.DatabaseError("it has an unknown shape: a session's id is not text")
        found[key] = Row(
            target=rows.measure(key, lambda: None)[0],
            facts=_facts_of_row(record),
            parent=text_at(record, "parent_session_id"),
            messages_path=path_at(record, "messages_path"),
            scheduled=key in scheduled,
        )
    return found


def kept_sessions(database: Database) -> Iterator[tuple[str, object]]:
    """Yield the sessions that are scheduled, favourites or renamed."""
    yield from (("scheduled", key) for key in _scheduled(database))
    records = database.select("sessions", "session_id", "prompt", "metadata_json")
    yield from (("named", record["session_id"]) for record in records if _facts_of_row(record).named)


def _scheduled(database: Database) -> set[object]:
    return {row["session_id"] for row in database.select("schedule_executions", "session_id")}


def _facts_of_row(record: Record) -> Facts:
    return _facts(record, parse_record((text_at(record, "metadata_json") or "").encode()))


def _facts(record: Record, metadata: object) -> Facts:
    title, prompt = typed_text(text_at(metadata, "title")), typed_text(text_at(record, "prompt"))
    times = filter(None, (parse_time(record.get(key)) for key in ("started_at", "ended_at", "updated_at")))
    is_favourite = any(dig(metadata, key) is True for key in ("isFavorited", "is_favorited"))
    return Facts(
        client=text_at(record, "source"),
        project=path_at(record, "cwd"),
        title=clipped(title),
        prompt=clipped(prompt),
        named=is_favourite or _is_users_title(title, prompt),
        active=max(times, default=None),
        workspace=path_at(record, "workspace_root"),
    )


def _is_users_title(title: str | None, prompt: str | None) -> bool:
    """Guess whether the user chose a title, which Cline does not record.

    Cline's own title is the prompt's first line, cut at 120 UTF-16 units.
    """
    if title is None:
        return False
    first_line = (prompt or "").partition("\n")[0].strip()
    is_cut = len(title.encode("utf-16-le", errors="surrogatepass")) // 2 >= 119  # A last space is trimmed.
    return not (first_line.startswith(title[:-1]) if is_cut else first_line == title)
