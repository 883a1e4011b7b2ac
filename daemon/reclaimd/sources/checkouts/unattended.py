"""Finds the projects that something runs by itself: an MCP server, a cron job, a service, or a command on PATH.

Such a project can be in daily use although nothing in it changes.
"""

import glob
import os
import plistlib
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from xml.parsers.expat import ExpatError

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import ancestors
from reclaimd.host.launchers import launcher_links
from reclaimd.host.mounts import resolve, resolve_or_keep
from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular, parse_record
from reclaimd.model import Classification, Verdict
from reclaimd.sources.base import unreadable
from reclaimd.sources.kit.locations import expand

# Each is a folder, as in `kit/locations.py`, and globs below it. These hold MCP servers or services.
_IN_APPS = (
    "Claude/claude_desktop_config.json",
    *("*/User/mcp.json", "*/User/settings.json", "*/User/profiles/*/mcp.json"),  # VS Code and its forks.
    "*/User/globalStorage/*/settings/*mcp_settings.json",  # Cline, Roo Code and Kilo Code.
)
_IN_AGENT_HOME = (
    *(".claude.json", "config.toml", "config.yaml", "config.json", "settings.json", "*mcp*.json"),
    *("settings/*mcp*.json", "data/settings/*mcp*.json", "agents/*.json", "mcpServers/*"),
    *("extensions/*/*-extension.json", "antigravity/mcp_config.json"),
)
_IN_CONFIG = (
    *("opencode/*.json*", "kilo/*.json*", "goose/config.yaml", "zed/settings.json", "crush/crush.json"),
    *("amp/settings.json*", "mcp/mcp.json", "github-copilot/*/mcp.json"),
    *("systemd/user/*", "systemd/user/*.d/*", "containers/systemd/*"),
)
_AGENT_HOMES = (
    *("~/.claude*", "~/.codex*", "~/.gemini*", "~/.qwen*", "~/.copilot*", "~/.pi/agent", "~/.cline", "~/.cursor"),
    *("~/.kiro", "~/.kimi*", "~/.vibe", "~/.factory", "~/.continue", "~/.codeium/windsurf", "~/.openclaw"),
)
_PLACES = {
    "~": (".claude.json", ".mcp.json", ".openclaw/openclaw.json", ".*-server*/data/User/mcp.json"),
    "~/Library/Application Support": _IN_APPS,
    "~/Library/LaunchAgents": ("*.plist",),
    "<config>": (*_IN_APPS, *_IN_CONFIG),
    "~/.config": (*_IN_APPS, *_IN_CONFIG),  # The service manager need not share this shell's variables.
    "<data>": ("systemd/user/*", "systemd/user/*.d/*"),
}
_IN_PROJECT = (
    *(".mcp.json", ".*/mcp*.json", ".kiro/settings/mcp.json", ".codex/config.toml", ".vibe/config.toml"),
    *(".gemini/settings.json", ".qwen/settings.json", ".zed/settings.json", ".vscode/settings.json"),
    *("opencode.json*", ".opencode/opencode.json*", "kilo.json*", "crush.json", ".crush.json"),
    ".continue/mcpServers/*",
)
_IN_SYSTEM = (
    *("etc/crontab", "etc/cron.d/*", "etc/systemd/user/*", "etc/systemd/system/*.service"),
    *("Library/LaunchAgents/*.plist", "Library/LaunchDaemons/*.plist"),
)
# Settings name projects for other reasons too, such as trust. So only what lies under these keys counts.
_SERVERS_KEY = re.compile(r"(?:\w+\.)?(?:mcp|(?:mcp|context|agent)?_?servers)", re.IGNORECASE)
_HOME = re.compile(r"(?<![\w/])~(?=/)|\$HOME\b|\$\{(?:env:)?HOME\}|\{env:HOME\}|\$\{userHome\}|%h")
_PROJECT = re.compile(r"\$\{(?:workspaceFolder|CLAUDE_PROJECT_DIR)\}")
_WORD = re.compile(r"""[^\s=:,;"'`()<>|&\[\]{}]+""")
_LARGEST_BYTES = 64 * 2**20
_CRONTAB_SECONDS = 5


