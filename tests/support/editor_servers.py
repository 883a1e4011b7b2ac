"""Builds the servers that VS Code and Cursor install on a remote machine."""

import json

from support.npx import with_agent

LAYOUTS = {
    "vscode": (".vscode-server/cli/servers/Stable-{}", "server/package.json"),
    "vscode before its command line": (".vscode-server/bin/{}", "package.json"),
    "cursor": (".cursor-server/bin/linux-x64/{}", "package.json"),
}


def servers(world, layout="vscode", count=3):
    """Oldest first."""
    with_agent(world)
    pattern, manifest = LAYOUTS[layout]
    folders = [world.home / pattern.format(f"{9 - number}" * 40) for number in range(count)]
    for number, folder in enumerate(folders):
        world.write(folder / manifest, json.dumps({"version": f"1.{98 + number}.0"}))
        world.write(folder / "node", "program")
        world.set_age(folder, days=80 - number)
    return folders


def populate(world):
    servers(world)
    servers(world, "cursor")
