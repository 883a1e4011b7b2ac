"""Where VS Code, and the editors built from it, keep their own and their extensions' data."""

from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from reclaimd.host.environment import Environment
from reclaimd.host.records import path_at, read_document, text_at
from reclaimd.model import Root
from reclaimd.sources.base import Search, root_at
from reclaimd.text import one_line

_VSCODE = ("Code", "Code - Insiders", "Code - OSS", "VSCodium")
VARIABLES = ("VSCODE_PORTABLE", "VSCODE_APPDATA")
_SERVERS = (".vscode-server", ".vscode-server-insiders")


def user_directories(env: Environment, products: Iterable[str]) -> list[str]:
    default = f"{env.home}/Library/Application Support" if env.is_macos else env.config_home
    return [f"{env.path_variable('VSCODE_APPDATA') or default}/{product}/User" for product in products]


def vscode_directories(env: Environment) -> list[str]:
    portable = [f"{path}/user-data/User" for path in filter(None, [env.path_variable("VSCODE_PORTABLE")])]
    return [*portable, *user_directories(env, _VSCODE), *(f"{env.home}/{name}/data/User" for name in _SERVERS)]


def extension_roots(search: Search, extension: str) -> Iterator[Root]:
    users = [*vscode_directories(search.env), *user_directories(search.env, ("Cursor", "Windsurf"))]
    for path in search.configured or [f"{user}/globalStorage/{extension}" for user in users]:
        yield from root_at("extension", path)


def workspace_folder(storage: str) -> str | None:
    """The path, or the remote URI, that a directory in `workspaceStorage` stands for."""
    try:
        document = read_document(f"{storage}/workspace.json")
    except (OSError, ValueError):
        return None
    uri = unquote(text_at(document, "folder") or text_at(document, "workspace") or "", errors="surrogateescape")
    return path_at(uri.removeprefix("file://")) if uri.startswith(("file://", "/")) else one_line(uri) or None
