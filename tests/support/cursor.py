"""Builds Cursor's files, the editor's and the command-line agent's."""

import hashlib

from support.editors import user_directory, workspace


def populate(world):
    project = world.home / "src/shop"
    workspace(world, project.as_uri(), "Cursor")
    world.write(user_directory(world, "Cursor") / "globalStorage/state.vscdb")
    world.write(f".cursor/chats/{hashlib.md5(bytes(project)).hexdigest()}/a/store.db")
    world.write(".cursor/projects/srv-api/agent-transcripts/b/b.jsonl")
    world.write(".cursor/projects/srv-api/mcp-auth.json")
