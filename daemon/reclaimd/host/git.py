"""Asks git questions. No question writes, reaches the network, or runs a program that a repository configures."""

import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from reclaimd.errors import cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.presence import is_absent
from reclaimd.host.records import open_regular
from reclaimd.text import one_line

TIMEOUT_SECONDS = 30.0

Config = Mapping[str, Sequence[str]]

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    # Each of these could make an edited or new file look as it was.
    "core.checkStat": "default",
    "core.trustctime": "true",
    "core.untrackedCache": "false",
    "core.preloadIndex": "false",  # Its threads cost more than they save on a tree that was just walked.
}
_FILTER_OFF = {"clean": "", "smudge": "", "process": "", "required": "false"}
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # Stops a partial clone's fetch where git is too old for the line above.
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": f"{os.devnull}/none",
    "LC_ALL": "C",
}
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "DEVELOPER_DIR", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")


class GitError(OSError):
    """git is missing, slow or failing."""


class Repository(NamedTuple):
    """The directories of one checkout.

    They are always given to git, since its own search may find an enclosing repository.
    """

    git_dir: str
    common_dir: str  # Differs from `git_dir` for a linked worktree.
    work_tree: str

    @classmethod
    def bare(cls, common_dir: str) -> "Repository":
        """Return a repository without a checkout, for questions about its refs, objects and settings."""
        return cls(common_dir, common_dir, common_dir)

    @property
    def main_checkout(self) -> str:
        """The directory that holds `.git`, or a bare repository's own."""
        return self.common_dir.removesuffix("/.git")


class Git:
    def __init__(self, env: Environment) -> None:
        self._variables = {name: env.variables[name] for name in _INHERITED if name in env.variables} | _VARIABLES
        self.env = env
        self._configs: dict[tuple[str, bytes], Config] = {}

    def config(self, repository: Repository) -> Config:
        """Return every value of every key.

        Checkouts with equal config files share one answer, unless theirs can differ.
        """
        with open_regular(os.path.realpath(f"{repository.common_dir}/config")) as file:
            text = file.read()
        # An included path may be relative to the repository.
        sharers = repository.common_dir if b"include" in text.lower() else ""
        shared, own = (sharers, text), (f"own {repository.git_dir}", text)
        if (known := self._configs.get(shared, self._configs.get(own))) is not None:
            return known
        config = defaultdict(list)
        for entry in self.ask(repository, "config", "--list", "-z").split("\0")[:-1]:
            key, _, value = entry.partition("\n")
            config[key].append(value)
        varies = any(key.startswith(("includeif.", "extensions.worktreeconfig")) for key in config)
        return self._configs.setdefault(own if varies else shared, dict(config))

    def ask_of_index(self, repository: Repository, *arguments: str, lines: str = "") -> str:
        """Run a git command that reads the index. Filters are turned off, since it may hash files."""
        if any(name.startswith("sharedindex.") for name in os.listdir(repository.git_dir)):
            raise GitError("git cannot read a split index without touching it")
        # This raises for a dangling link, which git would take for an index with no files in it.
        is_absent(f"{repository.git_dir}/index")
        config = self.config(repository)
        # Reading one rebuilds its trees, and git then renews the times of the objects that hold them.
        if config.get("index.sparse", ["false"])[-1].lower() not in ("false", "no", "off", "0"):
            raise GitError("git cannot read a sparse index without touching the repository")
        filters = {name for name, _key, _values in subsections(config, "filter")}
        off = {f"filter.{name}.{key}": value for name in filters for key, value in _FILTER_OFF.items()}
        # A clone that was copied from a Mac has this on, which hides an untracked `readme` beside a tracked `README`.
        if "core.ignorecase" in config and not _ignores_case(repository.work_tree):
            off["core.ignorecase"] = "false"
        return self.ask(repository, *arguments, lines=lines, settings=off)

    def ask(
        self,
        repository: Repository,
        *arguments: str,
        lines: str = "",
        settings: Mapping[str, str] | None = None,
        borrowing: Sequence[str] = (),
        statuses: Sequence[int] = (0,),
    ) -> str:
        """Run a git command and return its output.

        `lines` is its input, and `borrowing` names further directories of objects.
        """
        variables = self._variables | {"GIT_DIR": repository.git_dir, "GIT_WORK_TREE": repository.work_tree}
        # Not -c, which cannot spell a filter with "=" in its name.
        for index, (key, value) in enumerate({**_SETTINGS, **(settings or {})}.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            variables["GIT_CONFIG_COUNT"] = str(index + 1)
        if borrowing:
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = os.pathsep.join(borrowing)
        # A git too old to read those variables would run the repository's programs. It refuses this option.
        command = ["git", "--config-env=core.hooksPath=GIT_CONFIG_VALUE_1", *arguments]
        status, output, complaint = _run(command, repository.work_tree, variables, os.fsencode(lines))
        if status not in statuses:
            raise GitError(f"git {arguments[0]} failed: {one_line(os.fsdecode(complaint)) or f'exit status {status}'}")
        return os.fsdecode(output)


def subsections(config: Config, section: str) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Yield the name, key and values of each `section.name.key`."""
    for full_key, values in config.items():
        if full_key.startswith(f"{section}."):
            name, dot, key = full_key[len(section) + 1 :].rpartition(".")
            if dot:
                yield name, key, values


def _run(command: list[str], directory: str, variables: Mapping[str, str], given: bytes) -> tuple[int, bytes, bytes]:
    try:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=variables,
            stdin=subprocess.PIPE if given else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise GitError(f"git cannot be run: {cause_of(error)}") from None
    with process:
        try:
            output, complaint = process.communicate(given or None, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise GitError(f"git {command[2]} took over {TIMEOUT_SECONDS:g} seconds") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, output, complaint


def _ignores_case(work_tree: str) -> bool:
    try:
        return os.path.samestat(os.lstat(f"{work_tree}/.git"), os.lstat(f"{work_tree}/.GIT"))
    except OSError:
        return False
