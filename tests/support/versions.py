"""Builds installed programs: an old version, the one in use, and the highest."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Install:
    harness: str
    old: Path
    used: Path
    highest: Path
    launcher: Path

    def launch(self, version):
        link(self.launcher, version / self.launcher.readlink().relative_to(self.used))


def link(path, destination):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(destination)
    return path


def claude(world):
    paths = [world.write(f".local/share/claude/versions/{name}") for name in ("2.1.9", "2.1.10", "2.1.100")]
    return Install("claude", *paths, link(world.home / ".local/bin/claude", paths[1]))


def codex(world, package="standalone"):
    folder = world.write(f".codex/packages/{package}/install.lock", "").parent
    paths = [folder / f"releases/{name}-x86_64-unknown-linux-musl" for name in ("0.10.0-alpha.2", "0.9.0", "0.10.0")]
    for path in paths:
        world.write(path / "bin/codex")
    if package == "standalone":
        link(world.home / ".local/bin/codex", folder / "current/bin/codex")
    return Install("codex", *paths, link(folder / "current", paths[1]))


def codex_daemon(world):
    return codex(world, "app-server-daemon")


def cursor(world):
    names = ("2025.09.18-fae6800", "2025.10.02-bd871ac", "2026.01.09-231024f")
    paths = [world.write(f".local/share/cursor-agent/versions/{name}/cursor-agent").parent for name in names]
    return Install("cursor", *paths, link(world.home / ".local/bin/cursor-agent", paths[1] / "cursor-agent"))


def copilot(world, name, place=".cache/copilot/pkg/linux-x64"):
    folder = world.home / place / name
    for file in (".extraction-complete", "app.js", "assets/logo.txt"):
        world.write(folder / file)
    return folder


def plugin(world):
    """Return an orphaned version and the installed one."""
    old, new = (world.write(f".claude/plugins/cache/shop/lint/{name}/hooks/run.sh").parents[1] for name in ("1", "2"))
    world.write(old / ".orphaned_at", "1700000000000")
    install_plugins(world, new)
    return old, new


def install_plugins(world, *paths, version=2):
    plugins = {"lint@shop": [{"scope": "user", "installPath": str(path)} for path in paths]}
    return world.write(".claude/plugins/installed_plugins.json", json.dumps({"version": version, "plugins": plugins}))


def extension(world, name="anthropic.claude-code", folder=".vscode"):
    """Return an obsolete version and the installed one."""
    old, new = (
        world.write(f"{folder}/extensions/{name}-{each}-linux-x64/main.js").parent for each in ("1.0.0", "1.1.0")
    )
    world.write(old.parent / ".obsolete", json.dumps({old.name: True}))
    list_extensions(world, old.parent, new)
    return old, new


def list_extensions(world, folder, *paths):
    return world.write(folder / "extensions.json", json.dumps([{"relativeLocation": path.name} for path in paths]))
