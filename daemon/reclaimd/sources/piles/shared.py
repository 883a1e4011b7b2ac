"""The piles that agents grow but other work uses too, a row each."""

from reclaimd.sources.piles.bazel_xcode import BAZEL, DERIVED_DATA, MCP_WORKSPACES
from reclaimd.sources.piles.editor_servers import server_offer
from reclaimd.sources.piles.interpreter import source_of
from reclaimd.sources.piles.npx import DLX, NPX
from reclaimd.sources.piles.package_caches import (
    environments_in_use,
    installed_playwrights,
    linked_folders,
    named_browsers,
    poetry_projects,
)
from reclaimd.sources.piles.row import Offer, Place, Row, ToolCache

_NPM = "$npm_config_cache{0} | $NPM_CONFIG_CACHE{0} | <npm cache>{0} | ~/.npm{0}"


def _in_caches(path: str) -> tuple[str, str]:
    return f"<cache>/{path}", f"~/Library/Caches/{path}"


def _offers(role: str, locations: tuple[str, ...], *offers: Offer) -> Place:
    return Place(role, locations, offers=offers, owned=False)


def _cache(role: str, locations: tuple[str, ...], needs: str, cache: ToolCache) -> Place:
    return Place(role, locations, cache=cache, needs=needs, owned=False)


_NPX = (_offers("npm", (_NPM.format(""),), NPX), _offers("pnpm", _in_caches("pnpm"), DLX))
_SERVERS = (
    _offers(
        "vscode",
        ("~/.vscode-server", "~/.vscode-server-insiders"),
        server_offer("VS Code", "cli/servers"),
        server_offer("VS Code", "bin"),
    ),
    _offers("cursor", ("~/.cursor-server",), server_offer("Cursor", "bin/*-*"), server_offer("Cursor", "bin")),
)
_BAZEL = (_offers("output", (*_in_caches("bazel/_bazel_*"), "<var tmp>/_bazel_*"), BAZEL),)
_XCODE = (
    _offers("derived data", ("~/Library/Developer/Xcode/DerivedData",), DERIVED_DATA),
    _offers("mcp", ("~/Library/Developer/XcodeBuildMCP/workspaces",), MCP_WORKSPACES),
)
_PACKAGES = (
    _cache(
        "uv",
        ("$UV_CACHE_DIR | <uv cache> | <cache>/uv",),
        "*-v[0-9]*/",
        ToolCache(
            "uv's cache",
            "uv cache clean",
            "`uv cache prune` deletes only uvx's environments and outdated entries. This empties the cache:",
            lock=".lock",
            cloned_into=(".venv", "venv", ".tox", ".nox"),
        ),
    ),
    _cache(
        "pnpm",
        ("$PNPM_HOME/store", "<data>/pnpm/store", "~/Library/pnpm/store"),
        "v[0-9]*/",
        ToolCache(
            "pnpm's store",
            "pnpm store prune",
            "This deletes what no project uses:",
            needed=linked_folders,
            cloned_into=("node_modules",),
        ),
    ),
    _cache(
        "bun",
        ("$BUN_INSTALL_CACHE_DIR | $BUN_INSTALL/install/cache | ~/.bun/install/cache",),
        "*@*",
        ToolCache(
            "Bun's cache",
            "bun pm cache rm",
            "This empties the cache. A project that sets globalStore then needs `bun install` again:",
            needed=linked_folders,
            cloned_into=("node_modules",),
        ),
    ),
    _cache(
        "npm",
        (_NPM.format("/_cacache"),),
        "",
        ToolCache("npm's cache", "npm cache clean --force", "This empties the cache:"),
    ),
    _cache(
        "playwright",
        ("$PLAYWRIGHT_BROWSERS_PATH", *_in_caches("ms-playwright")),
        "",
        ToolCache(
            "Playwright's browsers",
            "npx playwright uninstall",
            "This deletes the browsers that no other installed Playwright asks for:",
            entries="[cfw]*-[0-9]*/",  # Chromium, Firefox, ffmpeg, WebKit and their variants, but no profile.
            needed=named_browsers,
            users=installed_playwrights,
        ),
    ),
    _cache(
        "poetry",
        ("$POETRY_VIRTUALENVS_PATH | $POETRY_CACHE_DIR/virtualenvs", *_in_caches("pypoetry/virtualenvs")),
        "",
        ToolCache(
            "Poetry's environments",
            "poetry env remove --all",
            "Poetry cannot remove those of a deleted project, so delete them yourself. In other projects, run:",
            entries="*-py[0-9]*/",
            needed=environments_in_use,
            users=poetry_projects,
        ),
    ),
)
_ROWS = (
    Row("npx", "npx and pnpm dlx", _NPX),
    Row("editor_servers", "Editors' servers", _SERVERS),
    Row("bazel", "Bazel", _BAZEL),
    Row("xcode", "Xcode", _XCODE),
    Row("packages", "Package caches", _PACKAGES),
)
SOURCES = {row.name: source_of(row._replace(shared=True)) for row in _ROWS}
