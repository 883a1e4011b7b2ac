"""The pi coding agent."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import (
    content_text,
    dig,
    head_records,
    open_regular,
    overlapping_blocks,
    parse_record,
    parse_time,
    path_at,
    read_document,
    records_with,
    text_at,
)
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root
from reclaimd.sources.base import (
    Agent,
    Conversations,
    Findings,
    Layout,
    Leak,
    Lister,
    Liveness,
    Pile,
    Search,
    Source,
    doubt,
    essential_root_at,
    paths_of,
    root_at,
    running,
)
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.sources.session import Session, file
from reclaimd.text import expand_home

# It renames its process as it starts.
_PROGRAMS = ("pi", "pi-rpc", "pi-coding-agent/dist/cli.js", "pi-coding-agent/dist/bundle/cli.js")
_AGENT, _MOVED, _TEMP = "agent", "moved sessions", "shared temp"
_PROJECT_FOLDER = re.compile(r"--.*--", re.DOTALL)
_TRANSCRIPT = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_([\w.-]+)\.jsonl")
_TOOL_OUTPUT = r"pi-bash-[0-9a-f]{16}\.log"
# A session whose folder is gone can be continued in another. Only the system prompt then names that.
_PROMPT_DIRECTORY = re.compile(rb'"cwd":\s*"<cwd>\\n((?:[^"\\]|\\.)+?)\\n</cwd>"')


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    for path in search.configured or (env.path_variable("PI_CODING_AGENT_DIR") or f"{env.home}/.pi/agent",):
        for agent in essential_root_at(_AGENT, path):
            yield agent
            with suppress(OSError, ValueError):  # `_hidden_folders` accounts for it.
                if (moved := _read_session_dir(agent.path, env)).startswith("/"):
                    yield from root_at(_MOVED, moved, owned=False)
    if search.configured:
        return
    if variable := env.path_variable("PI_CODING_AGENT_SESSION_DIR"):
        yield from (root._replace(owned=False) for root in essential_root_at(_MOVED, variable))
    if any(glob.iglob("pi-bash-*.log", root_dir=env.temp_dir)):
        yield from root_at(_TEMP, env.temp_dir, owned=False)


def _read_session_dir(agent: str, env: Environment) -> str:
    """Return the `sessionDir` setting, which may be empty or relative. Raises OSError or ValueError."""
    if is_absent(path := f"{agent}/settings.json"):
        return ""
    return expand_home(text_at(read_document(os.path.realpath(path)), "sessionDir") or "", env.home)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    lister = Lister("pi", reader)
    folders = {path: path for path in paths_of(roots, _MOVED)}  # These have no folder per project.
    for agent in paths_of(roots, _AGENT):
        projects = lister.matching(agent, f"{agent}/sessions", _PROJECT_FOLDER.fullmatch, Kind.TRANSCRIPT)
        folders |= dict.fromkeys(projects, agent)
    # A user can choose a session's id, and use it again in another project. So the key is the file's whole name.
    sessions = [
        Session(("session", match[0]), match[1], records=file(f"{folder}/{match[0]}"), untitled=match[0])
        for folder, root in folders.items()
        for match in filter(None, map(_TRANSCRIPT.fullmatch, lister.names(root, folder)))
    ]
    clash = doubt("another project has a transcript with its name")
    sessions += [
        Session(key, vetoes=(clash,)) for key, uses in Counter(each.key for each in sessions).items() if uses > 1
    ]
    hidden = [*lister.hidden(paths_of(roots, _AGENT) + paths_of(roots, _MOVED)), *_unseen_folders(roots, env)]
    return Findings(sessions=sessions, read=_read_transcript, hidden=hidden, items=lister.failures, liveness=_liveness)


def _unseen_folders(roots: Sequence[Root], env: Environment) -> Iterator[str]:
    """Yield the places that the settings name for sessions but that are not looked in, or the unreadable settings."""
    for agent in paths_of(roots, _AGENT):
        try:
            setting = _read_session_dir(agent, env)
            if setting and not setting.startswith("/"):
                yield f"each project's {setting}"
            elif setting and not (resolve(setting) in paths_of(roots, _MOVED) and os.path.isdir(setting)):
                yield setting
        except (OSError, ValueError):
            yield f"{agent}/settings.json"


def _read_transcript(path: str) -> Session:
    """Search the whole file, since a name or an output can be anywhere."""
    with open_regular(path) as stream:
        records = head_records(stream)
        header = next((each for each in records if each.get("type") == "session"), None)
        if (session := text_at(header, "id")) is None:
            raise ValueError("it does not start with a session's header")
        prompts = (dig(each, "message", "content") for each in records if dig(each, "message", "role") == "user")
        prompt = next(filter(None, map(content_text, prompts)), None)
        info, outputs, places, block = None, set(), set(), b""
        for block in overlapping_blocks(stream):
            outputs.update(re.findall(_TOOL_OUTPUT.encode(), block))
            places.update(_PROMPT_DIRECTORY.findall(block))
            infos = (each for each in records_with(b'"session_info"', block) if each.get("type") == "session_info")
            info = next(infos, info)
    name = (text_at(info, "name") or "").strip()
    return Session(
        id=session,
        title=name,
        prompt=prompt,
        untitled=f"Session {session}",
        last_activity=parse_time(text_at(next(records_with(b'"timestamp"', block), None), "timestamp")),
        project=path_at(header, "cwd"),
        directories=tuple(path_at(parse_record(b'{"cwd":"%s"}' % each), "cwd") for each in sorted(places)),
        outputs=tuple(output.decode() for output in outputs),
        named=bool(name),
    )


def _read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    for record in reader.records(item.path, b'"user"', b'"assistant"'):
        yield from turn_of(dig(record, "message", "role"), content_text(dig(record, "message", "content")))


def _liveness(table: ProcessTable) -> Liveness:
    """Keep everything while pi runs.

    pi takes no lock, holds no file and hides its arguments, and one process can open any project's session.
    """
    reasons = (f"{each} gives no sign of which session it is using" for each in table.programs(*_PROGRAMS))
    veto = next(map(running, reasons), None)
    return lambda _item: veto


SOURCE = Source(
    label="pi",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG}),
    locate=_locate,
    discover=_discover,
    leaks=(Leak(_TEMP, "", _TOOL_OUTPUT, Kind.LOG, "tool output", is_output=True),),
    agent=Agent(
        programs=_PROGRAMS,
        variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
        session_variables=("PI_SESSION_ID",),
        markers=("PI_CODING_AGENT",),
    ),
    layout=Layout(
        watched=lambda roots: [*(f"{agent}/sessions" for agent in paths_of(roots, _AGENT)), *paths_of(roots, _MOVED)],
        piles=(
            Pile("npm", "Packages that were installed for pi from npm."),
            Pile("git", "Packages that were installed for pi from git."),
            Pile("bin", "Search programs that pi has downloaded."),
        ),
    ),
    conversations=Conversations(turns=_read_turns, resume=lambda item: [("pi", "--session", item.path)]),
)
