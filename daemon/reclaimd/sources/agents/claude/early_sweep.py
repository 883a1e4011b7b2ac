"""Finds the project or managed settings that make Claude Code delete conversations sooner.

A project's `cleanupPeriodDays` outranks the user's, and a session in that project then sweeps every project.
"""

import os
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.mounts import resolve
from reclaimd.host.reader import Reader
from reclaimd.host.records import Record, head_lines, open_regular, parse_record, path_at, read_document
from reclaimd.kinds import Kind
from reclaimd.model import Item, Note, is_within
from reclaimd.sources.agents.claude.retention import DEFAULT_DAYS, PERIOD_KEY, days_at, read_retention
from reclaimd.sources.agents.claude.transcript import IN_DESKTOP
from reclaimd.sources.base import EARLY_SWEEP, Review, sweep_review
from reclaimd.text import count, shorten_home
from reclaimd.units import WEEK

_SETTINGS_FILES = ("settings.local.json", "settings.json")  # The first that has the key wins.


def sweep_times(
    roots: Sequence[str],
    transcripts: Collection[str],
    reader: Reader,
    env: Environment,
    items: Sequence[Item],
    _unread: object,
) -> Review:
    """Say when Claude Code will delete each conversation, by the shortest period of any project, and whose that is."""
    times, notes = dict[str, float](), list[Note]()
    for root in roots:
        usual = read_retention(root, env)
        sessions = [item for item in items if item.kind is Kind.TRANSCRIPT and item.targets[-1].root == root]
        projects = set() if usual.enforced else _projects(root, sessions, transcripts, reader)
        periods = _periods((each for each in projects if each and may_visit(each, env)), reader.mounts)
        shorter = sorted({(days, path) for days, path in periods if days < usual.days})
        retention = usual._replace(days=shorter[0][0]) if shorter else usual
        own = {
            item.id: at
            for item in sessions
            if not item.orphan and (at := retention.swept_at(item.targets[-1].mtime, desktop=IN_DESKTOP in item.vetoes))
        }
        times |= own
        if shorter:
            notes.append(Note("claude", EARLY_SWEEP, _explain(shorter, env.home)))
        elif usual.managed_in and own and (usual.days < DEFAULT_DAYS or min(own.values()) <= env.now() + WEEK):
            text = f'{shorten_home(usual.managed_in, env.home)} sets "{PERIOD_KEY}" to {usual.days:g}.'
            notes.append(Note("claude", EARLY_SWEEP, f"{text} That overrides your setting: ask your administrator."))
    return sweep_review(times, notes)


def _projects(root: str, sessions: Sequence[Item], transcripts: Iterable[str], reader: Reader) -> set[str | None]:
    projects = {item.project for item in sessions} | _listed_projects(root, reader.mounts)
    if reader.only_sessions is not None:
        # The other sessions were not read, so one transcript gives the project of each other folder.
        by_folder = {os.path.dirname(item.path): item.project for item in sessions}
        for path in transcripts:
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
            if (days := days_at(_read(path, mounts), PERIOD_KEY)) is not None:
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
        f'{shorten_home(path, home)} sets "{PERIOD_KEY}" to {days:g}. That overrides your own setting, and Claude Code '
        f"run there applies it to every project.{more}"
    )
