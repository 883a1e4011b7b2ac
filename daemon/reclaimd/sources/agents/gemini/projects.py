"""Which project a folder in `tmp` stands for, and whether Gemini CLI runs there. It gives no sign per session."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Mapping

from reclaimd.host.gitfiles import ancestors
from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import dig, open_regular, path_at, read_document
from reclaimd.model import Item, Verdict, is_within
from reclaimd.sources.base import Liveness, running, uninspectable

PROGRAMS = ("gemini", "gemini.js", "gemini-cli/dist/index.js")
_SERVERS = {"--acp", "--experimental-acp"}  # An editor names the project of each session that it opens.
_HASH = re.compile(r"[0-9a-f]{64}")
_PATH_BYTES = 4096


def project_hash(path: str) -> str:
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()


def lineage(path: str) -> list[str]:
    """List a path and each directory above it, "/" included."""
    return [*ancestors(path), "/"]


def read_projects(roots: Iterable[str], folders: Iterable[str]) -> dict[str, str]:
    """Map each folder to its project, where that is known. Older releases name a folder by its project's hash."""
    projects, trusted = {}, []
    for root in roots:
        with contextlib.suppress(OSError, ValueError):
            registry = dig(read_document(f"{root}/projects.json"), "projects")
            for path, slug in registry.items() if isinstance(registry, dict) else ():
                if project := path_at(path):
                    projects[f"{root}/tmp/{slug}"] = project
        with contextlib.suppress(OSError, ValueError):
            trusted += list(filter(None, map(path_at, read_document(f"{root}/trustedFolders.json"))))
    for folder in folders:
        with contextlib.suppress(OSError), open_regular(f"{folder}/.project_root") as stream:
            if project := path_at(os.fsdecode(stream.read(_PATH_BYTES)).strip()):
                projects[folder] = project
    by_hash = {project_hash(path): path for path in (*projects.values(), *trusted)}
    return projects | {folder: by_hash[name] for folder in folders if (name := os.path.basename(folder)) in by_hash}


def read_liveness(projects: Mapping[str, str], table: ProcessTable) -> Liveness:
    processes = table.programs(*PROGRAMS)
    servers = (each for each in processes if not _SERVERS.isdisjoint(each.arguments))
    serving = next((running(f"{each} serves every project, and may be using any session") for each in servers), None)
    unknown = uninspectable(processes)
    places = [
        (each, each.directory, {*map(project_hash, lineage(each.directory))}) for each in processes if each.directory
    ]

    def liveness(item: Item) -> Verdict | None:
        if unknown or item.session is None:
            return unknown
        if serving:
            return serving
        for process, directory, hashes in places:
            for target in item.targets:
                name = target.path.removeprefix(f"{target.root}/tmp/").partition("/")[0]
                project = projects.get(f"{target.root}/tmp/{name}")
                if name in hashes or (project and is_within(directory, project)):
                    return running(f"{process} runs in its project")
                if project is None and not _HASH.fullmatch(name):
                    return running(f"its project is unknown, and {process} may run there")
        return None

    return liveness
