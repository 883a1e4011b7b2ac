"""`approve` with filters, and at a terminal: the view, the editor, the preview and the question."""

from contextlib import contextmanager
from pathlib import Path

import pexpect
import pytest

CTRL_C, CTRL_D = "\x03", "\x04"
VIEW, QUESTION = "Ticked:", "Type yes to go ahead: "


class Terminal:
    def __init__(self, child):
        self.child = child

    def answer(self, prompt, keys):
        """Returns what was shown before the prompt."""
        self.child.expect_exact(prompt)
        self.child.send(keys)
        return self.child.before

    def end(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert "Traceback" not in self.child.before
        return self.child.exitstatus, self.child.before


@contextmanager
def approving(world, *arguments, **variables):
    (program, *words), where = world.command("approve", *arguments)
    env = where["env"] | {"TERM": "xterm", "PYTHONUTF8": "1"} | variables
    child = pexpect.spawn(program, words, cwd=where["cwd"], env=env, encoding="utf-8", timeout=60, dimensions=(24, 80))
    try:
        yield Terminal(child)
    finally:
        child.close(force=True)


def test_the_view_leads_to_the_preview_and_the_question_and_yes_approves(world, claude, codex):
    claude.subagent(claude.session(scratchpad=True))
    codex.thread()
    scan = world.scan()
    paths = [path for item in scan["items"] for path in item["paths"]]

    with approving(world, PAGER="cat") as terminal:
        terminal.answer(VIEW, "ad")
        terminal.answer(QUESTION, "l\n")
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


@pytest.mark.parametrize("answer", ["y\nno\n", CTRL_C, CTRL_D])
def test_any_other_answer_approves_nothing(world, claude, answer):
    claude.session()
    scan, before = world.scan(), world.snapshot()

    with approving(world, "--edit", EDITOR="true") as terminal:
        terminal.answer(QUESTION, answer)
        code, out = terminal.end()

    assert (code, "Nothing was deleted" in out) == (1, True)
    assert (world.snapshot(), list(world.inbox.iterdir())) == (before, [])
    assert world.apply(scan)["result"] == "complete"


def test_ctrl_c_in_the_pager_approves_nothing(world, claude):
    session = claude.session()
    world.scan()

    with approving(world, "--edit", EDITOR="true", PAGER="echo paging; sleep 60") as terminal:
        terminal.answer(QUESTION, "l\n")
        terminal.answer("paging", CTRL_C)
        code, out = terminal.end()

    assert (code, "Nothing was deleted" in out, session.transcript.exists()) == (1, True, True)


def test_a_line_removed_in_the_editor_stays_removed_and_a_filter_does_not(world, claude, codex):
    spared, other, thread = claude.session("Spare me", scratchpad=True), claude.session(), codex.thread()
    plan = world.scan().plan_id
    editor = """edit() { grep -v 'transcript.*Spare me' "$1" > "$1.new"; mv "$1.new" "$1"; }; edit"""

    with approving(world, "--edit", "--harness", "claude", EDITOR=editor, PAGER="cat") as terminal:
        terminal.answer(QUESTION, "l\n")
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
    assert run.code == (0 if gone else 2)


def test_a_fork_that_a_filter_passes_over_keeps_its_source(world, codex):
    source, control = codex.thread("The source"), codex.thread()
    codex.thread(fork_of=source, project="src/fork")

    run = world.run("approve", world.scan().plan_id, "--yes", "--project", "src/api")

    assert 'Left out: codex transcript "The source": needed by' in run.out
    assert (source.rollout.exists(), control.rollout.exists()) == (True, False)


def test_an_empty_project_does_not_stand_for_the_working_directory(world, claude):
    session, plan = claude.session(), world.scan().plan_id
    world.directory = world.home

    run = world.run("approve", plan, "--yes", "--project", "")

    assert (run.code, "a path is empty" in run.err, session.transcript.exists()) == (2, True, True)
    assert (world.run("approve", plan, "--yes", "--project", ".").code, session.transcript.exists()) == (0, False)
