import pytest

from reclaimd.cli.app import main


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
