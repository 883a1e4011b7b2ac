"""OpenCode, in its JSON, 1.x and 2.x formats. `source_of` also makes the source of a fork."""

import os
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.mounts import read_mounts
from reclaimd.host.presence import is_absent
from reclaimd.host.reader import Reader
from reclaimd.host.records import FINDER_FILE, list_at, read_document, text_at
from reclaimd.kinds import Kind
from reclaimd.model import Item, Note, Root, Verdict
from reclaimd.shapes import Shape
from reclaimd.sources.agents.opencode.files import list_files
from reclaimd.sources.agents.opencode.liveness import read_liveness
from reclaimd.sources.agents.opencode.placement import OpenCodePlacement
from reclaimd.sources.agents.opencode.sessions import StoreReview, describe, list_sessions
from reclaimd.sources.agents.opencode.store import Program, Store, newest_copy
from reclaimd.sources.agents.opencode.tables import read_backup, read_database, scheduled_sessions
from reclaimd.sources.agents.opencode.turns import read_turns
from reclaimd.sources.base import (
    UNKNOWN_LAYOUT,
    Agent,
    Conversations,
    Findings,
    Layout,
    Leak,
    Pile,
    Review,
    Search,
    Source,
    paths_of,
    read_pins,
    root_at,
    unreadable,
)
from reclaimd.sources.kit.databases import read_keeps
from reclaimd.sources.kit.locations import find
from reclaimd.sources.session import Session
from reclaimd.units import format_size