class Unattended:
    """Reads every configuration once, and then says which of them names a project."""

    def __init__(self, env: Environment, homes: Iterable[str], projects: Iterable[str], mounts: frozenset[str]) -> None:
        """`homes` are the harnesses' own folders. `projects` may have MCP configurations of their own."""
        self._env, self._mounts = env, mounts
        self._texts: dict[str, str] = {}  # By file.
        self._namers: dict[str, str] = {}  # By each named path, and each directory above one.
        self._doubt: Verdict | None = None
        for location, patterns in _PLACES.items():
            for folder in expand([location], env):
                self._read_files(folder, patterns, env.home)
        for folder in {*homes, *expand(_AGENT_HOMES, env)}:
            self._read_files(folder, _IN_AGENT_HOME, env.home)
        for project in projects:
            self._read_files(project, _IN_PROJECT, project)
        if env.system:
            self._read_crontab()
            for path in (
                path for each in _IN_SYSTEM for path in glob.glob(os.path.join(glob.escape(env.system), each))
            ):
                with suppress(OSError):  # What only root can read is not the user's.
                    self._read_file(path, env.home)
        for link, destination in launcher_links(env, mounts):
            self._namers |= dict.fromkeys(ancestors(destination), link if link != destination else "your PATH")

    def veto(self, project: str) -> Verdict | None:
        """Return a veto if something names the project or a path in it, or if a configuration cannot be read."""
        whole = re.compile(rf"{re.escape(project)}(?![\w.-])")  # A path with a space in it is not one word.
        namers = (file for file, text in self._texts.items() if whole.search(text))
        if namer := self._namers.get(project) or next(namers, None):
            return Verdict(Classification.PROTECTED, f"its project is not idle, since {namer} refers to it")
        return self._doubt

    def _read_files(self, folder: str, patterns: Sequence[str], directory: str) -> None:
        try:
            resolve(folder, self._mounts)
            for pattern in patterns:
                # A glob takes an unreadable folder for an empty one, so the part before any "*" is tried first.
                if is_absent(start := os.path.dirname(f"{folder}/{pattern.partition('*')[0]}")) or os.path.isfile(
                    start
                ):
                    continue
                os.scandir(start).close()
                for name in glob.glob(pattern, root_dir=folder):
                    self._read_file(f"{folder}/{name}", directory)
        except OSError as error:
            self._doubt = unreadable(f"cannot tell what {error.filename or folder} runs", error)

    def _read_file(self, path: str, directory: str) -> None:
        real = resolve(path, self._mounts)
        if not os.path.isfile(real):  # Such as a unit that is masked, or a link that leads nowhere.
            return
        if os.path.islink(path):  # As `systemctl link` makes for a unit that is kept in its project.
            self._namers |= dict.fromkeys(ancestors(real), path)
        with open_regular(real) as file:
            self._add(path, "\n".join(_commands_in(path, file.read(_LARGEST_BYTES))), directory)

    def _read_crontab(self) -> None:
        """Ask `crontab`, since only it can read the user's table."""
        folders = [*self._env.variables.get("PATH", "").split(":"), "/usr/bin"]
        path = ":".join(f"{self._env.system_path(each)}" for each in folders if each.startswith("/"))
        if not (program := shutil.which("crontab", path=path)):
            return
        try:
            variables = {**self._env.variables, "LC_ALL": "C"}
            done = subprocess.run(
                [program, "-l"], input=b"", capture_output=True, timeout=_CRONTAB_SECONDS, env=variables
            )
            if done.returncode and not re.search(rb"no crontab|not allowed|No such file", done.stderr + done.stdout):
                raise ValueError(f"`crontab -l` exited with status {done.returncode}")
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            self._doubt = unreadable("cannot tell what your crontab runs", error)
        else:
            self._add("your crontab", "\n".join(_commands_in("", done.stdout)), self._env.home)

    def _add(self, namer: str, text: str, directory: str) -> None:
        """Note the paths in a text. A relative one starts from `directory`."""
        text = _PROJECT.sub(lambda _: directory, _HOME.sub(lambda _: self._env.home, text))
        # A shell or a unit may quote or escape a part of a path.
        self._texts[namer] = re.sub(r"""["'\\]""", "", text.replace("\\x20", " "))
        for word in {*_WORD.findall(text), *_WORD.findall(self._texts[namer]), *text.splitlines()}:
            # The word "." or "node" in a project's own file does not name that project.
            if "\0" not in word and ("/" in word or directory == self._env.home):
                path = resolve_or_keep(os.path.join(directory, word.lstrip("-@+!")), self._mounts)
                if not path.startswith(f"{directory}/") or os.path.lexists(path):
                    self._namers |= dict.fromkeys(ancestors(path), namer)


def _commands_in(path: str, content: bytes) -> Iterable[str]:
    """Return the parts of a file that may start a program. That is all of a file whose structure is unknown."""
    text = os.fsdecode(content)
    with suppress(ValueError, ExpatError, RecursionError):
        if path.endswith(".plist"):
            return list(_strings(plistlib.loads(content), wanted=True))
        if document := tomllib.loads(text) if path.endswith(".toml") else parse_record(content):
            return list(_strings(document, wanted="mcp" in os.path.basename(path)))
    return [line for line in text.splitlines() if not line.lstrip().startswith("#")]


def _strings(value: object, *, wanted: bool) -> Iterator[str]:
    if isinstance(value, str) and wanted:
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, wanted=wanted)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _strings(each, wanted=wanted or bool(_SERVERS_KEY.fullmatch(key)))
