"""Builds Roo Code's files."""

import json

from support.editors import user_directory


def populate(world):
    tasks = user_directory(world) / "globalStorage/rooveterinaryinc.roo-cline/tasks"
    world.write(tasks / "_index.json", "{}")
    world.write(tasks / "a/history_item.json", json.dumps({"workspace": str(world.home / "src/shop")}))
    world.write(tasks / "a/checkpoints/.git/HEAD")
    world.write(tasks / "b/ui_messages.json", "[]")
