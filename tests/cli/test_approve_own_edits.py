"""`approve` never takes more than the user's own edit of the plan left, and previews only what will go."""

import io
import os
from pathlib import Path

import pytest

from reclaimd.cli import approve
from support.system import mode


def move_to_inbox(world, scan, text, name=None):
    file = Path(scan["plan"]["file"])
    file.write_text(text)
    return file.rename(world.inbox / (name or file.name))


@pytest.mark.parametrize("name", [None, "mine.toml"])
def test_an_edited_file_that_waits_in_the_inbox_is_not_overtaken(world, claude, name):
    spared, control = claude.session(), claude.session()
    scan = world.scan()
    move_to_inbox(world, scan, world.ballot(scan, without=[scan.session(spared.id)]), name)

    run = world.run("approve", scan.plan_id, "--yes")
    assert (run.code, "waiting in the inbox" in run.err, control.transcript.exists()) == (1, True, True)

    world.work_inbox()
    assert (spared.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_line_removed_from_a_refused_file_stays_removed(world, claude):
    spared, control = claude.session(), claude.session()
    scan = world.scan()
    text = world.ballot(scan, without=[scan.session(spared.id)])
    move_to_inbox(world, scan, text.replace("\napproved = true", "\napproved = false"))
    world.work_inbox()

    assert world.run("approve", scan.plan_id, "--yes").code == 0
    assert (spared.transcript.exists(), control.transcript.exists()) == (True, False)


def test_a_refused_file_that_is_malformed_is_named_rather_than_passed_over(world, claude):
    session = claude.session()
    scan = world.scan()
    refused = world.rejected / move_to_inbox(world, scan, world.ballot(scan)[:-3]).name
    world.work_inbox()

    run = world.run("approve", scan.plan_id, "--yes")
    assert (run.code, str(refused) in run.err, session.transcript.exists()) == (1, True, True)

    refused.unlink()
    assert (world.run("approve", scan.plan_id, "--yes").code, session.transcript.exists()) == (0, False)


@pytest.mark.parametrize(("editor", "stays"), [("rm", True), ("true", False)])
def test_a_file_removed_in_the_editor_approves_nothing(world, claude, codex, editor, stays):
    session, thread = claude.session(), codex.thread()
    world.variables["EDITOR"] = editor

    run = world.run("approve", world.scan().plan_id, "--edit", "--yes", "--harness", "claude")

    assert (run.code, session.transcript.exists(), thread.rollout.exists()) == (int(stays), stays, True)


@pytest.mark.parametrize(("editor", "stays"), [("true", True), ("echo >>", False)])
def test_in_a_terminal_yes_still_asks_if_the_editor_saved_nothing(world, claude, monkeypatch, editor, stays):
    session = claude.session()
    world.variables["EDITOR"] = editor
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("no\n"))

    run = world.run("approve", world.scan().plan_id, "--edit", "--yes")

    assert ("Type yes" in run.err) == session.transcript.exists() == stays


def test_a_needed_session_that_has_a_subagent_is_left_out_of_the_preview(world, codex):
    source, control = codex.thread("The source"), codex.thread()
    subagent = codex.thread(parent=source)
    codex.thread(fork_of=source, project="src/fork")

    run = world.run("approve", world.scan().plan_id, "--yes", "--project", "src/api")

    assert (run.code, str(source.rollout) in run.out) == (0, False)
    assert [each.rollout.exists() for each in (source, subagent, control)] == [True, True, False]


CLEANUP = ("cleanup", "--sessions", "--older-than", "30d")
COMMANDS = {
    "approve": lambda plan: ("approve", plan, "--yes"),
    "edit": lambda plan: ("approve", plan, "--yes", "--edit"),
    "edit with a filter": lambda plan: ("approve", plan, "--yes", "--edit", "--harness", "claude"),
    "cleanup": lambda plan: (*CLEANUP, "--apply"),
}


class Edit:
    """A plan of two sessions, and the text of its file without the line of one."""

    def __init__(self, world, claude):
        world.variables["EDITOR"] = "true"
        self.world, self.spared, self.control = world, claude.session("Spare me"), claude.session()
        self.scan = world.run(*CLEANUP, "--format", "json").json
        self.text = world.ballot(self.scan, without=[self.scan.session(self.spared.id)])

    def save(self, name, content=None):
        path = self.world.state / name.format(self.scan.plan_id)
        return self.world.write(path, self.text if content is None else content)

    def run(self, command="approve"):
        return self.world.run(*COMMANDS[command](self.scan.plan_id))

    def left(self):
        return self.spared.transcript.exists(), self.control.transcript.exists()


