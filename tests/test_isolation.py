import os
import subprocess
import sys

import pytest

from reclaimd.cli.app import main
from reclaimd.host.environment import ROOT_VARIABLE, current_environment
from support.world import PROJECT_ROOT


def test_a_root_outside_the_tests_directory_fails_the_test(world, tmp_path_factory):
    world.variables["CODEX_HOME"] = str(tmp_path_factory.mktemp("elsewhere"))

    with pytest.raises(pytest.fail.Exception, match="outside this test's own directory"):
        world.scan()


def test_a_state_directory_outside_fails_the_test(world, tmp_path_factory):
    world.variables["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("elsewhere"))

    with pytest.raises(pytest.fail.Exception, match="outside this test's own directory"):
        world.scan()


def test_the_guard_holds_in_a_child_process(world, tmp_path_factory):
    world.variables["CODEX_HOME"] = str(tmp_path_factory.mktemp("elsewhere"))

    _out, err = world.start("scan").communicate()

    assert "outside this test's own directory" in err


def test_without_an_injected_environment_the_home_is_still_the_tests(world):
    assert main(["show"]) == 1
    assert (world.state / "history.db").exists()


def test_an_environment_with_the_machines_tmp_fails_the_test(monkeypatch):
    monkeypatch.delenv(ROOT_VARIABLE)

    with pytest.raises(pytest.fail.Exception, match="/tmp is outside this test's own directory"):
        current_environment()


def test_a_plain_child_process_has_the_tests_tmp(world):
    code = "from reclaimd.host.environment import current_environment; print(current_environment().tmp)"
    for variables in (os.environ, world.variables):
        said = subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT_ROOT / "daemon", env=variables)

        assert said.decode() == f"{world.base}/tmp\n"
