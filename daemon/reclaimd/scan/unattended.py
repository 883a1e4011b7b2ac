"""Finds the paths and sessions that an agent's MCP servers and hooks, a crontab, a service or a command on PATH name.

Such a path can be in daily use although nothing there changes, and no process has it open.
"""

import glob
import json
import os
import plistlib
import re
import shutil
import subprocess
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from operator import itemgetter
from pathlib import Path
from xml.parsers.expat import ExpatError

from reclaimd.host.fingerprints import digest
from reclaimd.host.gitfiles import ancestors, checkouts_around, place_in_repository
from reclaimd.host.guarded import Guarded
from reclaimd.host.launchers import command_folders, editable_sources, launcher_links, places_on_the_way
from reclaimd.host.mounts import resolve, resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular, parse_record
from reclaimd.kinds import KINDS
from reclaimd.model import Classification, Item, Verdict, is_within
from reclaimd.ordering import group_by
from reclaimd.scan import unattended_files as files
from reclaimd.scan.known_projects import is_bare
from reclaimd.sources.base import UUID, unreadable
from reclaimd.sources.kit.locations import expand, find
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.text import expand_home

# Settings name projects for other reasons too, such as trust. So only what lies under these keys counts.
_RUNS_KEY = re.compile(
    r"(?:\w+\.)?(?:mcp|(?:mcp|context|agent)?_?servers|hooks|notify|plugins?|\w+Helper|\w*command"
    r"|extensions|packages|skills|\w*marketplaces)",
    re.IGNORECASE,
)
_HOME = re.compile(r"(?<![\w/])~(?=/)|\$HOME\b|\$\{(?:env:)?HOME\}|\{env:HOME\}|\$\{userHome\}|%h")
_ASSIGNMENT = re.compile(r"""(?<!\w)(?=(\w+)=["']?([^\s"';]+))""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?|(%u|~\w+)")
_SECOND_CD = re.compile(r"(\bcd \S+?) *(?:&&|;) *cd (?!/)")
_PROJECT = re.compile(r"\$\{(?:workspaceFolder|CLAUDE_PROJECT_DIR)\}|\$CLAUDE_PROJECT_DIR\b")
# A variable or a command at the start of a path, such as `$(git rev-parse --show-toplevel)`. It may be the project.
_UNKNOWN_START = re.compile(r"""(?:\$\w+|\$\{[^{}\n]*\}|\$\([^()\n]*\)|`[^`\n]*`)"?/""")
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?---\s*?\n(.*?)\n---", re.DOTALL)
_GIT_PATH = re.compile(r'(?im)(?:^|\])\s*(hooks)?path *= *("[^"\n\0]+|[^"\s#;\0][^#;\n\0]*)')
_NO_PATH = re.compile("[\\0\\ud800-\\udc7f\\udd00-\\udfff]")  # No file name decodes to these.
_WORD = re.compile(r"""[^\s=:,;"'`()<>|&\[\]{}]+""")
_SESSION_ID = re.compile(rf"{UUID}|\bses_\w+")  # As in `codex exec resume ID`.
_HEAD_BYTES, _LARGEST_BYTES = 1024, 64 * 2**20
_GIT_CONFIG_BYTES = 2**20  # The `path` of a merge tool is a program, not an included file.
_MOST_WORDS, _LONGEST_PATH = 6, 4096  # Of one path.
_CRONTAB, _CRONTAB_SECONDS = "your crontab", 5


class Unattended:
    """Reads every configuration once, and then says which of them names a path."""

    def __init__(self, context: Context, homes: Iterable[str], projects: Iterable[str], mounts: frozenset[str]) -> None:
        """`homes` are the harnesses' own folders. `projects` may have MCP configurations of their own."""
        env = self._env = context.env
        self._mounts = mounts
        self._namers: defaultdict[str, list[str]] = defaultdict(list)  # By each named path, and each directory above.
        self._doubt: Verdict | None = None
        for location, patterns in files.PLACES.items():
            for folder in expand([location], env):
                self._read_files(folder, patterns, env.home)
        for folder in sorted({*homes, *expand(files.AGENT_HOMES, env)}):
            self._read_files(folder, files.IN_AGENT_HOME, env.home)
            self._read_links(folder, files.LOADED)
        for config in expand(files.GIT_CONFIGS, env):
            self._read_hooks_path(config, env.home)
        for project in projects:
            self._read_hooks_path(f"{project}/.git/config", project)
            self._read_files(project, (*files.IN_PROJECT, *files.PROJECT_HOOKS), project)
            if is_bare(project):
                self._read_files(project, ["hooks/*"], project)
            self._read_links(project, files.LOADED_IN_PROJECT)
        if env.system:
            self._read_crontab(f"{context.state.directory}/crontab-paths.json")
            for name in (name for each in files.IN_SYSTEM for name in glob.glob(each, root_dir=env.system)):
                with suppress(OSError):  # What only root can read is not the user's.
                    self._read_file(os.path.join(env.system, name), env.home)
        for link, destination in launcher_links(env, mounts):
            self._note(link if link != destination else "your PATH", [destination])

    def guarded(self, item: Item) -> Item:
        """Give an item a veto if its session or a path in it is named, or for build output, its project."""
        veto = None
        if item.session and (namers := self._namers.get(_session_key(item.session))):
            veto = Verdict(Classification.PROTECTED, f"{min(namers)} names its session")
        if KINDS[item.kind].used_by_project and item.project:
            root = item.targets[0].root  # A Cargo target's is its crate, which may lie deeper in its checkout.
            project = next((each for each in checkouts_around([root]) if not is_within(self._env.home, each)), root)
            if item.in_project and (namer := self._namer(project, project)):
                veto = Verdict(Classification.PROTECTED, f"its project is not idle, since {namer} refers to it")
            veto = veto or self.veto(project, "its checkout") or (self._doubt if item.in_project else None)
        for target in item.targets:
            if target.path in self._namers and target.path in item.vanishing_paths:
                namer = self._namer(target.path, target.root if KINDS[item.kind].as_old_as_root else target.path)
                veto = Verdict(Classification.PROTECTED, f"{namer} refers to it") if namer else veto
        return item._replace(vetoes=(*item.vetoes, veto)) if veto else item

    def veto(self, checkout: str, noun: str = "it") -> Verdict | None:
        """Return a veto if something outside a checkout names a path in it. Every copy has the project's own files."""
        namer = next((each for each in self._namers.get(checkout, ()) if not is_within(each, checkout)), None)
        return Verdict(Classification.PROTECTED, f"{namer} refers to {noun}") if namer else None

    def _namer(self, path: str, idle: str) -> str | None:
        """Find what names a path. The hooks of the `idle` directory do not count, since no session runs them."""
        namers, home = self._namers.get(path, ()), Path(self._env.home)  # The home's hooks run in every session.
        inside = (Path(each) for each in namers if is_within(each, idle))
        own = (str(each) for each in inside if any(map(each.match, files.FOR_SESSIONS)) and each.parents[1] != home)
        return min({*namers} - {*own}, default=None)

    def _note(self, namer: str, paths: Iterable[str]) -> None:
        for place in {place for path in paths for place in ancestors(path)}:
            self._namers[place].append(namer)

    def _read_files(self, folder: str, patterns: Sequence[str], directory: str, namer: str | None = None) -> None:
        """Read the matches in a folder. What cannot be read is a doubt, and does not hide the other matches."""
        try:
            paths = list(find(folder, patterns, self._mounts, lenient=True))
        except OSError as error:
            self._note_failure(folder, error)
            for pattern in patterns if len(patterns) > 1 else ():
                self._read_files(folder, [pattern], directory)
            return
        for path in (path for path in paths if not path.endswith(".sample")):  # git does not run those hooks.
            try:
                self._read_file(path, directory, namer)
            except OSError as error:
                self._note_failure(path, error)

    def _read_links(self, folder: str, patterns: Sequence[str]) -> None:
        """Note where those matches lead that are links, or lie behind one. A worktree may share its main checkout's."""
        with suppress(OSError):
            main = [place_in_repository(folder, self._mounts)]
            for path in find(resolve(folder, self._mounts), patterns, self._mounts, lenient=True):
                if (real := resolve_or_keep(path, self._mounts)) != path and checkouts_around([real]) != main:
                    self._note(path, [real])

    def _read_hooks_path(self, config: str, directory: str) -> None:
        """Read the hooks in the folder that git's `core.hooksPath` names. What they name counts as the config's.

        Every included file counts too, whatever its condition. git itself would show only those of one repository.
        """
        configs = [config]
        for each in configs:
            with suppress(OSError), open_regular(resolve(each, self._mounts)) as file:
                for is_hooks, typed in _GIT_PATH.findall(os.fsdecode(file.read(_GIT_CONFIG_BYTES))):
                    path = expand_home(typed.strip().strip('"'), self._env.home)
                    if is_hooks:
                        self._note(config, places_on_the_way(folder := os.path.join(directory, path), self._mounts))
                        self._read_files(folder, ["*"], directory, namer=config)
                    elif (included := os.path.normpath(os.path.join(os.path.dirname(each), path))) not in configs:
                        configs.append(included)

    def _note_failure(self, path: str, error: OSError) -> None:
        if not isinstance(error, Guarded):  # The service never looks there, so a doubt would never end.
            self._doubt = unreadable(f"cannot tell what {error.filename or path} runs", error)

    def _read_file(self, path: str, directory: str, namer: str | None = None) -> None:
        real = resolve(path, self._mounts)
        # Such as a masked unit, or a link that leads nowhere. Unlike `isfile`, `is_absent` raises at a locked folder.
        if is_absent(real) or not os.path.isfile(real):
            return
        if os.path.islink(path):  # As `systemctl link` makes for a unit that is kept in its project.
            self._note(namer or path, [real])
        with open_regular(real) as file:
            if b"\0" in (head := file.read(_HEAD_BYTES)) and not path.endswith((".plist", ".json")):
                return  # A hook may be compiled.
            commands = _commands_in(path, head + file.read(_LARGEST_BYTES), directory)
        for start, each in group_by(commands, itemgetter(0)).items():
            self._note(namer or path, self._paths_in(map(itemgetter(1), each), start, os.path.dirname(path)))
        self._note(namer or path, _sessions_in(map(itemgetter(1), commands)))

    def _read_crontab(self, copy: str) -> None:
        """Ask `crontab`, since only it can read the user's table.

        It needs a privilege that the service's unit forbids, so the service reads the `copy` that a command left.
        """
        folders = [*self._env.variables.get("PATH", "").split(":"), "/usr/bin"]
        path = ":".join(f"{self._env.system_path(each)}" for each in folders if each.startswith("/"))
        if not (program := shutil.which("crontab", path=path)):
            return
        saved = None
        with suppress(OSError, ValueError):
            saved = json.loads(Path(copy).read_bytes())
        try:
            variables = {**self._env.variables, "LC_ALL": "C"}
            done = subprocess.run(
                [program, "-l"], input=b"", capture_output=True, timeout=_CRONTAB_SECONDS, env=variables
            )
            if done.returncode and not re.search(rb"no crontab|not allowed|No such file", done.stderr + done.stdout):
                raise ValueError(f"`crontab -l` exited with status {done.returncode}")
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            self._note(_CRONTAB, saved or ())
            if saved is None or not self._env.is_service:
                self._doubt = unreadable(f"cannot tell what {_CRONTAB} runs", error)
            return
        paths, sessions = self._paths_in(lines := _uncommented(done.stdout), self._env.home), _sessions_in(lines)
        self._note(_CRONTAB, paths | sessions)
        # Only what exists is stored, since another word may be a password.
        present = sorted({*filter(self._exists, {place for path in paths for place in ancestors(path)}), *sessions})
        if present != saved:
            with suppress(OSError):
                write_atomically(copy, json.dumps(present))

    def _paths_in(self, lines: Iterable[str], directory: str, folder: str = "") -> set[str]:
        """Return the paths that some lines name, and where those lead.

        A relative path starts from `directory`, or from a directory that the lines name, as after `cd`. One that goes
        up may also start from the `folder` of the lines' file, as Pi writes it.
        """
        text = _PROJECT.sub(lambda _: directory, _HOME.sub(lambda _: self._env.home, "\n".join(lines)))
        text = "\n".join((text, _SECOND_CD.sub(r"\1/", self._with_values(text)), _UNKNOWN_START.sub(" ", text)))
        words = {word for word in _words_in(text) if word and not _NO_PATH.search(word)}
        paths = {word for word in words if word.startswith("/")}
        starts = [directory, *(each for each in paths if self._exists(each) and os.path.isdir(each))]
        relative = [f"{start}/{word}" for start, word in product(starts, words - paths) if "/" in word]
        relative += (f"{folder}/{word}" for word in words if folder and word.startswith("../") and word.strip("./"))
        if directory == self._env.home:  # The word "." or "node" in a project's own file does not name that project.
            relative += (f"{directory}/{word}" for word in words - paths if "/" not in word)
        paths.update(filter(self._exists, relative))
        places = {place for path in paths for place in places_on_the_way(path, self._mounts)}
        folders = command_folders(places) | {f"{each}/.venv/bin" for each in starts[1:]}  # As for `uv --directory`.
        return places.union(*(editable_sources(folder, self._mounts) for folder in folders))

    def _with_values(self, text: str) -> str:
        """Fill in the user's name, and the variables that the text itself sets."""
        user, lines = self._env.variables.get("USER") or os.path.basename(self._env.home), []
        values = {"USER": user, "LOGNAME": user, "%u": user, f"~{user}": self._env.home}

        def filled(part: str) -> str:
            return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), part)

        for line in text.splitlines():
            for name, value in _ASSIGNMENT.findall(line):
                values[name] = filled(value)[:_LONGEST_PATH]
            lines.append(filled(line))
        return "\n".join(lines)

    def _exists(self, path: str) -> bool:
        try:
            return os.path.lexists(resolve(path, self._mounts))
        except OSError:
            return False


