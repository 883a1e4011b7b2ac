"""Old versions of agents' programs: the rule that they share. Each harness's source lists its own."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from reclaimd.host.cache import Found
from reclaimd.host.gitfiles import read_lines
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent, names_in
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Target, Verdict, is_within
from reclaimd.sources.base import Findings, doubt, present, running
from reclaimd.sources.piles.offers import offered_as, reason_to_keep, with_offered
from reclaimd.sources.piles.row import Version

NUMBER = r"(?P<number>[0-9]{1,9}(?:\.[0-9]{1,9})+)"
PRERELEASE = r"(?:-(?P<prerelease>[0-9A-Za-z.]{1,40}))?"
HIGHEST = Verdict(Classification.PROTECTED, "it is the highest version")

Rank = tuple[tuple[int, ...], bool, tuple[tuple[int, int, str], ...]]


def with_versions(findings: Findings, harness: str, versions: Iterable[Version]) -> Findings:
    """Add an item for each old version that a source has measured itself."""
    offered = (offered_as(harness, Kind.VERSION, target, about, reason_to_keep(about)) for target, about in versions)
    return with_offered(findings, offered)


def is_superseded(name: str, others: Iterable[str], names: re.Pattern[str]) -> bool:
    """Whether one of `others` is a higher version. Numbers compare as numbers, and a prerelease is lower."""
    own = names.fullmatch(name)
    return own is not None and any(_rank(other) > _rank(own) for other in map(names.fullmatch, others) if other)


def number_in(text: str | None) -> tuple[int, ...]:
    """Return a version's number, to compare with others. It is empty if the text is no version."""
    match = re.match(NUMBER, text or "")
    return tuple(map(int, match["number"].split("."))) if match else ()


def newest_of(versions: Mapping[str, tuple[int, ...]]) -> set[str]:
    """Given the number of the version at each path, return the highest, and the last installed if it has no number."""
    ranks = {path: (number, os.lstat(path).st_mtime) for path, number in versions.items()}
    highest, latest = max(ranks.values()), max(ranks.values(), key=lambda rank: rank[::-1])
    return {path for path, rank in ranks.items() if rank == highest or (rank == latest and not latest[0])}


def why_not_superseded(path: str, newest: Collection[str]) -> Verdict | None:
    """Keep one of the `newest` versions, and every other if one of those has been deleted since it was found."""
    if path in newest:
        return Verdict(Classification.PROTECTED, "it is the newest version")
    return doubt("the newest version has just been deleted") if any(map(is_absent, newest)) else None


def version_names(root: str, directory: str, reader: Reader) -> list[str]:
    """List a directory of versions. One that cannot be listed offers nothing, and its bytes stay in "other"."""
    with suppress(OSError):
        return reader.names(root, directory)
    return []


def measure_version(root: str, path: str, reader: Reader) -> Sequence[Target]:
    """Measure a version's directory, or take it from the last scan. There is no target if it has just gone."""
    return reader.reuse(f"version {path}", "", lambda: Found(targets=present(reader.tree(root, path)))).targets


def pid_files_veto(directory: str, table: ProcessTable) -> Verdict | None:
    """Keep a version while a file in `directory` is named after a living process."""
    return pids_veto(names_in(directory), table)


def pid_file_veto(files: Iterable[str], table: ProcessTable) -> Verdict | None:
    """Keep something while one of these files contains the pid of a living process."""
    pids = (line.strip() for file in files for line in read_lines(file))
    return pids_veto(pids, table, "its server is running, as {}")


def pids_veto(pids: Iterable[str], table: ProcessTable, reason: str = "{} is using it") -> Verdict | None:
    """Return a veto if one of the pids that a harness has noted is still alive. Such notes survive a kill."""
    process = next(filter(None, (table.find(int(pid)) for pid in pids if pid.isdecimal())), None)
    return running(reason.format(process)) if process else None


def unpacked_at(path: str) -> float:
    """Return the ctime, which no archive can set."""
    with suppress(OSError):
        return os.lstat(path).st_ctime
    return 0.0


def why_launched_or_highest(path: str, launchers: Sequence[str], names: re.Pattern[str]) -> Verdict | None:
    """Judge a version of a program that is started through links. `names` matches the names of its versions."""
    directory, name = os.path.split(path)
    destinations = {}
    for launcher in launchers:
        destination = resolve(launcher)
        if os.path.islink(launcher) and os.path.exists(destination):
            destinations[launcher] = destination
        elif os.path.islink(launcher) or not is_absent(launcher):
            return doubt(f"{launcher} is not a working link, so any version may be the one in use")
    for launcher, destination in destinations.items():
        if is_within(destination, path):
            return Verdict(Classification.PROTECTED, f"it is the version that {launcher} starts")
    if not any(is_within(destination, directory) for destination in destinations.values()):
        return doubt(f"{launchers[0]} does not link to any of these versions, so any may be the one in use")
    installed = (other for other in os.listdir(directory) if has_content(f"{directory}/{other}"))
    return None if is_superseded(name, installed, names) else HIGHEST


def has_content(path: str) -> bool:
    """An empty file or directory is the placeholder of a download."""
    with suppress(OSError):
        return bool(os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))
    return False


def _rank(match: re.Match[str]) -> Rank:
    prerelease = match.groupdict().get("prerelease") or ""
    parts = tuple((0, int(part), "") if part.isdecimal() else (1, 0, part) for part in prerelease.split("."))
    return tuple(map(int, match["number"].split("."))), not prerelease, parts
