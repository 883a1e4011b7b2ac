import json
import uuid

import pytest

from support.gemini import Gemini, header, populate
from support.system import mode

RUNNING, AMBIGUOUS = "skipped_running_session", "skipped_ambiguous"


@pytest.fixture
def gemini(world):
    return Gemini(world)


def verdict(world, session):
    return world.scan().session(session.id)["classification"]


def test_a_session_has_its_project_its_typed_prompt_and_its_side_files(world, gemini):
    session = gemini.session("Explain the cart")
    plans = world.write(session.folder / f"{session.id}/plans/plan.md").parents[1]

    item = world.scan().session(session.id)

    assert (item["title"], item["project"]) == ("Explain the cart", str(session.project))
    assert item["paths"] == [str(plans), f"{session.folder}/tool-outputs/session-{session.id}", str(session.transcript)]
    assert "only copy" in item["note"]


def test_a_summary_is_the_title_of_a_main_session_only(world, gemini):
    session = gemini.session(records=[{"$set": {"summary": "First"}}, {"$set": {"summary": "The cart, explained"}}])
    agent = gemini.subagent(session, "Read the log")
    with agent.transcript.open("a") as file:
        file.write(json.dumps({"$set": {"summary": "Its answer"}}) + "\n")

    scan = world.scan()

    assert scan.session(session.id)["title"] == "The cart, explained"
    assert (scan.session(agent.id)["title"], scan.session(agent.id)["parent"]) == ("Read the log", session.id)


def test_only_what_belongs_to_a_project_outlives_its_sessions(world, gemini):
    populate(world)

    world.reclaim()

    left = {str(path.relative_to(gemini.root / "tmp")) for path in gemini.root.rglob("*") if path.is_file()}
    assert left == {"shop/.project_root", "shop/memory/MEMORY.md", "shop/checkpoint-launch.json", "shop/logs.json"}


def test_three_transcripts_of_one_id_are_one_item_and_the_current_one_goes_last(world, gemini):
    session = gemini.session()
    copies = [gemini.old_session(key=session.id), gemini.old_session(key=session.id, folder=session.folder)]

    item = world.scan().session(session.id)

    assert {str(copy.transcript) for copy in copies} < set(item["paths"])
    assert item["path"] == str(session.transcript)


def test_sessions_that_share_eight_characters_are_told_apart(world, gemini):
    kept, gone = (gemini.session(key=f"abcdef01{str(uuid.uuid4())[8:]}") for _ in range(2))
    scan = world.scan()

    world.apply(scan, without=[scan.session(kept.id)])

    assert list(kept.folder.glob("chats/*")) == [kept.transcript]
    assert [path.name for path in gone.folder.glob("tool-outputs/*")] == [f"session-{kept.id}"]


def test_a_transcript_without_its_header_keeps_whatever_may_be_its_own(world, gemini):
    damaged, control = gemini.session(), gemini.session()
    agent = gemini.subagent(damaged)
    damaged.transcript.write_text(damaged.transcript.read_text().partition("\n")[2])

    scan = world.scan()

    assert "header" in scan.item(path=str(damaged.transcript))["reason"]
    assert {scan.session(each.id)["classification"] for each in (damaged, agent)} == {AMBIGUOUS}
    assert scan.session(control.id)["classification"] == "candidate"


def test_side_files_whose_session_is_gone_are_orphans(world, gemini):
    session = gemini.session()
    agent = gemini.subagent(session)
    session.transcript.unlink()

    scan = world.scan()
    world.apply(scan)

    assert all("orphan" in scan.session(each.id)["flags"] for each in (session, agent))
    assert not list(session.folder.glob("*/*"))


def test_a_hashed_folder_is_placed_by_a_known_project_or_a_path_that_it_names(world, gemini):
    gemini.session(project="src/shop")
    known = gemini.old_session(project="src/shop")
    named = gemini.old_session(project="my code/api", answer=f"I edited {world.home}/my code/api/src/main.py.")
    unknown = gemini.old_session("Hello", project="src/other")

    scan = world.scan()

    projects = [scan.session(each.id)["project"] for each in (known, named, unknown)]
    assert projects == [str(known.project), str(named.project), None]
    assert scan.session(unknown.id)["title"] == "Hello"


