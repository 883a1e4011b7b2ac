"""Builds the files that Aider leaves in a repository."""

import json

CHAT = "\n# aider chat started at 2020-01-01 10:00:00\n\n> Aider v0.86.2\n\n#### /add cart.py  \n\n#### {}  \n\nDone.\n"


def used_in(world, project="src/notes", prompt="Rename the cart"):
    """Also registers the project."""
    project = world.home / project
    world.write(project / ".aider.chat.history.md", CHAT.format(prompt))
    for name in (".aider.input.history", ".aider.llm.history", ".aider.tags.cache.v4/cache.db"):
        world.write(project / name)
    known = json.loads(world.variables.get("RECLAIMD_PROJECTS", "[]"))
    world.variables["RECLAIMD_PROJECTS"] = json.dumps([*known, str(project)])
    return project


def populate(world):
    used_in(world)
    world.write(".aider/caches/model_prices_and_context_window.json", "{}")
    world.write(".aider/oauth-keys.env")
