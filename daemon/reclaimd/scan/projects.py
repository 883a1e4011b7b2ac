"""Looks at the projects that sessions name. They lie anywhere, also on a mount that does not answer."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import NamedTuple

from reclaimd.host.environment import Environment, may_visit
from reclaimd.host.gitfiles import place_in_repository
from reclaimd.host.guarded import Guarded
from reclaimd.host.mounts import NoAnswer, read_mounts, resolve
from reclaimd.host.presence import is_absent
from reclaimd.kinds import CONVERSATIONS
from reclaimd.model import Item, Note
from reclaimd.sources.base import Findings, doubt
from reclaimd.text import count


class Places(NamedTuple):
    """Where some projects lead, by their recorded paths."""

    real: dict[str, str]
    silent: dict[str, str]  # The mount on the way that does not answer.
    guarded: dict[str, Guarded]  # The service follows these only as far as the guarded folder.


def locate_projects(projects: Iterable[str], mounts: Container[str]) -> Places:
    places = Places({}, {}, {})
    for project in projects:
        try:
            places.real[project] = resolve(project, mounts)
        except NoAnswer as error:
            places.silent[project] = error.filename
        except Guarded as error:
            places.guarded[project] = error
    return places


def named_projects(items: Iterable[Item], env: Environment) -> set[str]:
    """Return the items' projects that may be visited."""
    return {project for project in {item.project for item in items} if project and may_visit(project, env)}


def last_worked_at(items: Iterable[Item]) -> dict[str, float]:
    """Return, by directory, the last activity of any session that ran in it, below it or in a worktree of it."""
    latest: dict[str, float] = {}
    for item in items:
        if item.kind in CONVERSATIONS:
            for directory in filter(None, (item.project, item.real_project, item.main_project, *item.directories)):
                while directory and latest.get(directory, 0.0) < item.last_activity:
                    latest[directory] = item.last_activity
                    directory = directory.rpartition("/")[0]
    return latest


def gone_projects(items: Iterable[Item], env: Environment) -> set[str]:
    return gone_directories(named_projects(items, env), env)


def gone_directories(directories: Iterable[str], env: Environment) -> set[str]:
    """Return those that no longer exist. An unmounted disk or a denied permission is no evidence."""

    def is_gone(project: str) -> bool:
        try:
            return is_absent(project)
        except OSError:
            return False

    places = locate_projects((each for each in directories if may_visit(each, env)), read_mounts())
    return set(filter(is_gone, places.real))


def with_real_projects(harness: str, findings: Findings, mounts: Container[str]) -> Findings:
    """Add where each item's project leads, by a link or as a worktree of a repository.

    One that does not answer could lead to a kept project, so its items stay.
    """
    findings = _with_real_directories(findings, mounts)
    real, silent, guarded = locate_projects(filter(None, {item.project for item in findings.items}), mounts)
    in_repository = {project: place_in_repository(path, mounts) for project, path in real.items()}
    real |= {project: error.path for project, error in guarded.items()}
    if not (silent or guarded or any(in_repository.values())) and all(
        project == path for project, path in real.items()
    ):
        return findings

    def located(item: Item) -> Item:
        if item.project in silent:
            veto = doubt(f"its project is unknown, since {silent[item.project]} does not answer")
            return item._replace(vetoes=(*item.vetoes, veto))
        if place := in_repository.get(item.project or ""):
            item = item._replace(main_project=place)
        path = real.get(item.project or "", item.project)
        return item if path == item.project else item._replace(real_project=path)

    held = Counter(silent[item.project] for item in findings.items if item.project in silent)
    notes = [
        Note(
            harness,
            "silent-mount",
            f"{mount} does not answer, so the project of {count(number, 'item')} is unknown. "
            "Nothing there is offered. Reconnect or unmount the disk, and scan again.",
        )
        for mount, number in held.items()
    ]
    notes += _guarded_notes(harness, guarded.values())
    return replace(findings, items=list(map(located, findings.items)), notes=[*findings.notes, *notes])


def _with_real_directories(findings: Findings, mounts: Container[str]) -> Findings:
    """Let a pin cover a session if one of its other directories leads there, by a link or as a worktree."""
    real = locate_projects({each for item in findings.items for each in item.directories}, mounts).real
    linked = {
        directory: places
        for directory, path in real.items()
        if (places := [each for each in (path, place_in_repository(path, mounts)) if each and each != directory])
    }

    def covered(item: Item) -> Item:
        places = [place for each in item.directories for place in linked.get(each, ())]
        return item._replace(directories=tuple(dict.fromkeys((*item.directories, *places)))) if places else item

    return replace(findings, items=list(map(covered, findings.items))) if linked else findings


def _guarded_notes(harness: str, refusals: Iterable[Guarded]) -> list[Note]:
    return [
        Note(
            harness,
            "guarded-folder",
            f"The service did not look into {count(number, 'project')} in {folder}, which macOS guards. "
            "`reclaimd scan` in a terminal does.",
        )
        for folder, number in sorted(Counter(each.filename for each in refusals).items())
    ]
