"""Finds the archives that were made with another XDG_DATA_HOME, which a service and each shell may set differently.

The default directory has a link to every other directory in which a fork was archived.
"""

import os

from reclaimd.archives.format import archive_directory
from reclaimd.host.environment import Environment
from reclaimd.host.fingerprints import digest
from reclaimd.host.mounts import resolve_or_keep
from reclaimd.host.presence import names_in
from reclaimd.host.records import FINDER_FILE
from reclaimd.ordering import group_by


def link_to_own_place(env: Environment) -> tuple[str, str] | None:
    """Return the path and the target of the link to this environment's directory, unless that is the default one."""
    own, default = os.path.dirname(archive_directory(env)), env.default_data_directory
    return None if own == default else (f"{default}/archive-places/{digest([own])}", own)


def all_archive_directories(env: Environment) -> list[str]:
    """List this environment's directory, the default one and those that it links to, each once. Raises OSError."""
    links = f"{env.default_data_directory}/archive-places"
    others = (f"{links}/{name}/archives" for name in names_in(links) if name != FINDER_FILE)
    directories = [archive_directory(env), f"{env.default_data_directory}/archives", *others]
    return [same[0] for same in group_by(directories, resolve_or_keep).values()]
