import pytest


def test_check_exits_with_1_only_while_there_is_a_problem(world):
    assert (world.run("status").code, world.run("status", "--check").code) == (0, 1)
    assert world.run("status", "--check").out == world.run("status").out

    with world.context.state.lock("service"):  # As a service that has just started.
        run = world.run("status", "--check", "--json")

    assert (run.code, run.json["problems"]) == (0, [])


@pytest.mark.parametrize(("toml", "cause"), [('[alerts]\nmin_free = "lots"', "alerts.min_free"), ("[alerts", "TOML")])
def test_check_answers_when_the_settings_are_invalid(world, toml, cause):
    keys = world.run("status", "--json").json.keys()
    world.configure(toml)

    run, text = world.run("status", "--check", "--json"), world.run("status", "--check")

    assert (run.code, run.err, run.json.keys(), run.json["running"]) == (1, "", keys, None)
    assert [cause in problem for problem in run.json["problems"]] == [True]
    assert (text.code, cause in text.out) == (1, True)
    assert world.run("status").code == 2
