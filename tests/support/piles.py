"""Builds piles that the user names in the settings."""

import json


def define(world, *paths, kind="log", name="Quill's logs"):
    before = world.config.read_text() if world.config.exists() else ""
    world.configure(f'{before}\n[[piles]]\nname = "{name}"\npaths = {json.dumps(paths)}\nkind = "{kind}"\n')


def populate(world):
    for path in ("logs/monday.log", "logs/tuesday.log", "runs/run-1/out/result.txt"):
        world.write(f".quill/{path}")
    define(world, "~/.quill/logs/*.log")
    define(world, "~/.quill/runs/run-*", kind="scratchpad", name="Quill's runs")
