from pathlib import Path

import pytest

from reclaimd.units import DAY


def test_an_equal_plan_is_named_again_and_becomes_the_newest(world, claude, codex):
    session, log, _thread = claude.session(), claude.debug_log(), codex.thread()
    first = world.scan()
    world.scan("--kind", "log")
    world.now += 6 * DAY

    assert world.scan().plan_id == first.plan_id
    assert world.run("show", "--format", "json").json.plan_id == first.plan_id
    assert len(list(world.state.glob("plans/*.toml"))) == 2
    assert world.apply(first)["result"] == "complete"
    assert not session.transcript.exists()
    assert not log.exists()


@pytest.mark.parametrize("change", ["edited", "copied", "moved", "old", "touched", "other ages"])
def test_any_difference_makes_a_new_plan(world, claude, change):
    session = claude.session()
    first = world.scan()
    file = Path(first["plan"]["file"])
    match change:
        case "edited":
            file.write_text(world.ballot(first))
        case "copied":
            world.write(world.rejected / "mine", file.read_text())
        case "moved":
            file.rename(world.home / "mine.toml")
        case "old":
            world.now += 8 * DAY
        case "touched":
            world.set_age(session.transcript, days=60)
        case "other ages":
            world.configure('[older_than]\nlog = "9d"')

    assert world.scan().plan_id != first.plan_id
