"""Aider. It keeps a repository's history beside its settings and keys, so only exact names count."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from reclaimd.host.environment import Environment
from reclaimd.host.git import Git
from reclaimd.host.gitfiles import enclosing_checkouts, may_exist, open_checkout
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import head_lines, open_regular, overlapping_blocks, path_at
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Root, Verdict, is_within
from reclaimd.sources.base import (
    Agent,
    Conversations,
    Findings,
    Liveness,
    Search,
    Source,
    paths_of,
    root_at,
    running,
    uninspectable,
    unreadable,
)
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.sources.session import Form, Session, file, tree

_PROGRAMS = ("aider",)
_CHAT, _INPUT, _TRAFFIC = ".aider.chat.history.md", ".aider.input.history", ".aider.llm.history"
_TAGS = (".aider.tags.cache.v3", ".aider.tags.cache.v4")
_ALL_CONVERSATIONS = "every conversation in this project"
_PROMPT_MARK = b"#### "
_STARTED_IN = re.compile(rb"\n> Cur working dir: (.+)")  # It says so when that is not the top of the repository.


def _locate(search: Search) -> Iterator[Root]:
    home = search.env.home
    places = search.configured or (f"{home}/.aider", home, *search.projects)
    # Started in a subdirectory, it still writes at the top of the repository.
    tops = () if search.configured else (next(enclosing_checkouts(each), each) for each in search.projects)
    for place in dict.fromkeys((*places, *tops)):
        if os.path.basename(place) == ".aider":
            yield from root_at("home", place)
        elif any(os.path.lexists(f"{place}/{name}") for name in (_CHAT, _INPUT, _TRAFFIC, *_TAGS)):
            yield from root_at("project", place, owned=False)


def _discover(roots: Sequence[Root], _reader: Reader, env: Environment) -> Findings:
    sessions = [
        session._replace(vetoes=tuple(_tracked(Git(env), project, session)))
        for project in paths_of(roots, "project")
        for session in _in_project(project)
    ]
    for home in paths_of(roots, "home"):
        sessions.append(
            Session(
                (Kind.CACHE, home), kind=Kind.CACHE, paths=tree(f"{home}/caches"), title="Model prices and help index"
            )
        )
    return Findings(sessions=sessions, read=_read_history, liveness=_liveness)


def _in_project(project: str) -> Iterator[Session]:
    history = Session(
        (Kind.TRANSCRIPT, project), untitled="Chat history", note=_ALL_CONVERSATIONS, project=project, in_project=True
    )
    yield history._replace(records=file(f"{project}/{_INPUT}") + file(f"{project}/{_CHAT}"))
    traffic = history._replace(key=(Kind.LOG, project), records=file(f"{project}/{_TRAFFIC}"), title="Model traffic")
    # It repeats every conversation, so without the chat history it is their only copy.
    yield traffic._replace(kind=Kind.LOG, note=None) if os.path.lexists(f"{project}/{_CHAT}") else traffic
    tags = tuple((Form.TREE, f"{project}/{name}") for name in _TAGS)
    yield Session(
        (Kind.CACHE, project), None, Kind.CACHE, tags, title="Repository map", project=project, in_project=True
    )


def _tracked(git: Git, project: str, session: Session) -> Iterator[Verdict]:
    """Keep files that the user has added to git. Deleting them would be a change to the project."""
    paths = [path for _form, path in (*session.paths, *session.records) if os.path.lexists(path)]
    try:
        checkout = open_checkout(next(enclosing_checkouts(project), project)) if paths else None
        if checkout and may_exist(f"{checkout.repository.git_dir}/index"):
            names = (f":(literal){os.path.relpath(path, checkout.path)}" for path in paths)
            if git.ask_of_index(checkout.repository, "ls-files", "--", *names):
                yield Verdict(Classification.PROTECTED, "git tracks it")
    except (OSError, ValueError) as error:
        yield unreadable("cannot tell whether git tracks it", error)


def _read_history(path: str) -> Session:
    if os.path.basename(path) != _CHAT:
        return Session()
    with open_regular(path) as stream:
        typed = (line.removeprefix(_PROMPT_MARK) for line in head_lines(stream) if line.startswith(_PROMPT_MARK))
        prompt = next((line for line in typed if line.strip() and not line.startswith(b"/")), b"")
        started_in = {each.rstrip() for block in overlapping_blocks(stream) for each in _STARTED_IN.findall(block)}
    directories = tuple(path_at(os.fsdecode(each)) for each in sorted(started_in))
    return Session(prompt=prompt.decode(errors="replace").strip(), directories=directories)


def _read_turns(item: Item, reader: TurnReader) -> Iterator[Turn]:
    if os.path.basename(item.path) == _CHAT:
        lines = (line for block in reader.blocks(item.path) for line in block.splitlines())
        for role, said in groupby(lines, _speaker_of):
            text = b"\n".join(line.removeprefix(_PROMPT_MARK).rstrip() for line in said)
            yield from turn_of(role, text.decode(errors="replace").strip())


def _speaker_of(line: bytes) -> str | None:
    """Return the role that wrote a line. Aider's own output is quoted, and the model's is not marked at all."""
    if line.startswith((b"> ", b"# aider chat started")):
        return None
    return "user" if line.startswith(_PROMPT_MARK) else "assistant"


def _liveness(table: ProcessTable) -> Liveness:
    """Keep the items of each project in which Aider runs. It holds no lock and keeps its history closed."""
    processes = [
        *table.programs(*_PROGRAMS),
        *(each for each in table.processes if each.arguments[1:3] == ("-m", "aider")),
    ]
    unknown = uninspectable(processes)

    def liveness(item: Item) -> Verdict | None:
        for process in () if unknown else processes:
            if item.project is None:
                return running(f"{process} may be using it")
            if is_within(process.directory or "", item.project) or process.directory in item.directories:
                return running(f"{process} runs in its project")
        return unknown

    return liveness


SOURCE = Source(
    label="Aider",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG, Kind.CACHE}),
    locate=_locate,
    discover=_discover,
    per_project=True,
    agent=Agent(programs=_PROGRAMS),
    conversations=Conversations(turns=_read_turns),
)
