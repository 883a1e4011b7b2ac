"""Makes each Claude Code session's scattered files into its transcript, subagent, scratchpad and log items."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from reclaimd.host.cache import Found
from reclaimd.host.fingerprints import digest
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Target, Verdict, item_id, newest
from reclaimd.sources.agents.claude.listing import AGENT, HARNESS, Listing, Part
from reclaimd.sources.agents.claude.retention import Retention
from reclaimd.sources.agents.claude.transcript import Transcript, read_transcript
from reclaimd.sources.base import belonging_to, doubt, loose, may_precede, other_directories, present, unreadable
from reclaimd.text import one_line

FOLDER_NAME_LIMIT = 200  # A longer project name is cut here, and a hash is added.
IN_DESKTOP = Verdict(
    Classification.PROTECTED, "it belongs to Claude Desktop, which would go on listing it; delete it there"
)
_UNREAD = Transcript(
    session=None,
    project=None,
    directories=[],
    branch=None,
    prompt=None,
    title=None,
    named=False,
    desktop=False,
    first_record=None,
    last_record=None,
)


@dataclass(slots=True)
class _Files:
    """The files of one session or subagent."""

    records: list[Target] = field(default_factory=list)
    sides: list[Target] = field(default_factory=list)
    vetoes: list[Verdict] = field(default_factory=list)


@dataclass(slots=True)
class _Family:
    """Everything that bears one session's id."""

    own: _Files = field(default_factory=_Files)
    agents: defaultdict[str, _Files] = field(default_factory=lambda: defaultdict(_Files))
    scratch: list[Target] = field(default_factory=list)
    logs: list[Target] = field(default_factory=list)
    named: bool = False


def find_sessions(listing: Listing, retention: Mapping[str, Retention], reader: Reader) -> list[Item]:
    shared = digest([ascii((retention, listing.hidden, listing.unattributed))])
    items: list[Item] = []
    for session, listed in listing.paths.items():
        if reader.only_sessions is None or session in reader.only_sessions:
            inputs = digest([shared, ascii(listing.jobs.get(session)), *[path for _part, _root, path in listed]])
            build = partial(_build_family, session, listing, retention, reader)
            items += reader.reuse(f"session {session}", inputs, build).items
    return _with_task_outputs(items, listing, reader) + listing.lister.failures


def _build_family(session: str | None, listing: Listing, retention: Mapping[str, Retention], reader: Reader) -> Found:
    family = _measure(session, listing, reader)
    own, orphan = family.own, not family.own.records
    facts = _read(own, any_size=reader.cache is None)  # Only a scan has a cache.
    is_unread = any(record.problem for record in own.records) or any(veto.failed_read for veto in own.vetoes)
    lost = [doubt(f"its session may be in {listing.hidden}, which cannot be read")] if listing.hidden and orphan else []
    desktop = [IN_DESKTOP] if facts["desktop"] else []
    own.vetoes += [*filter(None, [listing.jobs.get(session)]), *lost, *_maybe_parent(own, facts, listing), *desktop]
    items = list(_session_items(session, family, facts, retention)) if session else []
    head = next(iter(items), None)
    for agent, files in family.agents.items():
        if files.records:
            item = belonging_to(head, _subagent_item(session, agent, files, orphan))
            nameless = [] if session else [doubt("it names no session")]
            items.append(item._replace(vetoes=(*item.vetoes, *nameless, *lost, *desktop)))
    # A log has its session's project, so while that cannot be read it could be in a kept one.
    unknown = (doubt("its session cannot be read"),) if is_unread or lost else ()
    items += [
        belonging_to(head, loose(HARNESS, Kind.LOG, log, "debug log", session=session, vetoes=unknown))
        for log in family.logs
    ]
    return Found(items)


def _measure(session: str | None, listing: Listing, reader: Reader) -> _Family:
    family = _Family()
    for part, root, path in listing.paths[session]:
        match part:
            case Part.TRANSCRIPT:
                family.own.records += present(reader.file(root, path))
            case Part.FOLDER:
                _measure_folder(family, root, path, reader)
            case Part.FLAT_SUBAGENT:
                agent = os.path.basename(path).removeprefix("agent-").removesuffix(".jsonl")
                family.agents[agent].records += present(reader.file(root, path))
            case Part.SIDE_TREE:
                family.own.sides += present(reader.tree(root, path))
            case Part.SIDE_FILE:
                family.own.sides += present(reader.file(root, path))
            case Part.SCRATCHPAD:
                family.scratch += present(reader.tree(root, path))
            case Part.DEBUG_LOG:
                family.logs += present(reader.file(root, path))
    return family


def _measure_folder(family: _Family, root: str, folder: str, reader: Reader) -> None:
    own, nest = family.own, f"{folder}/subagents"
    try:
        names = reader.names(root, folder)
        nested = reader.names(root, nest) if "subagents" in names else None
    except OSError as error:
        own.sides += present(reader.empty_directory(root, folder))
        own.vetoes.append(unreadable(error.filename or folder, error))
        return
    family.named |= "custom-title.json" in names
    if nested is None:
        own.sides += present(reader.tree(root, folder))
        return
    agents = {match[1] for match in map(AGENT.fullmatch, nested) if match}
    for name in nested:
        agent, _, suffix = name.removeprefix("agent-").partition(".")
        if agent in agents and AGENT.fullmatch(name):
            family.agents[agent].records += present(reader.file(root, f"{nest}/{name}"))
        else:
            owner = family.agents[agent] if agent in agents and suffix == "meta.json" else own
            owner.sides += present(reader.entry(root, f"{nest}/{name}"))
    own.sides += present(*(reader.entry(root, f"{folder}/{name}") for name in names if name != "subagents"))
    own.sides += present(reader.empty_directory(root, nest), reader.empty_directory(root, folder))


