"""What a Claude Code transcript says about itself."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from reclaimd.host.records import (
    Record,
    content_text,
    dig,
    head_records,
    list_at,
    open_regular,
    overlapping_blocks,
    parse_record,
    parse_time,
    path_at,
    read_tail,
    records_with,
    text_at,
)
from reclaimd.sources.base import UUID, clipped, listed
from reclaimd.sources.kit.locations import entered_worktrees, folder_name, working_directories
from reclaimd.sources.session import Key, Session

# Titles recur near the end, but one line of 140 kB can follow them, or follow the last timestamp.
_TAIL_BYTES = 512 * 1024
# A scan searches a file up to this size for a name. A larger one is searched only before anything is deleted.
SEARCHED_BYTES = 256 * 2**20
_BLOCK_BYTES, _MENTION_BYTES = 2**20, 1024
_TIMESTAMP = re.compile(rb'"timestamp":\s*"([^"]{10,40})"')
# After /clear, a process goes on writing task output under its first session's id.
_EARLIER_ID = re.compile(rf'"session_id":\s*"({UUID})"'.encode())
# A fork is a copy, whose long tool results are still in its origin's folder. The literal start makes the search quick.
_SAVED_RESULT = re.compile(rf"/tool-results/(?<=/({UUID})/tool-results/)".encode())
_ATTACHMENT = re.compile(rf"/uploads/({UUID})/".encode())
# After /compact, or a plan that cleared the context, the earlier turns are only in the transcript that this names.
_FULL_TRANSCRIPT = re.compile(rf'full transcript at: /[^"\n]{{1,900}}?/({UUID})\.jsonl'.encode())
_USED_SESSION = (_SAVED_RESULT, _ATTACHMENT, _FULL_TRANSCRIPT)
# Its task output and working files are still in its origin's scratchpad.
_USED_SCRATCHPAD = re.compile(rf"/claude(?:-\d+)?/[\w-]+/({UUID})/(?:tasks|scratchpad)\b".encode())
# A background subagent's output there is a link to the subagent's transcript.
_TASK_OUTPUT = re.compile(rf"/tasks/(?<=/({UUID})/tasks/)([\w-]{{1,200}})\.output".encode())
_ADDED_DIRECTORIES = re.compile(rb'"additionalWorkingDirectories":\s*\[(?:[\s,]*+"(?:[^"\\]++|\\.)*+")++\s*\]')
COMMAND_TAGS = ("<command-name>", "<command-message>")
_COMMAND_NAME = re.compile(r"<command-name>/?([^<]+)</command-name>")
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
IN_DESKTOP = listed("it belongs to Claude Desktop, which would still list it; delete it there")
# Neither end of such a transcript shows the app, so Claude Code's own sweep may not spare it.
USED_IN_DESKTOP = listed("it was used in Claude Desktop, which would still list it; delete it there")
_DESKTOP_ENTRYPOINTS = ("claude-desktop", "claude-desktop-3p", "local-agent")  # The last is Cowork.


def read_opening(path: str) -> tuple[str | None, float | None]:
    """Return the session that a transcript belongs to, and the time of its first record."""
    session = started = None
    with open_regular(path) as stream:
        for record in head_records(stream):
            session, started = session or text_at(record, "sessionId"), started or parse_time(record.get("timestamp"))
            if session and started:
                break
    return session, started


def read_transcript(path: str, *, any_size: bool = False) -> Session:
    """Read a transcript's two ends, and search the rest for a name and for the directories that it worked in.

    Claude Code repeats the name near the end, but an older release or a crash can leave it anywhere.
    Raises OSError, or ValueError if it has no record.
    """
    places: list[Record] = []
    project = prompt = command = name = branch = None
    understood = desktop = used_in_desktop = False
    is_subagent = os.path.basename(path).startswith("agent-")
    with open_regular(path) as stream:
        for record in head_records(stream):
            understood = understood or text_at(record, "type") is not None
            # Later ones follow `cd` and resumes.
            project = project or path_at(record, "cwd")
            branch = branch or text_at(record, "gitBranch")
            desktop = desktop or _is_from_desktop(record)
            name = text_at(record, "customTitle") or name
            places += [record] if "worktreeSession" in record else []
            # Release 1.0 writes its subagents' turns into the session's own file.
            if prompt is None and (is_subagent or not record.get("isSidechain")):
                prompt, command = _follow_opening(record, command)
            if project and prompt:
                break
        if not understood:
            raise ValueError("it contains no transcript record")
        tail = read_tail(stream, _TAIL_BYTES)
        name, size = _last(tail, "customTitle") or name, os.fstat(stream.fileno()).st_size
        earlier_name, origins, visited = None, set(_mentions(tail)), _directories(tail)
        if not is_subagent and size > len(tail) and (any_size or size <= SEARCHED_BYTES):
            for block in overlapping_blocks(stream):
                earlier_name = _last(block, "customTitle") or earlier_name
                origins.update(_mentions(block))
                visited |= _directories(block)
                used_in_desktop = used_in_desktop or _has_desktop_turn(block)
        name = name or earlier_name
    places += islice(records_with(b'"worktreeSession":{', tail), 1)
    entered = entered_worktrees(project, (each.get("worktreeSession") for each in places))
    facts = entered._replace(
        prompt=clipped(prompt),
        last_activity=_last_timestamp(tail),
        project=project,
        project_hint=_other_folder(path, project),
        directories=(*entered.directories, *sorted(visited)),
        branch=branch,
    )
    if is_subagent:
        return facts
    vetoes = (IN_DESKTOP,) if desktop or _has_desktop_turn(tail) else (USED_IN_DESKTOP,) if used_in_desktop else ()
    title = clipped(name or _last(tail, "aiTitle") or command)
    mentions = tuple(key for key in sorted(origins) if key[1] not in os.path.basename(path))
    return facts._replace(title=title, named=name is not None, mentions=mentions, vetoes=vetoes)


def _directories(block: bytes) -> set[str]:
    """Return the working directories in a part of a transcript, with those from `--add-dir` and `/add-dir`."""
    lists = (parse_record(b"{%s}" % found) for found in set(_ADDED_DIRECTORIES.findall(block)))
    added = (path_at(path) for each in lists for path in list_at(each, "additionalWorkingDirectories"))
    return working_directories(block).union(filter(None, added))


def _mentions(block: bytes) -> Iterator[Key]:
    """Yield the keys of the sessions whose files it uses, and of the scratchpads and subagents that it names."""
    yield from (("subagent", *map(bytes.decode, found)) for found in set(_TASK_OUTPUT.findall(block)))
    for kind, *patterns in (("session", *_USED_SESSION), ("scratchpad", _EARLIER_ID, _USED_SCRATCHPAD)):
        yield from ((kind, key.decode()) for pattern in patterns for key in set(pattern.findall(block)))


def _other_folder(path: str, project: str | None) -> str | None:
    """Return the name of a transcript's folder if it is not the project's, as after the user has renamed both."""
    folder = path.rpartition("/projects/")[2].partition("/")[0]
    return folder if project and folder != folder_name(project) else None


class MentionSearch:
    """Finds the sessions whose files a transcript names. A repeated search reads only what has been appended."""

    def __init__(self, *, any_size: bool) -> None:
        self._any_size = any_size
        self._searched: dict[tuple[str, int], tuple[int, set[str]]] = {}  # By path and inode: the size, and the ids.

    def __call__(self, path: str) -> set[str]:
        with open_regular(path) as stream:
            status = os.fstat(stream.fileno())
            size, (done, found) = status.st_size, self._searched.get((path, status.st_ino), (0, set()))
            starts = range(max(0, done - _MENTION_BYTES) if done <= size else 0, size, _BLOCK_BYTES)
            for start in starts if self._any_size or size <= SEARCHED_BYTES else (*starts[:1], *starts[-2:]):
                stream.seek(start)
                found.update(key[1] for key in _mentions(stream.read(_BLOCK_BYTES + _MENTION_BYTES)))
        self._searched[path, status.st_ino] = size, found
        return found


def _follow_opening(record: Record, command: str | None) -> tuple[str | None, str | None]:
    """Return the first prompt if this record settles it, and the slash command that still awaits an answer.

    A command that the model answers is a prompt. One that Claude Code handles itself, such as /clear, is not.
    """
    if record.get("type") == "assistant":
        return command, None
    text = content_text(dig(record, "message", "content")) or ""
    if record.get("type") != "user" or record.get("isMeta") or not text.strip():
        return None, command
    if text.startswith("<local-command-"):
        return None, None
    if text.startswith(COMMAND_TAGS):
        return None, typed_command(text)
    return text, None


def typed_command(text: str) -> str | None:
    """Turn the tags that record a slash command back into what was typed."""
    name, arguments = _COMMAND_NAME.search(text), _COMMAND_ARGUMENTS.search(text)
    return f"/{name[1]} {arguments[1] if arguments else ''}".strip() if name else None


def _is_from_desktop(record: Record) -> bool:
    return record.get("entrypoint") in _DESKTOP_ENTRYPOINTS


def _has_desktop_turn(block: bytes) -> bool:
    markers = (b'"claude-desktop', b'"local-agent"')
    return any(_is_from_desktop(record) for marker in markers for record in records_with(marker, block))


def _last(tail: bytes, key: str) -> str | None:
    return next(filter(None, (text_at(record, key) for record in records_with(f'"{key}"'.encode(), tail))), None)


def _last_timestamp(tail: bytes) -> float | None:
    end = len(tail)
    while (end := tail.rfind(b'"timestamp"', 0, end)) >= 0:
        if (match := _TIMESTAMP.match(tail, end)) and (at := parse_time(match[1].decode("latin-1"))):
            return at
    return None
