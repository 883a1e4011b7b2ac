"""Everything that reclaimd reads from its surroundings, in one value that tests replace."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from reclaimd.errors import UsageError
from reclaimd.host.guarded import avoid, folder_holding
from reclaimd.host.platforms import choose_platform, platform_named
from reclaimd.host.processes import ProcessTable
from reclaimd.host.snapshots import read_processes
from reclaimd.host.spelling import as_on_disk
from reclaimd.text import expand_home

# Tests and benchmarks set this to a directory that stands for "/", so that no process of theirs reads the real /tmp.
ROOT_VARIABLE = "_RECLAIMD_ROOT"


@dataclass(frozen=True, kw_only=True)
class Environment:
    home: str
    tmp: str  # The system's /tmp, whatever TMPDIR says.
    var_tmp: str | None = None  # The system's /var/tmp.
    system: str | None = None  # The directory that contains the system's etc and Library. Without it, neither is read.
    variables: Mapping[str, str]
    directory: str | None
    platform: str = sys.platform
    host: str = os.uname().nodename  # The machine's name.
    is_service: bool = False  # Nobody may be there to answer a prompt.
    now: Callable[[], float] = time.time
    processes: Callable[[], ProcessTable] = read_processes

    def activate(self) -> None:
        """Give this process the platform, and the folders to avoid. Both are needed far below any `Environment`."""
        choose_platform(self.platform)
        avoid(self.guarded_folders if self.is_service else ())

    @property
    def guarded_folders(self) -> list[str]:
        return platform_named(self.platform).guarded_folders(self.home)

    @property
    def uid(self) -> int:
        return os.getuid()

    @property
    def is_macos(self) -> bool:
        return self.platform == "darwin"

    @property
    def temp_dir(self) -> str:
        return self.path_variable("TMPDIR") or self.tmp

    @property
    def default_data_directory(self) -> str:
        """reclaimd's data directory without XDG_DATA_HOME. The service and every shell agree on it."""
        return f"{self.home}/.local/share/reclaimd"

    @property
    def temp_dirs(self) -> list[str]:
        """TMPDIR and /tmp, both canonical. Agents write "/tmp" in their commands whatever TMPDIR says."""
        return list(dict.fromkeys(map(os.path.realpath, (self.temp_dir, self.tmp))))

    @property
    def lasting_temp_dir(self) -> str | None:
        """Where temporary files outlive a reboot, unless TMPDIR names the one place for all of them."""
        return None if self.path_variable("TMPDIR") else self.var_tmp

    @property
    def config_home(self) -> str:
        return self.path_variable("XDG_CONFIG_HOME") or f"{self.home}/.config"

    @property
    def data_home(self) -> str:
        return self.path_variable("XDG_DATA_HOME") or f"{self.home}/.local/share"

    @property
    def state_home(self) -> str:
        return self.path_variable("XDG_STATE_HOME") or f"{self.home}/.local/state"

    @property
    def cache_home(self) -> str:
        return self.path_variable("XDG_CACHE_HOME") or f"{self.home}/.cache"

    def path_variable(self, name: str) -> str | None:
        """Return the path in an environment variable.

        A relative value is ignored: it would mean another place to every process.
        """
        value = expand_home(self.variables.get(name, ""), self.home)
        return os.path.normpath(value) if value.startswith("/") else None

    def system_path(self, path: str) -> str | None:
        """Return where a path of the system's, such as "/etc/hosts", lies."""
        return self.system and self.system.rstrip("/") + path

    def resolve(self, path: str) -> str:
        """Make a path from the command line canonical."""
        if not path:  # As from a script's unset variable. It would stand for the working directory.
            raise UsageError("a path is empty. Nothing was changed.", remedy="Write . for the current directory.")
        return as_on_disk(os.path.realpath(os.path.join(self.directory or "/", expand_home(path, self.home))))


def may_visit(project: str, env: Environment) -> bool:
    """Say whether this process may look in a project.

    On macOS, touching a guarded folder from the service can block for hours on a privacy prompt.
    """
    return not (env.is_service and folder_holding(project, env.guarded_folders))


def current_environment() -> Environment:
    try:
        directory = os.getcwd()
    except FileNotFoundError:
        directory = None
    home = os.path.realpath(os.path.expanduser("~"))
    root = os.environ.get(ROOT_VARIABLE, "")
    return Environment(
        home=home,
        tmp=f"{root}/tmp",
        var_tmp=f"{root}/var/tmp",
        system=root or "/",
        variables=dict(os.environ),
        directory=directory,
    )
