"""What all advice shares: the size that is worth it, and its commands."""

import shlex
from collections.abc import Mapping

from reclaimd.text import one_line, plain
from reclaimd.units import format_size

TRIVIAL_BYTES = 10 * 10**6
_PARTS_NAMED = 4


def shell_command(*words: str) -> str | None:
    """Quote a command for a shell. Return None if a terminal cannot show it as it must be typed."""
    command = shlex.join(words)
    return command if plain(command) == command else None


def sizes_command(directory: str) -> str | None:
    """Make a command that lists a directory's entries by size, hidden ones too, with GNU or BSD tools."""
    command = shell_command("find", directory, "-mindepth", "1", "-maxdepth", "1")
    return command and f"{command} -exec du -sh {{}} + | sort -h"


def largest_parts(sizes: Mapping[str, int]) -> str:
    """Name the few largest parts of a pile, each with its size."""
    names = sorted((name for name in sizes if sizes[name]), key=lambda name: -sizes[name])[:_PARTS_NAMED]
    return ", ".join(f"{one_line(name, 40)} {format_size(sizes[name])}" for name in names)
