"""Builds Xcode's DerivedData, and XcodeBuildMCP's workspaces."""

import hashlib
import plistlib

from support.npx import with_agent


def _derived(world, folder, project):
    with_agent(world)
    world.write(folder / "info.plist", plistlib.dumps({"WorkspacePath": str(project / "App.xcodeproj")}))
    world.write(folder / "Build/Products/App", "built")
    return folder


def derived_data(world, project):
    letters = "".join(chr(97 + byte % 26) for byte in hashlib.sha256(bytes(project)).digest()[:28])
    return _derived(world, world.home / f"Library/Developer/Xcode/DerivedData/App-{letters}", project)


def mcp_workspace(world, root, project=None):
    key = f"{root.name}-{hashlib.sha256(bytes(root)).hexdigest()[:12]}"
    folder = world.home / "Library/Developer/XcodeBuildMCP/workspaces" / key
    _derived(world, folder / "DerivedData/App-0123456789ab", project or root)
    return folder


def populate(world):
    derived_data(world, world.write("src/ios/App.xcodeproj/project.pbxproj").parents[1])
    derived_data(world, world.home / "src/ios-fix")
    mcp_workspace(world, world.home / "src/ios-fix")
