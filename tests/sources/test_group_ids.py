"""Pins hold the ids of groups of loose files, so what goes into such an id must never change."""

import hashlib

from support import claude as claude_store


def released_id(*parts):
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=6).hexdigest()


def test_a_groups_id_comes_from_its_key_and_not_from_its_wording(world, claude):
    claude_store.populate(world)
    world.write(claude.temp / "fswatch-probe-1a2b/file")

    scan = world.scan()

    probes, logs = scan.item(path=str(claude.temp)), scan.item(path=str(claude.root / "debug"))
    assert probes["title"] == "1 leftover test folder"
    assert probes["id"] == released_id("claude", "cache", str(claude.temp), "file-watch probe", "candidate")
    assert logs["id"] == released_id("claude", "log", str(claude.root / "debug"), "debug log", "candidate")
