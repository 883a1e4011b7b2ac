"""`--brief`, errors as JSON, and the options of `list` and `keep` that scripts need."""

import json

import pytest

from reclaimd.reports.brief_receipt import brief_receipt

LIMIT_BYTES = 10_000
ITEM_KEYS = {"id", "harness", "kind", "loss", "title", "project", "age_seconds", "bytes"}


def assert_short(run):
    assert len(run.out.encode()) + len(run.err.encode()) < LIMIT_BYTES


def test_a_brief_scan_sums_up_the_whole_one(world, claude):
    for size in range(25):
        world.write(claude.session().folder / "tool-results/big.txt", "x" * 8192 * size)
    claude.debug_log()
    whole = world.scan()
    conversations = sorted(whole.where(kind="transcript"), key=lambda item: -item["bytes"])

    brief = world.scan("--brief")

    assert list(brief) == ["format", "host", "plan", "summary", "losses", "largest", "advice", "notes"]
    assert (brief["plan"], brief["summary"]) == (whole["plan"], whole["summary"])
    assert brief["losses"] == [
        {"loss": "scratch", "items": 1, "bytes": whole.item(kind="log")["bytes"]},
        {"loss": "history", "items": 25, "bytes": sum(item["bytes"] for item in conversations)},
    ]
    assert brief["largest"] == [{key: item[key] for key in ITEM_KEYS} for item in conversations[:20]]
    note = world.scan("--brief", "--free", "1TB")["notes"][0]
    assert (note["code"], "cannot be reached" in note["text"]) == ("free", True)


def test_brief_stays_short_with_huge_titles_paths_and_many_notes(world, claude):
    project = "/".join(["😀" * 50] * 4)
    sessions = [claude.session('😀"' * 5000, project=project) for _ in range(30)]
    world.configure("[keep]\nprojects = " + json.dumps(["/gone/" + "é" * 100 + str(n) for n in range(200)]))

    scan = world.run("scan", "--brief")
    for session in sessions[:25]:
        claude.resume(session)
    for number in range(60):
        world.write(world.inbox / f"{'é' * 100}{number}", "not a plan")
    approval = world.run("approve", scan.json.plan_id, "--yes", "--brief")

    assert_short(scan)
    assert len(scan.json["largest"]) == 20
    assert len(scan.json["notes"]) + scan.json["omitted"]["notes"] >= 200
    assert len(approval.out) < LIMIT_BYTES > len(approval.err.encode())
    assert (approval.code, len(approval.json["not_done"]), approval.json["not_done_total"]) == (1, 20, 25)
    assert all(item["reason"] for item in approval.json["not_done"])
    assert [session.transcript.exists() for session in sessions] == [True] * 25 + [False] * 5


def test_a_brief_receipt_is_the_stored_one_without_its_items(world, claude):
    claude.session()
    scan = world.scan()

    run = world.run("approve", scan.plan_id, "--yes", "--brief", "--format", "json")

    stored = world.receipt(scan)
    assert len(stored.pop("items")) == 1
    assert (run.json, run.err) == (stored | {"not_done": [], "not_done_total": 0}, "")


def test_a_path_is_left_out_rather_than_cut(world):
    paths = ["/short", *(f"/{'😀' * 1000}/{number}" for number in range(500))]
    receipt = {"items": [], "notes": paths, "databases": [{"path": path} for path in paths]}

    brief = brief_receipt(world.context, receipt, [])

    assert len(json.dumps(brief)) < LIMIT_BYTES
    assert brief["databases"][:2] == [{"path": "/short"}, {"path": None}]


@pytest.mark.parametrize("asking", [["--format", "json"], ["--format=json"], ["--json"]])
@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["approve", "nope", "--yes"], 1, "plan nope is unknown"),
        (["approve", "--archive", "--no-archive"], 2, "only one of"),
        (["scan", "--older-than", "soon"], 2, "--older-than"),
        (["scan", "--bogus"], 2, "--bogus"),
        (["list", "--limit", "0"], 2, "--limit"),
        (["aprove"], 2, "aprove"),
    ],
)
def test_an_error_is_json_too(world, asking, arguments, code, cause):
    run, as_text = world.run(*arguments, *asking), world.run(*arguments)

    assert run.code == run.json["error"]["exit_code"] == as_text.code == code
    assert run.json["format"] == 1
    assert all(cause in text for text in (run.json["error"]["message"], run.err, as_text.err))
    assert as_text.out == ""


def test_a_brief_error_is_short(world):
    assert_short(world.run("scan", "--brief", "--kind", "😀" * 50_000))
    world.configure("".join(f"mistake_{number} = 1\n" for number in range(2000)))

    run = world.run("scan", "--brief")

    assert_short(run)
    assert "settings" in run.json["error"]["message"]


def test_list_gives_the_first_few_of_the_old_enough(world, claude):
    sessions = {days: claude.session(f"Idle for {days}") for days in (5, 40, 50, 60)}
    for days, session in sessions.items():
        world.set_age(session.transcript, days=days)
    words = ("list", "--older-than", "30d", "--sort", "age", "--limit", "2")

    listing = world.run(*words, "--json").json

    assert [item["session"] for item in listing["items"]] == [sessions[60].id, sessions[50].id]
    assert (listing["total"], world.run("list", "--json").json["total"]) == (3, 4)
    assert len(world.run(*words).out.splitlines()) == 3


def test_keep_pins_and_unpins_several_or_none(world, claude):
    first, second, third = claude.session(), claude.session(), claude.session(project="src/blog")
    other = claude.session()

    def pins():
        listed = world.run("keep", "--json").json
        return len(listed["items"]) + len(listed["paths"])

    assert (world.run("keep", first.id, "nope").code, pins()) == (1, 0)
    assert (world.run("keep", first.id, second.id, first.id, third.project).code, pins()) == (0, 3)
    assert (world.run("keep", "--remove", first.id, other.id).code, pins()) == (1, 3)
    assert [item["session"] for item in world.reclaim()["items"]] == [other.id]
    assert (world.run("keep", "--remove", first.id, third.project).code, pins()) == (0, 1)
