import json
import shlex
from datetime import UTC, datetime

import pytest

from support.pi import Pi, message, name, naming
from support.system import mode

RUNNING, AMBIGUOUS = "skipped_running_session", "skipped_ambiguous"


@pytest.fixture
def pi(world):
    return Pi(world)


def test_a_session_has_its_recorded_project_its_prompt_and_its_output(world, pi):
    output = pi.output()
    dashed, nested = pi.session("One", project="a-b", records=[naming(output)]), pi.session("Two", project="a/b")

    scan = world.scan()

    assert dashed.transcript.parent == nested.transcript.parent
    assert scan.item(title="One", project=str(dashed.project))["paths"] == [str(output), str(dashed.transcript)]
    assert scan.item(title="Two", project=str(nested.project))["paths"] == [str(nested.transcript)]


def test_the_last_name_counts_wherever_it_is(world, pi):
    filler = [message("assistant", "x" * 2**20)] * 3
    named = pi.session(records=[name("Old"), *filler, name("Launch"), *filler, message("user", "session_info")])
    cleared = pi.session("Cleared", records=[name("Old"), name("")])

    scan = world.scan()

    assert scan.item(session=named.id, title="Launch")["classification"] == "skipped_protected"
    assert scan.item(session=cleared.id, title="Cleared")["classification"] == "candidate"


def test_the_last_record_dates_a_session_whose_file_looks_older(world, pi):
    yesterday = datetime.fromtimestamp(world.now - 86400, UTC).isoformat()
    session = pi.session(records=[message("assistant", "Done", yesterday)])

    assert world.scan().session(session.id)["classification"] == "skipped_recent"


def test_one_id_in_two_projects_is_two_sessions(world, pi):
    kept, gone = pi.session(key="nightly"), pi.session(key="nightly", project="src/blog")
    scan = world.scan()

    world.apply(scan, without=[scan.item(project=str(kept.project))])

    assert (kept.transcript.exists(), gone.transcript.exists()) == (True, False)


def test_output_that_a_fork_names_goes_only_with_the_last_session(world, pi):
    output = pi.output()
    original, fork = pi.session(records=[naming(output)]), pi.session(records=[naming(output)])
    scan = world.scan()

    world.apply(scan, without=[scan.session(fork.id)])

    assert (original.transcript.exists(), output.exists()) == (False, True)
    world.reclaim()
    assert not output.exists()


def test_output_stays_for_a_fork_that_was_made_after_the_plan(world, pi):
    output = pi.output()
    pi.session(records=[naming(output)])
    scan = world.scan()
    pi.session(records=[naming(output)])

    world.apply(scan)

    assert output.exists()


def test_a_transcript_without_its_header_stays_with_the_output_that_it_may_name(world, pi):
    output, control = pi.output(), pi.session()
    damaged = pi.session(records=[naming(output)])
    damaged.transcript.write_text(damaged.transcript.read_text().partition("\n")[2])

    assert "header" in world.scan().session(damaged.id)["reason"]
    world.reclaim()

    assert (damaged.transcript.exists(), output.exists(), control.transcript.exists()) == (True, True, False)


def test_output_is_not_stranded_while_a_folder_of_sessions_is_unreadable(world, pi):
    output = pi.output()
    session = pi.session(records=[naming(output)])

    with mode(session.transcript.parent, 0):
        assert not world.scan().where(classification="candidate")
    session.transcript.unlink()
    world.reclaim()

    assert not output.exists()


@pytest.mark.parametrize("settings", ['{"sessionDir": ".pi/sessions"}', '{"sessionDir": "~/away"}', "{broken"])
def test_output_is_not_stranded_while_the_settings_may_point_to_unseen_sessions(world, pi, settings):
    output = pi.output()
    world.write(pi.root / "settings.json", settings)

    assert world.scan().item(kind="log")["classification"] == AMBIGUOUS
    world.write(pi.root / "settings.json", "{}")
    world.reclaim()

    assert not output.exists()


@pytest.mark.parametrize("by", ["setting", "variable"])
def test_moved_sessions_are_found_and_their_neighbours_stay(world, pi, by):
    session, notes = pi.session(folder=world.home / "chats"), world.write("chats/notes.jsonl")
    if by == "setting":
        world.write(pi.root / "settings.json", json.dumps({"sessionDir": "~/chats"}))
    else:
        world.variables["PI_CODING_AGENT_SESSION_DIR"] = str(notes.parent)

    world.reclaim()

    assert (session.transcript.exists(), notes.exists()) == (False, True)


@pytest.mark.parametrize("program", ["pi", "pi-rpc"])
def test_a_process_anywhere_keeps_every_session_even_after_the_plan(world, pi, program):
    session, output = pi.session(), pi.output()
    scan = world.scan()
    process = world.spawn(program, directory=world.tmp)

    world.apply(scan)

    assert {item["classification"] for item in world.scan()["items"]} == {RUNNING}
    assert (session.transcript.exists(), output.exists()) == (True, True)
    world.end(process)
    world.spawn("pip")
    world.reclaim()
    assert (session.transcript.exists(), output.exists()) == (False, False)


def test_only_what_was_said_is_searched_and_shown(world, pi):
    session = pi.session(
        "Fix it", records=[message("toolResult", "walrus"), message("assistant", "The otter is fixed")]
    )

    (item,) = world.run("show", session.id, "--json").json["items"]

    assert [turn["text"] for turn in item["last_exchange"]] == ["Fix it", "The otter is fixed"]
    assert shlex.split(item["resume"]) == ["cd", str(session.project), "&&", "pi", "--session", str(session.transcript)]
    assert [len(world.run("list", "--grep", word, "--json").json["items"]) for word in ("otter", "walrus")] == [1, 0]
