"""Versions of agents' editor extensions that the editor has marked obsolete, but has not yet deleted."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from reclaimd.host.presence import is_absent, names_in
from reclaimd.host.processes import ProcessTable
from reclaimd.host.reader import Reader
from reclaimd.host.records import DOCUMENT_BYTES, open_regular, read_document, text_at
from reclaimd.model import Classification, Root, Verdict
from reclaimd.sources.base import Search, paths_of, root_at, running
from reclaimd.sources.piles.editors import user_directories
from reclaimd.sources.piles.row import About, Version
from reclaimd.sources.piles.versions import measure_version, unpacked_at, version_names


class _Editor(NamedTuple):
    label: str
    folder: str  # In the home. It holds `extensions/`.
    products: tuple[str, ...] = ()  # They name its `User` directories. A remote server has none.
    programs: tuple[str, ...] = ()


_EDITORS = (
    _Editor("VS Code", ".vscode", ("Code",), ("code",)),
    _Editor("VS Code Insiders", ".vscode-insiders", ("Code - Insiders",), ("code-insiders",)),
    _Editor("VSCodium or Code - OSS", ".vscode-oss", ("VSCodium", "Code - OSS"), ("codium", "code-oss")),
    _Editor("Cursor", ".cursor", ("Cursor",), ("cursor", "Cursor")),
    _Editor("Windsurf", ".windsurf", ("Windsurf",), ("windsurf", "Windsurf")),
    _Editor("VS Code's remote server", ".vscode-server"),
    _Editor("VS Code Insiders' remote server", ".vscode-server-insiders"),
    _Editor("Cursor's remote server", ".cursor-server"),
    _Editor("Windsurf's remote server", ".windsurf-server"),
)


def locate_extensions(search: Search, *extensions: str) -> Iterator[Root]:
    """Yield the roots of each editor that has one of these extensions, given as `publisher.name`."""
    env = search.env
    for editor in _EDITORS:
        path = f"{env.home}/{editor.folder}/extensions"
        for root in root_at(f"extensions in {editor.folder}", path, owned=False, mounts=search.mounts):
            if any(glob.glob(f"{extension}-[0-9]*", root_dir=root.path) for extension in extensions):
                yield root
                # Left unresolved, so that a link to a disk that is away is not taken for "no profiles".
                for user in user_directories(env, editor.products) or [f"{env.home}/{editor.folder}/data/User"]:
                    yield Root(f"profiles of {editor.folder}", user, owned=False)


def obsolete_extensions(roots: Sequence[Root], reader: Reader, *extensions: str) -> Iterator[Version]:
    names = re.compile(rf"(?:{'|'.join(map(re.escape, extensions))})-[0-9][\w.-]*")
    for editor in _EDITORS:
        users = paths_of(roots, f"profiles of {editor.folder}")
        for root in paths_of(roots, f"extensions in {editor.folder}"):
            marked = _marked_obsolete(root)
            for name in filter(names.fullmatch, version_names(root, root, reader)):
                for target in measure_version(root, f"{root}/{name}", reader) if name in marked else ():
                    about = About(
                        title=f"Extension {name} in {editor.label}",
                        why_kept=partial(_why_kept, root, name, users),
                        in_use=partial(_editor_veto, editor, root, users),
                        last_activity=unpacked_at(target.path),
                    )
                    yield target, about


def _marked_obsolete(root: str) -> set[str]:
    with suppress(OSError, ValueError):
        return {name for name, obsolete in read_document(f"{root}/.obsolete").items() if obsolete is True}
    return set()


def _why_kept(root: str, name: str, users: Sequence[str]) -> Verdict | None:
    if name not in _marked_obsolete(root):
        return Verdict(Classification.PROTECTED, "its editor no longer marks it obsolete")
    profiles = (f"{user}/profiles/{each}/extensions.json" for user in users for each in names_in(f"{user}/profiles"))
    for path in (f"{root}/extensions.json", *(path for path in profiles if not is_absent(path))):
        if name.lower() in _installed(path):
            return Verdict(Classification.PROTECTED, f"{path} lists it as installed")
    return None


def _installed(path: str) -> set[str]:
    """Read the directory names in an extensions.json. Raises OSError or ValueError."""
    with open_regular(os.path.realpath(path)) as stream, suppress(ValueError, RecursionError):
        if isinstance(entries := json.loads(stream.read(DOCUMENT_BYTES)), list):
            places = [text_at(each, "relativeLocation") or text_at(each, "location", "path") for each in entries]
            if all(places):
                return {os.path.basename(place).lower() for place in filter(None, places)}
    raise ValueError(f"{path} is not a list of extensions")


def _editor_veto(editor: _Editor, root: str, users: Sequence[str], table: ProcessTable) -> Verdict | None:
    """Return a veto while the editor runs.

    A window that is still open may run the old version. A remote server runs from beside its extensions.
    """
    folder = os.path.dirname(root)
    processes = [
        *table.programs(*editor.programs),
        *(table.holder_within(os.path.realpath(user)) for user in users),
        *(each for each in table.processes if (each.executable or "").startswith(f"{folder}/")),
    ]
    process = next(filter(None, processes), None)
    return running(f"{editor.label} is running, as {process}") if process else None
