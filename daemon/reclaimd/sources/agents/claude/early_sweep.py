"""Finds the project or managed settings that make Claude Code delete conversations sooner.

A project's `cleanupPeriodDays` outranks the user's, and a session in that project then sweeps every project.
"""

import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import Record, head_lines, open_regular, parse_record, path_at, read_document
from reclaimd.model import Item, Note, is_within
from reclaimd.sources.agents.claude.listing import HARNESS, Listing
from reclaimd.sources.agents.claude.retention import DEFAULT_DAYS, PERIOD_KEY, Retention, days_at
from reclaimd.sources.agents.claude.sessions import IN_DESKTOP
from reclaimd.sources.base import EARLY_SWEEP
from reclaimd.text import count, shorten_home
from reclaimd.units import WEEK

_SETTINGS_FILES = ("settings.local.json", "settings.json")  # The first that has the key wins.


def with_early_sweeps(
    items: list[Item], listing: Listing, retention: Mapping[str, Retention], reader: Reader, env: Environment
) -> tuple[list[Item], list[Note]]:
    """Bring the items' sweep times forward to the shortest period of any project, and say whose it is."""
    notes = []
    for root, usual in retention.items():
        projects: set[str | None] = set()
        if not usual.enforced:
            projects = _projects_of_sessions(root, items, listing, reader) | _listed_projects(root, reader.mounts)
        periods = _periods((each for each in projects if each and may_visit(each, env)), reader.mounts)
        if shorter := sorted({(days, path) for days, path in periods if days < usual.days}):
            early = usual._replace(days=shorter[0][0])
            items = [_swept_by(early, item) if _is_swept(item, root) else item for item in items]
            notes.append(Note(HARNESS, EARLY_SWEEP, _explain(shorter, env.home)))
        elif usual.managed_in and any(_is_swept_soon(item, root, usual, env.now()) for item in items):
            text = f'{shorten_home(usual.managed_in, env.home)} sets "{PERIOD_KEY}" to {usual.days:g}.'
            notes.append(Note(HARNESS, EARLY_SWEEP, f"{text} That outranks your own setting: ask your administrator."))
    return items, notes


def _is_swept(item: Item, root: str) -> bool:
    return item.swept_at is not None and item.targets[-1].root == root


def _is_swept_soon(item: Item, root: str, retention: Retention, now: float) -> bool:
    return _is_swept(item, root) and (retention.days < DEFAULT_DAYS or (item.swept_at or 0) <= now + WEEK)


def _swept_by(retention: Retention, item: Item) -> Item:
    return item._replace(swept_at=retention.swept_at(item.targets[-1].mtime, desktop=IN_DESKTOP in item.vetoes))


def _projects_of_sessions(root: str, items: Iterable[Item], listing: Listing, reader: Reader) -> set[str | None]:
    read = [item for item in items if item.targets[-1].root == root]
    projects = {item.project for item in read}
    if reader.only_sessions is not None:
        # The other sessions were not read, so one transcript gives the project of each other folder.
        by_folder = {os.path.dirname(item.path): item.project for item in read}
        for path in listing.transcripts.values():
            if not by_folder.get(folder := os.path.dirname(path)) and is_within(path, root):
                by_folder[folder] = _first_directory(path)
        projects.update(by_folder.values())
    return projects


def _first_directory(transcript: str) -> str | None:
    with suppress(OSError), open_regular(transcript) as stream:
        return next(filter(None, (path_at(parse_record(line), "cwd") for line in head_lines(stream))), None)
    return None


def _listed_projects(root: str, mounts: Container[str]) -> set[str | None]:
    """Return the projects in Claude Code's own list, which outlasts their sessions."""
    lists = (_read(path, mounts).get("projects") for path in (f"{root}/.claude.json", f"{root}.json"))
    return {path_at(project) for listed in lists if isinstance(listed, dict) for project in listed}


def _periods(projects: Iterable[str], mounts: Container[str]) -> Iterator[tuple[float, str]]:
    """Yield the period of each project that sets one, with the file that does."""
    for project in projects:
        for path in (f"{project}/.claude/{name}" for name in _SETTINGS_FILES):
            if days := days_at(_read(path, mounts), PERIOD_KEY):
                yield days, path
                break


def _read(path: str, mounts: Container[str]) -> Record:
    try:
        return read_document(resolve(path, mounts))
    except (OSError, ValueError):
        return {}


def _explain(shorter: Sequence[tuple[float, str]], home: str) -> str:
    (days, path), *others = shorter
    more = f" It is also set in {count(len(others), 'more project')}, which a scan names in turn." if others else ""
    return (
        f'{shorten_home(path, home)} sets "{PERIOD_KEY}" to {days:g}. That outranks your own setting, and Claude Code '
        f"run there applies it to every project.{more}"
    )