@pytest.fixture
def edit(world, claude):
    return Edit(world, claude)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *(("rejected/{}.toml", command) for command in COMMANDS),
        ("plans/{}.toml", "approve"),
        ("plans/mine", "approve"),
        ("plans/old/mine.txt", "approve"),
        ("plans/#{}.toml#", "approve"),
        ("plans/20200101-abcd.toml", "approve"),
        ("inbox/.mine.toml", "approve"),
    ],
)
def test_a_line_removed_from_any_file_stays_removed_and_the_file_is_named(world, edit, name, command):
    file = edit.save(name)

    run = edit.run(command)

    assert (run.code, edit.left()) == (0, (True, False))
    told = (run.out + run.err).partition(f"Kept: 1 line that ~/{file.relative_to(world.home)} no longer lists")[2]
    assert "Spare me" in told
    assert "remove the file" in told


def test_copies_that_disagree_keep_what_either_keeps(world, claude):
    sessions = [claude.session() for _ in range(3)]
    scan = world.scan()
    for name, session in zip(("rejected/first", "plans/second"), sessions, strict=False):
        world.write(world.state / name, world.ballot(scan, without=[scan.session(session.id)]))

    world.run("approve", scan.plan_id, "--yes")

    assert [each.transcript.exists() for each in sessions] == [True, True, False]


def test_the_plan_is_recognised_however_late_the_file_names_it(edit):
    edit.save("rejected/mine", "# A note to myself.\n" * 1000 + edit.text)

    assert (edit.run().code, edit.left()) == (0, (True, False))


def test_a_refused_link_to_an_edit_counts(world, edit):
    (world.inbox / "link").symlink_to(world.write("mine.toml", edit.text))
    world.work_inbox()

    assert (edit.run().code, edit.left()) == (0, (True, False))


def test_a_copy_that_asks_for_archives_gets_them(world, edit):
    edit.save("rejected/mine", edit.text.replace("archive = false", "archive = true"))

    assert "rejected/mine asks for them" in edit.run().out
    assert world.receipt(edit.scan).session(edit.control.id)["archive"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("inbox/mine", str, "waiting in the inbox"),
        ("rejected/mine", lambda text: text[:-3], "cut short"),
        ("plans/mine", lambda text: text.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_copy_that_cannot_be_followed_stops_the_command_until_it_is_removed(edit, command, name, spoil, cause):
    file = edit.save(name, spoil(edit.text))

    run = edit.run(command)

    assert (run.code, str(file) in run.err, cause in run.err, edit.left()) == (1, True, True, (True, True))
    file.unlink()
    assert (edit.run(command).code, edit.left()) == (0, (False, False))


@pytest.mark.parametrize(
    ("name", "closed"), [("rejected/mine", "."), ("rejected/mine", ".."), ("plans/{}.toml", "."), ("plans/mine", "..")]
)
def test_what_cannot_be_read_is_not_taken_for_no_edit(edit, name, closed):
    closed = Path(os.path.normpath(edit.save(name) / closed))

    with mode(closed, 0o300):
        run = edit.run()

    assert (run.code, f"{closed} may contain your edit" in run.err, edit.left()) == (1, True, (True, True))
    assert (edit.run().code, edit.left()) == (0, (True, False))


def test_a_plan_file_that_is_a_dangling_link_is_not_taken_for_no_edit(world, edit):
    own = Path(edit.scan["plan"]["file"])
    own.unlink()
    own.symlink_to(world.home / "unmounted/plan.toml")

    assert ("which is not there" in edit.run().err, edit.left()) == (True, (True, True))


def test_files_that_hold_no_edit_of_this_plan_stop_nothing(world, claude, edit):
    claude.session(f"What is plan {edit.scan.plan_id}?")
    other = Path(world.scan()["plan"]["file"])
    assert edit.scan.plan_id in other.read_text()
    edit.save("plans/.{}.toml.swp", b"b0VIM\0")
    edit.save("rejected/gone.reason.txt", f"plan {edit.scan.plan_id} is not approved")
    edit.save("rejected/notes", "no plan")
    os.mkfifo(world.rejected / "pipe")

    with mode(edit.save("rejected/20200101-abcd.toml", "another plan"), 0):
        assert (edit.run().code, edit.left()) == (0, (False, False))


@pytest.mark.parametrize("change", ["a line removed", "archive set", "nothing"])
def test_an_edit_made_while_the_question_is_open_is_not_passed_over(world, edit, monkeypatch, change):
    whole = world.ballot(edit.scan)
    texts = {"a line removed": edit.text, "archive set": whole.replace("\narchive = false", "\narchive = true")}
    monkeypatch.setattr(approve, "at_terminal", lambda: True)
    monkeypatch.setattr(approve, "approved", lambda *_asked: edit.save("plans/{}.toml", texts.get(change, whole)))

    run = world.run("approve", "--edit")

    stays = change in texts
    assert (run.code, "after the preview" in run.err, edit.left()) == (int(stays), stays, (stays, stays))
