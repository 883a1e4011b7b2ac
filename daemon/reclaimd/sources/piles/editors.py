"""Where VS Code, and the editors built from it, keep their own and their extensions' data."""

from collections.abc import Iterable
from urllib.parse import unquote

from reclaimd.host.environment import Environment
from reclaimd.host.records import path_at, read_document, text_at
from reclaimd.sources.kit.locations import expand
from reclaimd.text import one_line


def user_locations(*products: str, below: str = "") -> tuple[str, ...]:
    """Return the locations of these editors' `User` directories, or of the path `below` them."""
    return tuple(f"$VSCODE_APPDATA/{product}/User{below} | <apps>/{product}/User{below}" for product in products)


def vscode_locations(below: str = "") -> tuple[str, ...]:
    """Like `user_locations`, for every build of VS Code and its remote servers."""
    builds = user_locations("Code", "Code - Insiders", "Code - OSS", "VSCodium", below=below)
    servers = (f"~/{name}/data/User{below}" for name in (".vscode-server", ".vscode-server-insiders"))
    return f"$VSCODE_PORTABLE/user-data/User{below}", *builds, *servers


def extension_locations(extension: str) -> tuple[str, ...]:
    """Return where an extension keeps its data, in every editor that can run it."""
    below = f"/globalStorage/{extension}"
    return *vscode_locations(below), *user_locations("Cursor", "Windsurf", below=below)


def user_directories(env: Environment, products: Iterable[str]) -> list[str]:
    return list(expand(user_locations(*products), env))


def workspace_folder(storage: str) -> str | None:
    """Return the path, or the remote URI, that a directory in `workspaceStorage` stands for."""
    try:
        document = read_document(f"{storage}/workspace.json")
    except (OSError, ValueError):
        return None
    uri = unquote(text_at(document, "folder") or text_at(document, "workspace") or "", errors="surrogateescape")
    return path_at(uri.removeprefix("file://")) if uri.startswith(("file://", "/")) else one_line(uri) or None
