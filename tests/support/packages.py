"""Builds the package managers' caches."""

from support.npx import with_agent

# By the tool's command: where its cache lies, and a file in it.
CACHES = {
    "uv cache clean": (".cache/uv", "archive-v0/aBcD/lib/core.so"),
    "pnpm store prune": (".local/share/pnpm/store", "v11/files/0a/1b2c"),
    "bun pm cache rm": (".bun/install/cache", "left@1.0.0@@@1/index.js"),
    "npm cache clean --force": (".npm/_cacache", "content-v2/sha512/0a/1b/2c"),
    "npx playwright uninstall": (".cache/ms-playwright", "firefox-1400/firefox"),
    "poetry env remove --all": (".cache/pypoetry/virtualenvs", "app-AbCdEfGh-py3.11/lib/python3.11/site-packages/a.so"),
}


def populate(world):
    with_agent(world)
    for folder, file in CACHES.values():
        world.write(f"{folder}/{file}")
