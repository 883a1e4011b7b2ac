"""Old versions of agents' programs: the rule that they share. Each harness's source lists its own."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from reclaimd.host.cache import Found
from reclaimd.host.gitfiles import read_lines
from reclaimd.host.mounts import resolve
from reclaimd.host.presence import is_absent, names_in
from reclaimd.host.processes import Process, ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Item, Lock, Target, Verdict, is_within, item_id
from reclaimd.sources.base import Findings, doubt, present, running, uninspectable, unreadable
from reclaimd.sources.piles.offers import Offered, with_offered
from reclaimd.text import one_line

NUMBER = r"(?P<number>[0-9]{1,9}(?:\.[0-9]{1,9})+)"
PRERELEASE = r"(?:-(?P<prerelease>[0-9A-Za-z.]{1,40}))?"
HIGHEST = Verdict(Classification.PROTECTED, "it is the highest version")

Rank = tuple[tuple[int, ...], bool, tuple[tuple[int, int, str], ...]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Version:
    title: str
    target: Target
    # Reads the disk in a scan, and again just before the version is deleted. It may raise OSError or ValueError.
    why_kept: Callable[[], Verdict | None]
    # The harness's own sign of use. Command lines, and open or mapped files, are checked for every item.
    in_use: Callable[[ProcessTable], Verdict | None] = lambda _table: None
    programs: tuple[str, ...] = ()  # While one of these cannot be inspected, it may be running this version.
    own_mtime: bool = False  # Its newest mtime was written on this machine, and did not come out of an archive.
    locks: tuple[Lock, ...] = ()


def with_versions(findings: Findings, harness: str, versions: Iterable[Version]) -> Findings:
    """Add an item for each version to a source's findings."""
    return with_offered(findings, (_offered(harness, version) for version in versions))


def launcher_rule(path: str, launchers: Sequence[str], names: re.Pattern[str]) -> Callable[[], Verdict | None]:
    """Make the `why_kept` of a program that is started through links. `names` matches the names of its versions."""
    return partial(_why_launched_or_highest, path, launchers, names)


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


def living_process(pids: Iterable[str], table: ProcessTable) -> Process | None:
    """Find a process among the pids that a harness has noted. Such notes survive a kill."""
    return next(filter(None, (table.find(int(pid)) for pid in pids if pid.isdecimal())), None)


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
    process = living_process(names_in(directory), table)
    return running(f"{process} is using it") if process else None


def pid_file_veto(files: Iterable[str], table: ProcessTable) -> Verdict | None:
    """Keep something while one of these files contains the pid of a living process."""
    process = living_process((line.strip() for file in files for line in read_lines(file)), table)
    return running(f"its server is running, as {process}") if process else None


def _offered(harness: str, version: Version) -> Offered:
    target, veto = version.target, _why_kept(version)
    item = Item(
        id=item_id(harness, "version", target.path),
        harness=harness,
        kind=Kind.VERSION,
        title=one_line(version.title),
        targets=(target,),
        last_activity=target.mtime if version.own_mtime else max(target.mtime, unpacked_at(target.path)),
        vetoes=(veto,) if veto else (),
        locks=version.locks,
    )
    return Offered(item, partial(_why_kept, version), partial(_in_use, version))


def unpacked_at(path: str) -> float:
    """Return the ctime, which no archive can set."""
    with suppress(OSError):
        return os.lstat(path).st_ctime
    return 0.0


def _why_kept(version: Version) -> Verdict | None:
    try:
        return version.why_kept()
    except (OSError, ValueError) as error:
        return unreadable(getattr(error, "filename", None) or "cannot tell which version is in use", error)


def _in_use(version: Version, table: ProcessTable) -> Verdict | None:
    return version.in_use(table) or uninspectable(table.programs(*version.programs))


def _why_launched_or_highest(path: str, launchers: Sequence[str], names: re.Pattern[str]) -> Verdict | None:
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
    installed = (other for other in os.listdir(directory) if _has_content(f"{directory}/{other}"))
    return None if is_superseded(name, installed, names) else HIGHEST


def _has_content(path: str) -> bool:
    """An empty file or directory is the placeholder of a download."""
    with suppress(OSError):
        return bool(os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))
    return False


def _rank(match: re.Match[str]) -> Rank:
    prerelease = match.groupdict().get("prerelease") or ""
    parts = tuple((0, int(part), "") if part.isdecimal() else (1, 0, part) for part in prerelease.split("."))
    return tuple(map(int, match["number"].split("."))), not prerelease, parts
