"""Builds what the Bun runtime leaves in /tmp."""

import secrets


def leftover(world, suffix="so"):
    return world.write(world.tmp / f".{secrets.token_hex(8)}-00000000.{suffix}")


def populate(world):
    leftover(world)
    leftover(world, "hm")