@pytest.mark.parametrize("make", [Gemini.session, Gemini.old_session])
def test_a_process_marks_its_own_project_only(world, gemini, make):
    here, elsewhere = make(gemini, project="src/shop"), make(gemini, project="src/shop2")
    scan = world.scan()
    process = world.spawn("gemini", directory=here.project)

    assert (verdict(world, here), verdict(world, elsewhere)) == (RUNNING, "candidate")
    world.apply(scan)
    assert (here.transcript.exists(), elsewhere.transcript.exists()) == (True, False)
    world.end(process)
    assert verdict(world, here) == "candidate"


def test_any_process_marks_a_folder_whose_project_is_unknown(world, gemini):
    session = gemini.session()
    (session.folder / ".project_root").unlink()
    assert verdict(world, session) == "candidate"

    world.spawn("gemini")

    assert verdict(world, session) == RUNNING


def test_its_own_record_of_activity_counts(world, gemini):
    assert verdict(world, gemini.session(idle_days=3)) == "skipped_recent"


def test_the_home_variable_and_the_seatbelt_store(world):
    world.variables["GEMINI_CLI_HOME"] = str(world.home / "other")
    found = [Gemini(world, world.home / root).session() for root in ("other/.gemini", "other/.cache/.gemini")]
    Gemini(world).session()

    assert {item["session"] for item in world.scan()["items"]} == {each.id for each in found}


@pytest.mark.parametrize(
    ("retention", "due"),
    [
        ("{}", 2),
        ('{"maxAge": "2m"}', 0),
        ('{"maxAge": "1w"}', 3),
        ('{"maxAge": "1000d", "maxCount": 2}', 1),
        ('{"maxAge": "soon"}', 0),
        ('{"enabled": false}', 0),
        ('{/* mine */ "enabled": false // keep them\n}', 0),
    ],
)
def test_the_scan_warns_of_its_retention(world, gemini, retention, due):
    for days in (5, 25, 40):
        gemini.subagent(gemini.session(idle_days=days))
    settings = f'{{"url": "http://a/*", "general": {{"sessionRetention": {retention}}}}}'
    world.write(gemini.root / "settings.json", settings)

    notes = [note["text"] for note in world.scan()["notes"]]

    assert len(notes) == bool(due)
    assert all(f"delete {due} conversation" in note and "sessionRetention" in note for note in notes)


def test_a_subagents_record_under_a_main_sessions_id_does_not_make_it_a_subagent(world, gemini):
    session, alone = gemini.session(), str(uuid.uuid4())
    records = [
        world.write_lines(
            session.folder / f"chats/session-2020-01-01T11-00-{key[:8]}.jsonl",
            header(key, session.project, kind="subagent"),
        )
        for key in (session.id, alone)
    ]

    world.reclaim("--kind", "subagent")

    assert [path.exists() for path in (session.transcript, *records)] == [True, True, False]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("order", ["messages first", "sorted"])
def test_the_keys_of_an_old_file_may_come_in_any_order(world, gemini, order, indent):
    session = gemini.old_session("Explain the cart", answer="x" * 600_000)
    document = json.loads(session.transcript.read_text()) | {"directories": ["/a"], "kind": "main"}
    document["messages"][-1] |= {"toolCalls": [], "sessionId": "only mentioned"}
    reordered = {"messages": document["messages"]} | document
    session.transcript.write_text(json.dumps(reordered, indent=indent, sort_keys=order == "sorted"))

    item = world.scan().session(session.id)

    assert (item["title"], item["classification"]) == ("Explain the cart", "candidate")


def test_the_summary_of_an_old_file_is_its_title(world, gemini):
    session = gemini.old_session()
    session.transcript.write_text(json.dumps(json.loads(session.transcript.read_text()) | {"summary": "The cart"}))

    assert world.scan().session(session.id)["title"] == "The cart"


def test_an_unreadable_saved_chat_keeps_the_tool_outputs_that_it_may_name(world, gemini):
    session = gemini.session()
    output = world.write(session.folder / f"tool-outputs/session-{session.id}/shell.txt")
    saved = world.write(session.folder / "checkpoint-launch.json", "[]")

    with mode(saved, 0):
        assert str(saved) in world.scan().session(session.id)["reason"]
    world.reclaim()

    assert not output.exists()
