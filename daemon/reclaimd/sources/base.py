"""What a source is, and the few shapes of item that every source builds."""

import os
import re
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.aside import SetAside
from reclaimd.host.environment import Environment
from reclaimd.host.mounts import check_answering, resolve
from reclaimd.host.presence import is_absent
from reclaimd.host.processes import Process, ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import read_document
from reclaimd.host.roots import why_unavailable
from reclaimd.kinds import Kind
from reclaimd.model import Advice, Classification, Item, Note, Root, Target, Verdict, item_id
from reclaimd.settings import OwnPile
from reclaimd.shapes import Shape
from reclaimd.sources.kit.placement import Placement
from reclaimd.sources.kit.turns import Turn, TurnReader
from reclaimd.sources.kit.usage import Usage
from reclaimd.sources.session import Session, file
from reclaimd.units import HOUR

# Claude Code and Copilot keep the capitals of `--session-id $(uuidgen)` on a Mac.
UUID = r"[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}"
PROMPT_CHARACTERS = 1000
UNKNOWN_LAYOUT = "unknown-layout"  # The code of a note that sessions may lie where they are not looked for.
EARLY_SWEEP = "early-sweep"  # The code of a note that a project's or managed setting makes its harness delete sooner.
TEMP_ROLE = "temp"  # The role of a root that holds scratchpads, in the temporary directory.
_PIN_FILE_BYTES = 64 * 2**20  # An app keeps the rest of its state in the same file.
_TIME_ZONES_SECONDS = 26 * HOUR  # Some names contain a local time, and zones lie this far apart.

# Says whether an item's session is running or cannot be judged. Held files are checked for every source elsewhere.
Liveness = Callable[[Item], Verdict | None]


class Pile(NamedTuple):
    """Something that a harness is known to keep, and that can grow large."""

    pattern: str  # A glob for the last segments of its path.
    text: str  # What it is, in plain sentences.


class Leak(NamedTuple):
    """A sort of log, cache or leftover that a harness writes. Each match is judged alone."""

    role: str  # Of the roots that it lies in. In one that others share, only the user's own files count.
    folder: str  # Its path below the root. A segment in parentheses is a regular expression.
    name: str  # A regular expression.
    kind: Kind
    group: str  # A `Group.key`.
    wording: str = ""
    trees: bool = False
    by_project: bool = False  # The first folder below the root is named after a project's path.
    shown_in: str | None = None  # The folder under which all are shown together, if not each in its own.
    # It is a tool's output, and belongs to the sessions that mention it: by its name, or the first group of `name`.
    # An output that no session mentions is a `log` whatever `kind` says, since nothing brings it back.
    is_output: bool = False
    unclaimed: str = ""  # If set, such outputs are orphans, and this is their `Group.key`.
    written_at: Callable[[Target], float] = lambda output: output.mtime  # The earliest that it may have been written.
    # Finds the sessions of an output that none mentions. It is given a way to look up those that mention another name.
    guess_users: Callable[[Target, Callable[[str], Iterable[Item]]], Iterable[Item]] = lambda _output, _users: ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    env: Environment
    configured: Sequence[str] = ()  # The `roots` setting. If given, it replaces all but the places of old versions.
    projects: Sequence[str] = ()  # Canonical. Only for a source that is `per_project`.
    mounts: Container[str] | None = None  # The mount points, if they have been read already.
    set_aside: Sequence[SetAside] = ()
    for_cleanup: bool = False  # `reclaimd cleanup` looks in fewer places than a scan.
    # For finding idle projects: the owned roots of the stores, and the last session in each directory.
    stores: Sequence[str] = ()
    worked_at: Mapping[str, float] = field(default_factory=dict)
    idle_before: float = 0.0
    offers_projects: bool = False
    piles: Callable[[], Sequence[OwnPile]] = tuple  # The user's own. It raises if a pattern is refused.


class Review(NamedTuple):
    """What a source concludes from all its sessions together."""

    # More facts about a session or a tool output: its `project`, `vetoes`, `named`, `pinned_as` or `swept_at`.
    facts: Callable[[Item], Session | None] = lambda _item: None
    withdrawn: Container[str] = ()  # The ids of items that are not to be listed after all.
    notes: Sequence[Note] = ()
    advice: Callable[[], Iterable[Advice]] = tuple