def _sessions_in(lines: Iterable[str]) -> set[str]:
    return {_session_key(each) for line in lines for each in _SESSION_ID.findall(line)}


def _session_key(session: str) -> str:
    """Return a digest of a session's id. It may be stored, and what looks like an id may be a token."""
    return digest([session.lower()])


def _words_in(text: str) -> Iterator[str]:
    """Yield each word and each few words in a row that may be a path, since a path may contain spaces."""
    # A shell or a unit may quote or escape a part of a path.
    unquoted = re.sub(r"""["'\\]""", "", text.replace("\\x20", " "))
    for line in {*text.splitlines(), *unquoted.splitlines()}:
        yield line
        words = list(_WORD.finditer(line))
        for number, word in enumerate(words):
            ends = words[number : number + (_MOST_WORDS if "/" in word[0] else 1)]
            yield from (line[word.start() : last.end()].lstrip("-@+!") for last in ends)


def _commands_in(path: str, content: bytes, directory: str) -> list[tuple[str, str]]:
    """Return the parts of a file that may start a program, each after the directory in which that would run.

    That is all of a file whose structure is unknown.
    """
    if path.endswith(".md"):  # A subagent's or a skill's settings are in its front matter. The rest is prose.
        settings = _FRONT_MATTER.match(content)
        content = settings[1] if settings and re.search(rb"(?m)^(?:mcp|hooks)", settings[1]) else b""
    if instance := re.search(r"@([^/]+)\.\w+$", path):  # A link that enables one instance of a template unit.
        content = re.sub(rb"%[iI]", lambda _: os.fsencode(instance[1]), content)
    with suppress(ValueError, ExpatError, RecursionError):
        if path.endswith(".plist"):
            return list(_strings(plistlib.loads(content), directory, wanted=True))
        if document := tomllib.loads(os.fsdecode(content)) if path.endswith(".toml") else parse_record(content):
            wanted = "mcp" in os.path.basename(path) or path.endswith(files.INSTALL_RECORDS)
            return list(_strings(document, directory, wanted=wanted))
    return [(directory, line) for line in _uncommented(content)]


def _uncommented(content: bytes) -> list[str]:
    return [line for line in os.fsdecode(content).splitlines() if not line.lstrip().startswith("#")]


def _strings(value: object, directory: str, *, wanted: bool) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and wanted:
        yield directory, value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, directory, wanted=wanted)
    elif isinstance(value, dict):
        for key, each in value.items():  # Claude Code files a project's own servers under its path.
            place = key if key.startswith("/") and not _NO_PATH.search(key) else directory
            yield from _strings(each, place, wanted=wanted or bool(_RUNS_KEY.fullmatch(key)))
