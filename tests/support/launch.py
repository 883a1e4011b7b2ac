"""Runs the command as a real process, in a test's world: python -m support.launch WORLD_JSON ARGUMENT..."""

import json
import os
import signal
import sys

import pytest

from reclaimd.cli.app import run
from support.isolation import confine, environment


def launch(world, arguments):
    # A test run that was started in the background ignores Ctrl-C, and passes that on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    confine(pytest.MonkeyPatch(), world["base"])
    env = environment(
        now=lambda: world["now"],
        test_pid=world["test_pid"],
        home=world["home"],
        tmp=world["tmp"],
        variables=dict(os.environ),
        directory=os.getcwd(),
        platform=world["platform"],
    )
    run(arguments, env)


if __name__ == "__main__":
    launch(json.loads(sys.argv[1]), sys.argv[2:])