def sweep_review(times: Mapping[str, float], notes: Sequence[Note]) -> Review:
    """Say when the harness itself will delete each session, by item id. The notes say why that is early."""
    return Review(lambda item: Session(swept_at=times[item.id]) if item.id in times else None, notes=notes)


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    sessions: Iterable[Session] = ()
    # Describes the contents of one of a session's `folders`. A repeat scan calls it only if the session has changed.
    list_folder: Callable[[str], Iterable[Session]] = lambda _folder: ()
    # Reads one of their records. If it raises OSError or ValueError, the session stays and the error is the reason.
    read: Callable[[str], Session] | None = None
    # Adds the facts that are spread over a session's files, once those are measured. It must not raise. It is not
    # called for a session that is reused from the index, and one with a `failed_read` veto is never reused.
    describe: Callable[[Session], Session] | None = None
    # Places that may contain more sessions but cannot be read, which keeps whatever looks abandoned.
    hidden: Sequence[str] = ()
    # For what depends on other sessions, or on the disk outside the roots, and so is never reused from the index.
    # It is given the finished sessions, and the paths of the records that cannot be read.
    review: Callable[[Sequence[Item], Collection[str]], Review] | None = None
    items: Sequence[Item] = ()  # What is not a session, such as free space in a database.
    in_idle_projects: Sequence[Item] = ()  # What `--idle-projects` would add. A report gives only its size.
    # Called with each new process table: once by a scan, and again and again while a plan is applied.
    liveness: Callable[[ProcessTable], Liveness] = lambda _table: lambda _item: None
    # Called just before each item is deleted, to check what lies outside its targets and their fingerprints.
    recheck: Callable[[Item], Verdict | None] = lambda _item: None
    notes: Sequence[Note] = ()
    # Called only for a report, since it may take time. It must not raise for what cannot be read.
    advice: Callable[[], Iterable[Advice]] = tuple

    def plus(self, parts: Iterable["Findings"]) -> "Findings":
        """Add the sessions, items and notes that were found in parts of the store, such as each home or database."""
        every = [self, *parts]
        return replace(
            self,
            sessions=[session for each in every for session in each.sessions],
            items=[item for each in every for item in each.items],
            notes=[note for each in every for note in each.notes],
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """How a harness shows among processes."""

    programs: tuple[str, ...] = ()  # Its executables and scripts. Alerts count their files as an agent's.
    variables: tuple[str, ...] = ()  # They move its roots, and a service would not inherit them.
    session_variables: tuple[str, ...] = ()  # They tell a command which session runs it.
    markers: tuple[str, ...] = ()  # Only it sets these variables, for the commands that it runs.
    sandbox_variables: tuple[str, ...] = ()  # It sets one of these for a command in its sandbox.
    skills_home: Callable[[Environment], str | None] = lambda _env: None  # If it does not read ~/.agents/skills.


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """What else is known about a harness's roots."""

    watched: Callable[[Sequence[Root]], Iterable[str]] = lambda _roots: ()  # Directories where new sessions appear.
    guests: tuple[str, ...] = ()  # Harnesses that keep their roots inside its own. Their bytes are not its "other".
    piles: tuple[Pile, ...] = ()  # Entries at the top of its roots that belong to no item, and are no sign of change.
    runaways: tuple[Pile, ...] = ()  # Parts of its items that the user can empty without losing a conversation.
    locations: tuple[str, ...] = ()  # Where its roots would be, as `sources/kit/locations.py` reads them.


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversations:
    """How a harness's conversations are read, resumed, kept, archived and swept."""

    turns: Callable[[Item, TurnReader], Iterable[Turn]] = lambda _item, _reader: ()  # Reads what was said.
    # The command lines that resume a main session, each as its words.
    resume: Callable[[Item], Sequence[Sequence[str]]] = lambda _item: ()
    root_variable: str | None = None  # Set to the root of a session's record, it makes the harness look there.
    # Reads the pins and other keeps that lie outside its items' files, as values to compare. What cannot be read gives
    # a value too. An apply looks at the stores again when a new value appears, so it must be quick.
    keeps: Callable[[Sequence[Root], Reader], Iterable[Hashable]] = lambda _roots, _reader: ()
    usage: Usage | None = None  # How to keep the token counts of its transcripts.
    placement: type[Placement] | None = None  # Fits archived rows back in. Without one, its rows are not archived.
    rows_only_index: bool = False  # Its rows only index its files, so an archive of the files loses nothing.
    forks_need_source: bool = False  # A fork is not whole without the files of the session it was forked from.
    shrink_shape: Shape | None = None  # The shape of its shrinks' targets, for totals that know only the kind.
    sweep_remedy: str = ""  # How to stop the harness deleting sessions at `Session.swept_at`.
    swept_parts: str = ""  # What it deletes of a session then, if not the whole.
    remarks: Callable[[Sequence[Item]], Iterable[str]] = lambda _deleted: ()  # For the receipt.


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """All that reclaimd knows about one harness or pile."""

    label: str
    kinds: frozenset[Kind]
    locate: Callable[[Search], Iterable[Root]]  # Nothing if the harness is not installed.
    # Looks only under these roots: when a plan is applied they are the manifest's, not this environment's.
    discover: Callable[[Sequence[Root], Reader, Environment], Findings] = lambda _roots, _reader, _env: Findings()
    leaks: tuple[Leak, ...] = ()
    agent: Agent = Agent()
    layout: Layout = Layout()
    conversations: Conversations = Conversations()
    on_request: bool = False  # It is scanned only when `--kind` or `--harness` names it.
    per_project: bool = False  # It looks in the projects that settings and other sources' sessions name.
    # Other work uses its piles too. They count apart from what agents hold, and only on a machine that has an agent.
    shared: bool = False
    # For a receipt: says what has changed under these roots, now that these trees are deleted.
    after_apply: Callable[[Sequence[Root], Sequence[Target], Environment], Iterable[str]] | None = None
    # Finds more Cargo projects for it to look in, beside the repository that `cleanup` was given.
    crates_beside: Callable[[str, Environment], Iterable[str]] | None = None

    def roots(self, search: Search, more: Sequence[str]) -> tuple[Root, ...]:
        """Locate its roots, and those in the homes that the `more_roots` setting adds."""
        added = self.locate(replace(search, configured=more)) if more else ()
        return tuple(dict.fromkeys([*self.locate(search), *added]))


def root_at(role: str, path: str, *, owned: bool = True, mounts: Container[str] | None = None) -> Iterator[Root]:
    """Yield the canonical root at a path, if there is one. An unreadable one counts, so that scans report it."""
    root = Root(role, resolve(path, mounts), owned)
    try:
        os.stat(root.path)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError:
        pass
    yield root


def essential_root_at(role: str, path: str) -> Iterator[Root]:
    """Like `root_at`, for the root whose sessions own files under other roots.

    Raises OSError if it may be there but cannot be reached, since those files would then look abandoned.
    """
    roots = list(root_at(role, path))  # First, since it does not hang on a mount that is silent.
    if not is_absent(path):
        yield from roots


def vanished(roots: Iterable[str]) -> str | None:
    """Return a root that is empty, or has gone since the plan was made, as when its disk is not mounted."""
    return next(filter(why_unavailable, roots), None)


def temp_root_at(role: str, path: str, env: Environment) -> Iterator[Root]:
    """Yield a root in /tmp only if it is this user's own directory and no link. Anyone can make a name there."""
    if os.path.isdir(path) and not os.path.islink(path) and is_own(path, env.uid):
        yield from root_at(role, path)


def is_own(path: str, uid: int) -> bool:
    try:
        return os.lstat(path).st_uid == uid
    except OSError:
        return False


def paths_of(roots: Iterable[Root], role: str) -> list[str]:
    return [root.path for root in roots if root.role == role]


def present(*targets: Target | None) -> tuple[Target, ...]:
    return tuple(filter(None, targets))


def clipped(prompt: str | None) -> str | None:
    return prompt and prompt[:PROMPT_CHARACTERS]


def other_directories(project: str | None, *directories: str | None) -> tuple[str, ...]:
    """Return the value of `Item.directories`: each of these once, but not the project itself."""
    return tuple(each for each in dict.fromkeys(directories) if each and each != project)


def remote_address(recorded: str | None) -> str | None:
    """Return the value of `Details.remote`: the address without its user and password, since items are stored."""
    return recorded and re.sub(r"(?<=://)[^/]*@", "", recorded[:PROMPT_CHARACTERS], count=1)


def read_pins(path: str, key: str) -> set[str]:
    """Read a harness's list of pinned sessions from a JSON file, which may be a link or not exist.

    Raises OSError or ValueError if the pins cannot be known.
    """
    if is_absent(path):
        return set()
    pinned = read_document(os.path.realpath(path), _PIN_FILE_BYTES).get(key, [])
    if not isinstance(pinned, list) or not all(isinstance(each, str) for each in pinned):
        raise ValueError(f"`{key}` is not a list of ids")
    return set(pinned)


def may_precede(earlier: float | None, later: float | None) -> bool:
    """Whether one moment may lie before another. It may if either is unknown.

    A file can need only what existed when it was written, which limits what an unreadable one holds back.
    """
    return not earlier or not later or earlier <= later + _TIME_ZONES_SECONDS


def running(reason: str) -> Verdict:
    return Verdict(Classification.RUNNING, reason)


def listed(reason: str) -> Verdict:
    """Make the veto of a session that its harness lists, as a job for example. It also keeps the session's parts."""
    return Verdict(Classification.PROTECTED, reason, listed=True)


def doubt(reason: str) -> Verdict:
    return Verdict(Classification.AMBIGUOUS, reason)


def unreadable(path: str, error: BaseException) -> Verdict:
    return Verdict(Classification.AMBIGUOUS, f"{path}: {cause_of(error)}", failed_read=True)


def uninspectable(processes: Iterable[Process]) -> Verdict | None:
    """Return a veto if one of a harness's processes cannot be read, since it could be using any session."""
    return next((doubt(f"cannot see what {each} is using") for each in processes if not each.readable), None)


def read_early(root: str, path: str, read: Callable[[str], Session], reader: Reader) -> Session | None:
    """Read a record for a source that cannot tell its session by its name. Return None if the file has just gone."""
    if (record := reader.file(root, path)) is None:
        return None
    try:
        facts = Session() if record.problem else reader.remember(record, read)
    except (OSError, ValueError) as error:
        facts = Session(vetoes=(unreadable(path, error),))
    return facts._replace(records=file(path))


def unrecognised(harness: str, kind: Kind, root: str, path: str, veto: Verdict) -> Item:
    """Make an item for something that could not be read or understood."""
    try:
        check_answering(path)
        mtime = os.lstat(path).st_mtime
    except OSError:
        mtime = 0.0
    return Item(
        id=item_id(harness, "unrecognised", path),
        harness=harness,
        kind=kind,
        title=os.path.basename(path),
        # Its bytes were not measured, so as a bare directory it leaves them to "other".
        targets=(Target(root, path, Shape.EMPTY_DIRECTORY, mtime=mtime, entries=0),),
        last_activity=mtime,
        vetoes=(veto,),
    )


class Lister:
    """Lists a harness's directories, turning each that cannot be listed into an ambiguous item."""

    def __init__(self, harness: str, reader: Reader) -> None:
        self._harness, self._reader = harness, reader
        self.failures: list[Item] = []

    def names(self, root: str, directory: str, kind: Kind = Kind.TRANSCRIPT) -> list[str]:
        try:
            return self._reader.names(root, directory)
        except NotADirectoryError:
            return []
        except OSError as error:
            place = error.filename or directory
            if all(item.path != place for item in self.failures):
                self.failures.append(unrecognised(self._harness, kind, root, place, unreadable(place, error)))
            return []

    def hidden(self, roots: Iterable[str]) -> list[str]:
        """Return the value of `Findings.hidden`: what could not be listed so far, and a root that has gone."""
        return [*(item.path for item in self.failures), *filter(None, [vanished(roots)])]

    def matching(self, root: str, directory: str, matches: Callable[[str], object], kind: Kind) -> list[str]:
        return [f"{directory}/{name}" for name in self.names(root, directory, kind) if matches(name)]
