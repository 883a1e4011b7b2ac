"""`approve` with filters, and at a terminal: the picker, the editor, the preview and the question."""

from contextlib import contextmanager
from pathlib import Path

import pexpect
import pytest

from reclaimd.cli.picker import PAGE_ROWS

ENTER, DOWN, CTRL_C, CTRL_D = "\r", "\x1b[B", "\x03", "\x04"
BATCHES, MENU, ITEMS, QUESTION = "Tick the batches", "Ticked:", "Tick what to delete", "Type yes to go ahead: "


class Terminal:
    def __init__(self, child):
        self.child = child

    def answer(self, prompt, keys):
        """Returns what was shown before the prompt."""
        self.child.expect_exact(prompt)
        self.child.send(keys)
        return self.child.before

    def pick_all(self):
        self.answer(BATCHES, "a" + ENTER)
        self.answer(MENU, ENTER)

    def end(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert "Traceback" not in self.child.before
        return self.child.exitstatus, self.child.before


@contextmanager
def approving(world, *arguments, **variables):
    (program, *words), where = world.command("approve", *arguments)
    env = where["env"] | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1"} | variables
    child = pexpect.spawn(program, words, cwd=where["cwd"], env=env, encoding="utf-8", timeout=60, dimensions=(24, 80))
    try:
        yield Terminal(child)
    finally:
        child.close(force=True)


def test_the_complete_preview_comes_before_the_question_and_yes_approves(world, claude, codex):
    claude.subagent(claude.session(scratchpad=True))
    codex.thread()
    scan = world.scan()
    paths = [path for item in scan["items"] for path in item["paths"]]

    with approving(world) as terminal:
        terminal.pick_all()
        terminal.child.expect_exact(QUESTION)
        preview, question = terminal.child.before.split("Scope: ")
        assert all(Path(path).exists() for path in paths)
        terminal.child.send("yes\n")
        code, receipt = terminal.end()

    assert all(text in preview for text in ("Roots", str(claude.root), str(codex.root), "By kind", *paths))
    assert question.startswith("Claude Code, Codex, in any project.")
    assert f"Delete 4 items, {len(paths)} paths" in question
    assert "Deleted conversations cannot be recovered." in question
    assert (code, "Freed" in receipt) == (0, True)
    assert not any(Path(path).exists() for path in paths)


@pytest.mark.parametrize("answer", ["y\n", "\n", "YES\n", "yes please\n", CTRL_C, CTRL_D])
def test_any_other_answer_approves_nothing(world, claude, answer):
    claude.session()
    scan, before = world.scan(), world.snapshot()

    with approving(world, "--edit", EDITOR="true") as terminal:
        terminal.answer(QUESTION, answer)
        code, out = terminal.end()

    assert (code, "Nothing was deleted" in out) == (1, True)
    assert (world.snapshot(), list(world.inbox.iterdir())) == (before, [])
    assert world.apply(scan)["result"] == "complete"


@pytest.mark.parametrize(
    "steps",
    [
        [(BATCHES, "n")],
        [(BATCHES, "a" + CTRL_C)],
        [(BATCHES, "a" + ENTER), (MENU, "n")],
        [(BATCHES, "a" + ENTER), (MENU, CTRL_C)],
        [(BATCHES, "a" + ENTER), (MENU, DOWN + ENTER), (ITEMS, CTRL_C)],
        [(BATCHES, "a" + ENTER), (MENU, DOWN * 2 + ENTER), ("Search for:", CTRL_C)],
    ],
)
def test_none_and_ctrl_c_approve_nothing_at_any_point(world, claude, steps):
    claude.session()
    world.scan()
    before = world.snapshot()

    with approving(world) as terminal:
        for step in steps:
            terminal.answer(*step)
        code, out = terminal.end()

    assert (code, "nothing was picked" in out) == (1, True)
    assert (world.snapshot(), list(world.inbox.iterdir())) == (before, [])


def test_nothing_is_ticked_at_the_start_and_one_batch_can_be_taken(world, claude):
    session, log = claude.session(scratchpad=True), claude.debug_log()
    claude.session(project="src/gone").project.rmdir()
    world.scan()

    with approving(world) as terminal:
        terminal.child.expect_exact(BATCHES)
        for batch in ("Logs and caches", "Scratchpads of ended", "projects that are gone", "Claude Code transcripts"):
            terminal.child.expect(batch + r".*?1 item")
        terminal.answer("B", ENTER)
        terminal.answer("Ticked: 0 items", DOWN * 2 + ENTER)
        terminal.answer(BATCHES, DOWN + " " + ENTER)
        terminal.answer("Ticked: 1 item", ENTER)
        terminal.answer(QUESTION, "yes\n")
        assert terminal.end()[0] == 0

    assert [path.exists() for path in (session.scratchpad, session.transcript, log)] == [False, True, True]


def test_an_item_found_by_searching_can_be_taken_out_of_a_batch(world, claude):
    spared, other = claude.session("Tune the \x1b[41mquery planner"), claude.session("Fix the login")
    world.scan()

    with approving(world, "--archive") as terminal:
        terminal.answer(BATCHES, " " + ENTER)
        terminal.answer("Ticked: 2 items", DOWN * 2 + ENTER)
        terminal.answer("Search for:", "QUERY shop" + ENTER)
        terminal.answer("1 to 1 of 1", " " + ENTER)
        assert "\x1b[41m" not in terminal.answer("Ticked: 1 item", ENTER)
        assert "first archived" in terminal.answer(QUESTION, "yes\n")
        terminal.end()

    assert (spared.transcript.exists(), other.transcript.exists()) == (True, False)
    assert world.run("restore", other.id).code == 0


def test_a_long_list_comes_a_page_at_a_time(world, claude):
    sessions = [claude.session() for _ in range(PAGE_ROWS + 2)]
    world.scan()

    with approving(world) as terminal:
        terminal.answer(BATCHES, ENTER)
        terminal.answer(MENU, ENTER)
        terminal.answer(f"1 to {PAGE_ROWS} of {len(sessions)}", " " + ENTER)
        terminal.answer("Next page", DOWN + ENTER)
        terminal.answer(f"{PAGE_ROWS + 1} to {len(sessions)} of", "a" + ENTER)
        terminal.answer("Ticked: 3 items", ENTER)
        terminal.answer(QUESTION, "yes\n")
        terminal.end()

    assert sum(not session.transcript.exists() for session in sessions) == 3


def test_a_line_removed_in_the_editor_stays_removed_and_a_filter_does_not(world, claude, codex):
    spared, other, thread = claude.session("Spare me", scratchpad=True), claude.session(), codex.thread()
    plan = world.scan().plan_id
    editor = """edit() { grep -v 'transcript.*Spare me' "$1" > "$1.new"; mv "$1.new" "$1"; }; edit"""

    with approving(world, "--edit", "--harness", "claude", EDITOR=editor) as terminal:
        preview = terminal.answer(QUESTION, "no\n")
        terminal.end()
    assert [str(path) in preview for path in (other.transcript, spared.scratchpad, thread.rollout)] == [
        True,
        False,
        False,
    ]

    world.run("approve", plan, "--yes")
    assert (spared.transcript.exists(), spared.scratchpad.exists()) == (True, True)
    assert (other.transcript.exists(), thread.rollout.exists()) == (False, False)


@pytest.mark.parametrize(("editor", "cause"), [("false", "ended with status 1"), ("echo oops >>", "not valid TOML")])
def test_an_edit_that_goes_wrong_approves_nothing(world, claude, editor, cause):
    session = claude.session()
    world.variables["EDITOR"] = editor

    run = world.run("approve", world.scan().plan_id, "--edit", "--yes")

    assert (run.code, cause in run.err, session.transcript.exists()) == (1, True, True)


def test_a_file_broken_in_the_editor_can_be_repaired_there(world, claude):
    session = claude.session()
    scan = world.scan()
    file = Path(scan["plan"]["file"])
    world.variables["EDITOR"] = f"cp {world.write('whole.toml', file.read_text())}"
    file.write_text("oops")

    assert world.run("approve", scan.plan_id, "--edit", "--yes").code == 0
    assert not session.transcript.exists()


@pytest.mark.parametrize(
    ("filters", "gone"),
    [
        (["--harness", "codex"], {"thread"}),
        (["--kind", "scratchpad"], {"scratchpad"}),
        (["--kind", "transcript", "--harness", "claude"], {"session"}),
        (["--project", "src/shop"], {"session", "scratchpad"}),
        (["--project", "src/sh"], set()),
    ],
)
def test_filters_narrow_a_plan(world, claude, codex, filters, gone):
    session = claude.session(scratchpad=True)
    paths = {"session": session.transcript, "scratchpad": session.scratchpad, "thread": codex.thread().rollout}

    run = world.run("approve", world.scan().plan_id, "--yes", *filters)

    assert {name for name, path in paths.items() if not path.exists()} == gone
    assert run.code == (0 if gone else 1)


def test_a_fork_that_a_filter_passes_over_keeps_its_source(world, codex):
    source, control = codex.thread("The source"), codex.thread()
    codex.thread(fork_of=source, project="src/fork")

    run = world.run("approve", world.scan().plan_id, "--yes", "--project", "src/api")

    assert 'Left out: codex transcript "The source": needed by' in run.out
    assert (source.rollout.exists(), control.rollout.exists()) == (True, False)
