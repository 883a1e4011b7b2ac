"""Builds Copilot Chat's files in VS Code."""

from support.editors import user_directory, workspace


def populate(world):
    """One folder has two directories, as after it was made anew."""
    first, second = (workspace(world, (world.home / "src/my shop").as_uri()) for _ in range(2))
    for name in ("chatSessions/a.json", "chatSessions/a.jsonl", "chatEditingSessions/a/state.json"):
        world.write(first / name)
    world.write(second / "GitHub.copilot-chat/transcripts/b.jsonl")
    world.write(workspace(world, "vscode-remote://ssh-remote%2Bbox/srv") / "chatSessions/c.jsonl")
    world.write(user_directory(world) / "globalStorage/emptyWindowChatSessions/d.jsonl")
