"""Builds Cline's files."""

import json

from support.editors import user_directory


def populate(world):
    root, project = user_directory(world) / "globalStorage/saoudrizwan.claude-dev", str(world.home / "src/shop")
    for task in ("1", "2", "3"):
        world.write(root / f"tasks/{task}/ui_messages.json", "[]")
    index = [{"id": task, "cwdOnTaskInitialization": project} for task in ("1", "2")]
    world.write(root / "state/taskHistory.json", json.dumps(index))
    world.write(root / "checkpoints/12345/.git/config", f"[core]\n\tworktree = {project}\n")
    world.write(root / "settings/cline_mcp_settings.json", "{}")
    world.write(".cline/data/sessions/a/a.json", "{}")
