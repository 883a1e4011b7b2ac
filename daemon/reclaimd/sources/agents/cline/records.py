"""What Cline records about a session in its manifest and its row, and how an archived row is put back."""

import os
import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from reclaimd.host.records import Record, dig, parse_record, parse_time, path_at, read_document, text_at
from reclaimd.sources.base import clipped, doubt, listed
from reclaimd.sources.kit.databases import Database, reading
from reclaimd.sources.kit.placement import Identity, Placement
from reclaimd.sources.kit.rows import SessionRows, Table
from reclaimd.sources.session import Session

_TABLES = (Table("subagent_spawn_queue", "root_session_id"), Table("sessions", is_record=True))
_UNRELATED = ("schedules",)
_REQUIRED = ("session_id", "source", "cwd", "started_at", "updated_at", "parent_session_id", "messages_path")
_OPTIONAL = ("ended_at", "prompt", "metadata_json", "workspace_root")
_FAVOURITE_KEYS = ("isFavorited", "is_favorited", "pinned")  # The desktop app sets the last, on any client's sessions.
_ADDED_BY_CLINE = re.compile(r"</?user_(?:input|command)\b[^<>]*>|<mode_notice>[^<]*</mode_notice>")
_EDITORS_ID = re.compile(r"_cli(?:__|$)")  # A subagent's id starts with its session's.
_SCHEDULED = listed("the history of a schedule refers to it")
_OTHER_CLIENT = listed("report only, since Cline's command line did not make it")


class Row(NamedTuple):
    facts: Session
    messages_path: str | None


def typed_text(text: str | None) -> str | None:
    """Return a prompt without the tags that Cline puts around it."""
    return _ADDED_BY_CLINE.sub("", text or "").strip() or None


def read_manifest(path: str) -> Session:
    manifest = read_document(path)
    if not path.endswith(f"/{manifest.get('session_id')}.json"):
        raise ValueError("its session_id is not its file's name")
    return _facts(manifest, manifest.get("metadata"))


def read_rows(database: Database) -> dict[str, Row]:
    """Read each session's row, by its id. Raises sqlite3.Error."""
    if missing := [column for column in _REQUIRED if not database.has("sessions", column)]:
        raise sqlite3.DatabaseError(f"it has an unknown shape: there is no sessions.{missing[0]}")
    rows = SessionRows(database, _TABLES, unrelated=_UNRELATED)
    scheduled = _scheduled(database)
    found = {}
    for record in database.select("sessions", *_REQUIRED, *_OPTIONAL):
        if (key := text_at(record, "session_id")) is None:
            raise sqlite3.DatabaseError("it has an unknown shape: a session's id is not text")
        facts, parent = _facts_of_row(record), text_at(record, "parent_session_id")
        facts = facts._replace(
            rows=(rows.measure(key, lambda: None)[0],),
            parent=parent,
            named=facts.named and not parent,
            vetoes=(*facts.vetoes, _SCHEDULED) if key in scheduled else facts.vetoes,
        )
        found[key] = Row(facts, path_at(record, "messages_path"))
    return found


def kept_sessions(database: Database) -> Iterator[tuple[str, object]]:
    """Yield the sessions that are scheduled, favourites, pinned or renamed."""
    yield from (("scheduled", key) for key in _scheduled(database))
    records = database.select("sessions", "session_id", "prompt", "metadata_json")
    yield from (("named", record["session_id"]) for record in records if _facts_of_row(record).named)


def _scheduled(database: Database) -> set[object]:
    """Return the sessions that a schedule ran. Newer releases record them in cron.db. Raises sqlite3.Error."""
    runs, path = database.select("schedule_executions", "session_id"), f"{os.path.dirname(database.file.path)}/cron.db"
    if database.reader.file(database.file.root, path):
        try:
            with reading(database.file.root, path, database.reader) as cron:
                runs += cron.select("cron_runs", "session_id")
        except sqlite3.Error as error:
            raise sqlite3.DatabaseError(f"cron.db beside it: {error}") from error
    return {row["session_id"] for row in runs}


def _facts_of_row(record: Record) -> Session:
    return _facts(record, parse_record((text_at(record, "metadata_json") or "").encode()))


def _facts(record: Record, metadata: object) -> Session:
    title, prompt = typed_text(text_at(metadata, "title")), typed_text(text_at(record, "prompt"))
    times = list(filter(None, (parse_time(record.get(key)) for key in ("started_at", "ended_at", "updated_at"))))
    is_favourite = any(dig(metadata, key) is True for key in _FAVOURITE_KEYS)
    vetoes = [] if times else [doubt("the time of its last activity cannot be read")]
    # What an editor starts with `--acp`, or a chat connector, has the command line's source too.
    is_editors = _EDITORS_ID.search(text_at(record, "session_id") or "")
    if text_at(record, "source") != "cli" or is_editors or dig(metadata, "transport"):
        vetoes.append(_OTHER_CLIENT)
    return Session(
        title=clipped(title),
        prompt=clipped(prompt),
        last_activity=max(times, default=None),
        project=path_at(record, "cwd"),
        # If the row and the manifest name different projects, a pin on either covers the session.
        directories=(path_at(record, "cwd"), path_at(record, "workspace_root")),
        named=is_favourite or _is_users_title(title, prompt),
        vetoes=tuple(vetoes),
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


class ClinePlacement(Placement):
    def holds(self, identity: Identity) -> bool:
        found = self.connection.execute("SELECT 1 FROM sessions WHERE session_id = ?", (identity.session,))
        return bool(found.fetchall())

    def fit(self, table: str, row: Record) -> Iterator[tuple[str, Record]]:
        # A database that was made anew has used the queue's numbers again.
        yield table, {column: value for column, value in row.items() if column != "id"}
