import re
import shlex

import pytest

from reclaimd.cli.loading import COMMANDS, load_command
from support.archives import archive_all


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_that_it_accepts(world, name):
    examples = re.findall(rf"Example: reclaimd {name}\b(.*)", world.run(name, "--help").out)
    assert examples
    for example in examples:
        load_command(name).make_context(name, shlex.split(example, comments=True))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_list_of_commands_gives_the_start_of_each_ones_help(name):
    assert load_command(name).help.startswith(COMMANDS[name])


def test_a_mistyped_command_gets_a_suggestion(world):
    assert "Did you mean 'approve'?" in world.run("aprove").err


@pytest.fixture
def complete(world, monkeypatch):
    def complete(line):
        with monkeypatch.context() as patch:
            patch.setenv("_RECLAIMD_COMPLETE", "complete_bash")
            patch.setenv("COMP_WORDS", line)
            patch.setenv("COMP_CWORD", str(line.count(" ")))
            return world.run().out.split()

    return complete


def test_the_shell_completes_commands_options_and_ids(world, claude, complete):
    session = claude.session()
    assert complete("reclaimd approve ") == []
    plan = world.scan().plan_id

    assert complete("reclaimd res") == ["restore"]
    assert complete("reclaimd approve --arc") == ["--archive"]
    assert complete("reclaimd scan --harness cod") == ["codex"]
    assert complete("reclaimd scan --kind scr") == ["scratchpad"]
    assert complete("reclaimd approve ") == [plan]

    receipt = archive_all(world)
    assert complete("reclaimd restore ") == [receipt.session(session.id)["id"]]
    assert complete("reclaimd restore --plan ") == [receipt.plan_id]