def _read(files: _Files, *, any_size: bool = False) -> Transcript:
    """Read an id's transcripts. The facts come from the first, and any that cannot be read adds a veto."""
    read = []
    for record in (record for record in files.records if not record.problem):
        try:
            read.append(read_transcript(record.path, any_size=any_size))
        except (OSError, ValueError) as error:
            files.vetoes.append(unreadable(record.path, error))
    if len(read) > 1:
        last = max(each["last_record"] or 0 for each in read)
        named, desktop = any(each["named"] for each in read), any(each["desktop"] for each in read)
        places = (place for each in read for place in (each["project"], *each["directories"]))
        directories = list(other_directories(read[0]["project"], *places))
        return {**read[0], "directories": directories, "named": named, "desktop": desktop, "last_record": last}
    return read[0] if read else _UNREAD


def _maybe_parent(own: _Files, facts: Transcript, listing: Listing) -> list[Verdict]:
    folders = {os.path.dirname(record.path) for record in own.records} if listing.unattributed else ()
    for agent in listing.unattributed:
        if os.path.dirname(agent.path) in folders and may_precede(facts["first_record"], agent.mtime):
            return [doubt(f"it may be the parent of {agent.path}, which cannot be read")]
    return []


def _session_items(
    session: str, family: _Family, facts: Transcript, retention: Mapping[str, Retention]
) -> Iterator[Item]:
    own, own_id = family.own, item_id(HARNESS, "session", session)
    title = one_line(facts["title"] or facts["prompt"] or f"{'Session' if own.records else 'Lost session'} {session}")
    targets = (*own.sides, *own.records)
    last_activity = newest(targets, facts["last_record"])
    if targets:
        record = targets[-1]
        yield Item(
            id=own_id,
            harness=HARNESS,
            kind=Kind.TRANSCRIPT,
            title=title,
            targets=targets,
            last_activity=last_activity or os.lstat(record.path).st_mtime,
            session=session,
            project=facts["project"],
            directories=tuple(facts["directories"]),
            branch=facts["branch"],
            prompt=facts["prompt"],
            orphan=not own.records,
            vetoes=tuple(own.vetoes),
            named=facts["named"] or (family.named and bool(own.records)),
            swept_at=retention[record.root].swept_at(record.mtime, desktop=facts["desktop"]) if own.records else None,
        )
    if scratch := family.scratch:
        yield Item(
            id=item_id(HARNESS, "scratchpad", session),
            harness=HARNESS,
            kind=Kind.SCRATCHPAD,
            title=title,
            targets=tuple(scratch),
            last_activity=newest(scratch, last_activity, *(newest(files.records) for files in family.agents.values())),
            session=session,
            project=facts["project"],
            directories=tuple(facts["directories"]),
            branch=facts["branch"],
            orphan=not own.records,
            project_hint=scratch[0].path.split("/")[-2][:FOLDER_NAME_LIMIT] if len(scratch) == 1 else None,
            owner=own_id,
            vetoes=() if targets else tuple(own.vetoes),
        )


def _subagent_item(parent: str | None, agent: str, files: _Files, orphan: bool) -> Item:
    facts = _read(files)
    targets = (*files.sides, *files.records)
    return Item(
        id=item_id(HARNESS, "subagent", parent or "", agent),
        harness=HARNESS,
        kind=Kind.SUBAGENT,
        title=one_line(facts["prompt"] or f"Subagent {agent}"),
        targets=targets,
        last_activity=newest(targets, facts["last_record"]),
        session=agent,
        parent=parent,
        project=facts["project"],
        directories=tuple(facts["directories"]),
        branch=facts["branch"],
        prompt=facts["prompt"],
        orphan=orphan,
        owner=parent and item_id(HARNESS, "session", parent),
        vetoes=tuple(files.vetoes),
    )


def _with_task_outputs(items: Sequence[Item], listing: Listing, reader: Reader) -> list[Item]:
    """Add the outputs that older releases keep together by project. A subagent's is a link to its transcript."""
    result, subagents = list(items), defaultdict(list)
    for position, item in enumerate(items if listing.task_outputs else ()):
        if item.kind is Kind.SUBAGENT:
            subagents[f"{item.session}.output"].append(position)
    for output in present(*(reader.file(root, path, link_ok=True) for root, path in listing.task_outputs)):
        if len(owners := subagents[os.path.basename(output.path)]) == 1:
            owner = result[owners[0]]
            last_activity = newest([output], owner.last_activity)
            result[owners[0]] = owner._replace(targets=(output, *owner.targets), last_activity=last_activity)
        else:
            result.append(loose(HARNESS, Kind.SCRATCHPAD, output, "task output"))
    return result
