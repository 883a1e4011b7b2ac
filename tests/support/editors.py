"""What the builders of editors' stores share."""

import json
import uuid


def user_directory(world, product="Code"):
    return world.home / ("Library/Application Support" if world.platform == "darwin" else ".config") / product / "User"


def workspace(world, uri, product="Code"):
    storage = user_directory(world, product) / "workspaceStorage" / uuid.uuid4().hex
    world.write(storage / "workspace.json", json.dumps({"folder": uri}))
    world.write(storage / "state.vscdb")
    return storage
