"""Keeps the code under test away from the real home, the real /tmp and other people's processes."""

import os

import psutil
import pytest

from reclaimd.host.environment import Environment
from reclaimd.host.platforms import choose_platform
from reclaimd.host.snapshots import read_processes
from reclaimd.model import Root, is_within
from reclaimd.state import reserve
from reclaimd.state.directory import State


def confine(patch, base):
    """Fail before anything is read, when a root, a state directory or an environment's /tmp is made outside `base`."""

    # Resolving a path would hang on a test's own mount that does not answer.
    own_mounts = [each.mountpoint for each in psutil.disk_partitions(all=True) if each.device == "silent"]

    def check(path):
        if any(is_within(mount, str(base)) and is_within(path, mount) for mount in own_mounts):
            return
        if not is_within(os.path.realpath(path), str(base)):
            # This is no Exception, so the code under test cannot swallow it.
            pytest.fail(f"{path} is outside this test's own directory")

    new_root, prepare, new_environment = Root.__new__, State.prepare, Environment.__init__

    def checked_environment(env, **fields):
        new_environment(env, **fields)
        check(env.tmp)

    def checked_root(cls, *args, **kwargs):
        root = new_root(cls, *args, **kwargs)
        check(root.path)
        return root

    def checked_prepare(state):
        check(state.directory)
        prepare(state)

    patch.setattr(Environment, "__init__", checked_environment)
    patch.setattr(Root, "__new__", checked_root)
    patch.setattr(State, "prepare", checked_prepare)
    if not os.path.ismount(base):  # Only a test with a disk of its own can fill it.
        patch.setattr(reserve, "LARGEST_BYTES", 4096)


def environment(*, now, test_pid, **fields):
    """A fixed clock, and the real process table narrowed to what the test started."""

    def processes():
        choose_platform(env.platform)
        return read_processes({child.pid for child in psutil.Process(test_pid).children(recursive=True)}.__contains__)

    env = Environment(now=now, processes=processes, **fields)
    return env