PROGRAM = Program(
    name="opencode",
    label="OpenCode",
    executables=("opencode", ".opencode", "opencode-cli"),
    database_variable="OPENCODE_DB",
    snapshots_off='set "snapshot": false in opencode.json ("snapshots" in OpenCode 2)',
)
_NAMED_DATABASE = "database "  # A root's role, followed by the file's name.
_CHANNELS = ("dev", "next", "beta", "local", "stable")
_PROJECT = "(?s:.+)"
_output = partial(Leak, kind=Kind.CACHE, group="shared tool output file", unclaimed="unclaimed tool output file")
# A killed `git gc` leaves these. The snapshots themselves stay: without one, undo deletes the user's file.
_pack = partial(Leak, name=r"tmp_pack_\w+", kind=Kind.CACHE, group="abandoned snapshot pack", shown_in="snapshot")
_LEAKS = (
    _output("data", "tool-output", r"(?a)tool_\w+", is_output=True),
    _output("data", f"shell/{_PROJECT}", r"(?a)sh_\w+\.out", is_output=True),
    Leak("data", "log", r".+\.log", Kind.LOG, "log"),
    _pack("data", f"snapshot/{_PROJECT}/objects/pack"),
    _pack("data", f"snapshot/{_PROJECT}/([0-9a-f]{{40}})/objects/pack"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class StoreFindings(Findings):
    stores: Sequence[Store]  # For `reclaimd subagents`.


def data_directories(program: Program, search: Search) -> Sequence[str]:
    return search.configured or [f"{search.env.data_home}/{program.name}"]


def _locate(program: Program, search: Search) -> Iterator[Root]:
    env, directories, variable = search.env, data_directories(program, search), program.database_variable
    roots = [root for path in directories for root in root_at("data", path)]
    named = "" if search.configured else env.path_variable(variable) or env.variables.get(variable, "")
    if named and not is_absent(database := os.path.join(directories[0], named)):
        folder, name = os.path.split(os.path.realpath(database))
        roots = [Root("data", os.path.realpath(directories[0])), Root(_NAMED_DATABASE + name, folder, owned=False)]
    if roots:
        yield from roots
        # Even where it does not exist yet: the first pin may come between a plan and its approval.
        # It is only read, and stays unresolved so that a link to a disk that is away is not taken for "no pins".
        yield Root("state", f"{env.state_home}/{program.name}", owned=False)


def _discover(program: Program, roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    stores: dict[str, Store] = {}
    sessions: list[Session] = []
    pinned, doubts = _read_pins(roots)
    for root in paths_of(roots, "data"):
        store = stores[root] = Store(program=program, root=root, has_outputs=_has_outputs(root, reader), pinned=pinned)
        for folder, path, is_in_use in _databases(program, root, roots, reader):
            if is_in_use:
                read_database(store, folder, path, reader)
            else:
                sessions.append(read_backup(store, folder, path, reader))
        woken, unknown = _read_wakeups(root, reader)
        store.scheduled |= woken
        sessions += list_files(store, reader)
        sessions += list_sessions(store, [*doubts, *unknown])

    def review(items: Sequence[Item], _unread: object) -> Review:
        reviews = [StoreReview(store, items) for store in stores.values()]
        by_root = dict(zip(stores, reviews, strict=True))
        # A named database may lie outside the data directory, and then there is only one of those.
        return Review(lambda item: by_root.get(item.targets[-1].root, reviews[0])(item))

    return StoreFindings(
        sessions=sessions,
        describe=lambda session: (
            Session() if session.id is None else describe(stores[session.key[0]], session.id, session.outputs, reader)
        ),
        review=review,
        items=[item for store in stores.values() for item in store.items],
        liveness=partial(read_liveness, program, list(stores.values()), reader.patience),
        notes=[note for store in stores.values() for note in (*store.notes, *_notes(store))],
        stores=list(stores.values()),
    )


def _has_outputs(root: str, reader: Reader) -> bool:
    """Say whether a data directory may contain any tool output."""
    try:
        shells = (f"shell/{project}" for project in reader.names(root, f"{root}/shell") if project != FINDER_FILE)
        return any(reader.names(root, f"{root}/{folder}") for folder in ("tool-output", *shells))
    except OSError:
        return True


def _databases(program: Program, data: str, roots: Sequence[Root], reader: Reader) -> list[tuple[str, str, bool]]:
    """List each database's root and path, and whether the program uses it. Any other may be the user's backup.

    Every channel has its own, and all share the files.
    """
    # A fork goes on using a channel's database that still has OpenCode's name.
    names = re.compile(rf"(?:{program.name}|opencode(?=-))(?:-(.+))?\.db")
    matches = filter(None, map(names.fullmatch, reader.names(data, data)))
    found = {f"{data}/{match[0]}": (data, match[1] in (None, *_CHANNELS)) for match in matches}
    for role, folder, _owned in roots:
        if role.startswith(_NAMED_DATABASE):
            path = os.path.join(folder, role.removeprefix(_NAMED_DATABASE))
            found[path] = data if path.startswith(f"{data}/") else folder, True
    return [(root, path, is_in_use) for path, (root, is_in_use) in found.items()]


def _read_keeps(program: Program, roots: Sequence[Root], reader: Reader) -> Iterator[Hashable]:
    pinned, doubts = _read_pins(roots)
    yield from (*pinned, *doubts)
    for data in paths_of(roots, "data"):
        woken, unknown = _read_wakeups(data, reader)
        yield from (*((data, session) for session in woken), *unknown)
        for root, path, is_in_use in _databases(program, data, roots, reader):
            yield from read_keeps(root, path, reader, scheduled_sessions) if is_in_use else [path]


def _read_wakeups(data: str, reader: Reader) -> tuple[set[str], list[Verdict]]:
    """Return the sessions that a wakeup or cron task of Kilo's will continue, or a veto if those cannot be listed."""
    try:
        tasks = find(f"{data}/storage", ["wakeup/*/*.json", "cron/*/*.json"], reader.mounts)
        return {path.split("/")[-2] for path in tasks}, []
    except OSError as error:
        return set(), [unreadable(f"{error.filename or data}, which may list scheduled sessions", error)]


def _read_pins(roots: Sequence[Root]) -> tuple[set[str], list[Verdict]]:
    """Return the pinned sessions, and a veto for each list of pins that cannot be read."""
    pins, doubts = set[str](), []
    for state in paths_of(roots, "state"):
        try:
            pins |= read_pins(path := f"{state}/session.json", "pinned")
            for path in find(state, ["*/tui/tabs.json"], read_mounts()):
                pins.update(_sessions_in_tabs(path))
        except (OSError, ValueError) as error:
            place = getattr(error, "filename", None) or path
            doubts.append(unreadable(f"{place}, which lists pinned sessions", error))
    return pins, doubts


def _sessions_in_tabs(path: str) -> Iterator[str]:
    """Yield the sessions in the tabs of 2.x. These outlast a restart, and take the place of its pins."""
    saved = read_document(os.path.realpath(path))
    by_directory = each if isinstance(each := saved.get("cwd"), dict) else {}
    for window in (saved.get("global"), *by_directory.values()):
        yield from filter(None, (text_at(tab, "sessionID") for tab in list_at(window, "tabs")))


def _notes(store: Store) -> Iterator[Note]:
    program = store.program
    if not store.has_sessions_in_a_known_place:
        yield Note(
            program.name,
            UNKNOWN_LAYOUT,
            f"{store.root} has neither {program.name}.db nor storage/session. If you have {program.label} sessions, "
            f"its layout may have changed, or they are elsewhere: set {program.database_variable}, or roots under "
            f"[harnesses.{program.name}].",
        )
    main = [each for key, facts in store.facts.items() if _is_main(store, key) for each in facts]
    events = sum(shrink.target.size_bytes for each in main for shrink in each.shrinks if not shrink.vetoes)
    if size := sum(target.size_bytes for each in main for target in each.rows) - events:
        yield Note(
            program.name,
            "main-sessions-kept",
            f"Main sessions use {format_size(size)} of rows, which are kept at any age "
            f"while keep.main_sessions lists {program.name}.",
            size,
        )


def _is_main(store: Store, key: str) -> bool:
    return not newest_copy(store.copies[key]).parent if key in store.copies else key in store.with_messages


def _watched(roots: Sequence[Root]) -> Iterator[str]:
    for root in paths_of(roots, "data"):
        yield from (root, f"{root}/storage/message", f"{root}/tool-output")


def _piles(program: Program) -> tuple[Pile, ...]:
    label = program.label
    return (
        Pile(
            "snapshot",
            f"{label}'s copies of your projects' files, for undo. Do not delete them: undo in a session whose snapshot "
            f"is missing deletes the edited file. To stop them growing, {program.snapshots_off}, which turns undo of "
            "files off.",
        ),
        Pile(
            f"{program.name}*.db*",
            f"Indexes and tables of {label}'s database that belong to no session. Never delete it.",
        ),
        Pile("worktree", f"Checkouts that {label} made for its sessions. They may contain the only copy of your work."),
        Pile("repos", f"Repositories that {label} has cloned."),
        Pile("bin", f"Language servers and tools that {label} has downloaded."),
    )


def source_of(program: Program) -> Source:
    return Source(
        label=program.label,
        kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG, Kind.CACHE, Kind.DATABASE, Kind.SHRINK}),
        locate=partial(_locate, program),
        discover=partial(_discover, program),
        leaks=_LEAKS,
        agent=Agent(
            programs=program.executables,
            variables=(program.database_variable, "XDG_DATA_HOME", "XDG_STATE_HOME"),
            session_variables=(f"{program.name.upper()}_SESSION_ID",),
            markers=(program.name.upper(), f"{program.name.upper()}_PID"),
        ),
        layout=Layout(
            watched=_watched, piles=_piles(program), runaways=(Pile("log/*.log", f"One of {program.label}'s logs."),)
        ),
        conversations=Conversations(
            keeps=partial(_read_keeps, program),
            shrink_shape=Shape.ROW_COPIES,
            turns=read_turns,
            resume=lambda item: [(program.name, "--session", f"{item.session}")],
            placement=OpenCodePlacement,
        ),
    )


SOURCE = source_of(PROGRAM)
