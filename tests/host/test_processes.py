import os
import sys

import pytest

from reclaimd.host.platforms import platform_named
from reclaimd.host.processes import Process


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_a_process_shows_its_name_directory_files_and_locks(world, platform):
    held, locked, free = world.write("a/held"), world.write("b/locked"), world.write("c/free")
    pid = world.spawn("claude", directory=world.tmp, hold=[held], lock=[locked]).pid

    table = platform_named(platform).read_processes({pid, os.getpid()}.__contains__)

    assert [process.pid for process in table.programs("claude")] == [each.pid for each in table.processes] == [pid]
    assert table.holder(str(world.tmp)) == table.holder_within(str(held.parent)) == table.find(pid)
    assert table.holder_within(str(free.parent)) is None
    assert (table.is_locked(str(locked)), table.is_locked(str(free))) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("node", "--no-warnings", "/usr/lib/node_modules/claude-code/cli.js"), True),
        (("/usr/bin/node", "/home/me/bin/claude"), True),
        (("/opt/homebrew/Frameworks/Python.app/Contents/MacOS/Python", "/Users/me/.local/bin/claude"), True),
        (("/Applications/Claude.app/Contents/MacOS/Claude",), True),
        (("/Applications/Claude.app/Contents/Frameworks/Claude Helper.app/Contents/MacOS/Claude Helper",), False),
        (("vim", "claude"), False),
        (("notclaude",), False),
    ],
)
def test_a_program_is_known_behind_its_interpreter(arguments, expected):
    process = Process(pid=1, ours=True, name="MainThread", arguments=arguments, started="1", readable=True)

    assert process.is_program("claude", "claude-code/cli.js") == expected
