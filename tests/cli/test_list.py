import pytest
from rich.cells import cell_len

from support.archives import archive_all, archives
from support.conversations import append, claude_answer, claude_line
from support.goose import Goose
from support.opencode import JSON, V1, V2, OpenCode


def titles(world, *arguments):
    run = world.run("list", "--json", *arguments)
    assert (run.code, run.err) == (0, "")
    return [item["title"] for item in run.json["items"]]


@pytest.fixture
def three(world, claude, codex):
    claude.session("Fix the Login redirect", records=[claude_answer("x" * 200_000)])
    claude.resume(claude.session("Straße names", project="src/maps"))
    world.set_age(codex.thread("Profile the login query").rollout, days=50)


@pytest.mark.usefixtures("three")
def test_it_lists_what_a_scan_sees_kept_items_too_and_makes_no_plan(world):
    before, listed = world.snapshot(), world.run("list", "--json").json

    assert (world.snapshot(), list(world.state.glob("plans/*"))) == (before, [])
    assert listed.keys() == {"format", "items", "total"}
    assert listed["items"] == sorted(world.scan()["items"], key=lambda item: -item["bytes"])
    assert listed.item(title="Straße names")["classification"] == "skipped_recent"


@pytest.mark.usefixtures("three")
def test_words_filters_and_order(world):
    fix, names, profile = "Fix the Login redirect", "Straße names", "Profile the login query"
    expected = {
        ("LOGIN",): [fix, profile],
        ("codex", "login"): [profile],
        ("shop login",): [fix],
        ("STRASSE", "~/src/maps"): [names],
        (world.home / "src/api",): [profile],
        ("home",): [],
        ("--harness", "codex"): [profile],
        ("--project", "src/maps"): [names],
        ("--larger-than", "150k"): [fix],
        ("--kind", "log"): [],
        ("--sort", "age"): [fix, profile, names],
    }
    assert {arguments: titles(world, *arguments) for arguments in expected} == expected


def test_a_filter_does_not_change_a_verdict(world, claude):
    claude.subagent(claude.session())

    assert [each["classification"] for each in world.run("list", "--kind", "transcript", "--json").json["items"]] == [
        "candidate"
    ]


def test_grep_finds_what_was_said_in_files_compressed_rollouts_and_rows(world, claude, codex):
    claude.session("Said", records=[claude_answer("a" * 50 + " the Connection pool leaks"), claude_answer("Bye")])
    claude.session("Only in output", records=[claude_line("user", [{"type": "tool_result", "content": "pool"}])])
    codex.thread("A packed pool", compressed=True)
    OpenCode(world, V1).session("Pool in rows")
    Goose(world).session("Only the title has pool")

    assert sorted(titles(world, "--grep", "POOL")) == ["A packed pool", "Pool in rows", "Said"]
    match = world.run("list", "--grep", "connection pool", "--json").json.item(title="Said")["match"]
    assert match == {"role": "assistant", "text": "…" + "a" * 15 + " the Connection pool leaks"}


@pytest.mark.parametrize("padding", [0, 2**20])
def test_grep_searches_archives(world, claude, codex, padding):
    claude.session("Said", records=[claude_answer("x" * padding), claude_answer("The pool leaks")])
    claude.session("Not said")
    codex.thread("A packed pool", compressed=True)
    OpenCode(world, JSON).session("Pool in parts")
    world.configure("[keep]\nmain_sessions = []")
    archive_all(world)

    assert sorted(titles(world, "--grep", "pool")) == [
        "claude transcript: Said",
        "codex transcript: A packed pool",
        "opencode transcript: Pool in parts",
    ]


def test_what_cannot_be_searched_is_named(world, claude, codex):
    claude.session("The pool")
    archive_all(world)
    (archive,) = archives(world)
    archive.write_bytes(archive.read_bytes()[:-20])
    thread = codex.thread("The pool", compressed=True)
    thread.rollout.write_bytes(b"not compressed")
    claude.session("Another pool")

    run = world.run("list", "--grep", "pool")

    assert (run.code, len(run.out.splitlines()), "Another pool" in run.out) == (0, 2, True)
    assert all(text in run.err for text in ("2 conversations could not be", archive.name, thread.rollout.name))


@pytest.mark.parametrize("columns", [None, 80, 140])
def test_text_stays_text_and_fits_a_terminal(world, claude, monkeypatch, columns):
    session = claude.session("\x1b[2J[bold]" + "長い題名" * 20, project="src/" + "deep/" * 30 + "shop")
    append(session.transcript, claude_answer("pool\x1b]0;title\x07\n" + "more " * 50))
    if columns:
        for name, value in {"TTY_COMPATIBLE": "1", "TERM": "dumb", "COLUMNS": str(columns), "LINES": "24"}.items():
            monkeypatch.setenv(name, value)

    out = world.run("list", "--grep", "pool").out

    assert "\x1b" not in out
    assert all(text in out for text in (world.scan().session(session.id)["id"], "\\x1b[2J[bold]", "deep/shop"))
    assert max(map(cell_len, out.splitlines())) <= columns if columns else len(out.splitlines()) == 2


@pytest.mark.parametrize(("option", "value"), [("--grep", " "), ("--larger-than", "20"), ("--harness", "clod")])
def test_a_bad_value_is_refused_by_its_option(world, option, value):
    run = world.run("list", option, value)
    assert (run.code, option in run.err) == (2, True)


def test_grep_and_show_read_archived_rows(world):
    opencode = OpenCode(world, V1, V2)
    first = opencode.session("Pool in 1.x", formats=[V1])
    opencode.session("Pool in 2.x", formats=[V2])
    opencode.session("Not said")
    Goose(world).session("Plan", size=3)
    world.configure("[keep]\nmain_sessions = []")
    archive_all(world)

    assert sorted(titles(world, "--grep", "pool")) == [
        f"opencode transcript: Pool in {each}" for each in ("1.x", "2.x")
    ]
    assert titles(world, "--grep", "xxx") == ["goose transcript: Plan"]
    exchange = world.run("show", first.id, "--json").json.item(kind="archive")["last_exchange"]
    assert [turn["text"] for turn in exchange] == ["Please: Pool in 1.x", "Done."]
