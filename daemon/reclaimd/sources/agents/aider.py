"""Aider. It keeps a repository's history beside its settings and keys, so only exact names count."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import enclosing_checkouts
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import head_lines, open_regular
from reclaimd.kinds import Kind
from reclaimd.model import Item, Root, Target, Verdict, is_within, item_id, newest
from reclaimd.sources.base import (
    PROMPT_CHARACTERS,
    Findings,
    Liveness,
    Search,
    Source,
    paths_of,
    present,
    root_at,
    running,
    uninspectable,
    unreadable,
)
from reclaimd.sources.kit.turns import Turn, TurnReader, turn_of
from reclaimd.text import one_line

_PROGRAMS = ("aider",)
HARNESS = "aider"
_CHAT, _INPUT, _TRAFFIC = ".aider.chat.history.md", ".aider.input.history", ".aider.llm.history"
_TAGS = (".aider.tags.cache.v3", ".aider.tags.cache.v4")
_ALL_CONVERSATIONS = "every conversation in this project"
_PROMPT_MARK = b"#### "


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


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    items = [item for project in paths_of(roots, "project") for item in _project_items(project, reader)]
    for home in paths_of(roots, "home"):
        if caches := present(reader.tree(home, f"{home}/caches")):
            items.append(_item(Kind.CACHE, "Model prices and help index", caches))
    return Findings(items=items, liveness=_liveness)


def _project_items(project: str, reader: Reader) -> Iterator[Item]:
    chat = reader.file(project, f"{project}/{_CHAT}")
    if history := present(reader.file(project, f"{project}/{_INPUT}"), chat):
        prompt, vetoes = None, []
        try:
            prompt = reader.remember(chat, _first_prompt) if chat and not chat.problem else None
        except OSError as error:
            vetoes.append(unreadable(history[-1].path, error))
        item = _item(Kind.TRANSCRIPT, one_line(prompt or "Chat history"), history, project)
        yield item._replace(prompt=prompt, note=_ALL_CONVERSATIONS, vetoes=tuple(vetoes))
    if traffic := present(reader.file(project, f"{project}/{_TRAFFIC}")):
        item = _item(Kind.LOG, "Model traffic", traffic, project)
        # It repeats every conversation, so without the chat history it is their only copy.
        yield item if chat else item._replace(kind=Kind.TRANSCRIPT, note=_ALL_CONVERSATIONS)
    if tags := present(*(reader.tree(project, f"{project}/{name}") for name in _TAGS)):
        yield _item(Kind.CACHE, "Repository map", tags, project)


def _item(kind: Kind, title: str, targets: tuple[Target, ...], project: str | None = None) -> Item:
    return Item(
        id=item_id(HARNESS, kind, targets[0].root),
        harness=HARNESS,
        kind=kind,
        title=title,
        targets=targets,
        last_activity=newest(targets),
        project=project,
        in_project=project is not None,
    )


def _first_prompt(path: str) -> str | None:
    with open_regular(path) as stream:
        typed = (line.removeprefix(_PROMPT_MARK) for line in head_lines(stream) if line.startswith(_PROMPT_MARK))
        prompt = next((line for line in typed if line.strip() and not line.startswith(b"/")), None)
    return prompt.decode(errors="replace").strip()[:PROMPT_CHARACTERS] if prompt else None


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
            if is_within(process.directory or "", item.project):
                return running(f"{process} runs in its project")
        return unknown

    return liveness


SOURCE = Source(
    label="Aider",
    programs=_PROGRAMS,
    kinds=frozenset({Kind.TRANSCRIPT, Kind.LOG, Kind.CACHE}),
    locate=_locate,
    discover=_discover,
    turns=_read_turns,
    per_project=True,
)
