import shlex
import subprocess

from support.archives import archive_all, archives
from support.claude import Claude
from support.conversations import claude_answer, claude_line
from support.copilot import Copilot
from support.gemini import Gemini
from support.goose import Goose
from support.opencode import OpenCode


def shown(world, name):
    (item,) = world.run("show", name, "--json").json["items"]
    return item


def test_the_last_exchange_is_shown_inert_and_short_and_is_whole_in_json(world, claude):
    answer = "Yes\x1b[2J\n" + "line\n" * 99 + "end"
    records = [claude_answer("First"), claude_line("user", "Is it done?"), claude_answer("Hm"), claude_answer(answer)]
    session = claude.session(records=records)

    out = world.run("show", session.id).out

    assert "Last prompt\n  | Is it done?\n\nLast answer\n  | Yes\\x1b[2J\n" in out
    assert (out.count("| line"), "more characters" in out) == (14, True)
    assert shown(world, session.id)["last_exchange"] == [
        {"role": "user", "text": "Is it done?"},
        {"role": "assistant", "text": answer},
    ]


def test_a_shell_runs_the_resume_command_in_the_project_and_with_the_configured_root(world):
    store = Claude(world, root=world.home / "work's $HOME")
    session = store.session(project="src/it's $(a) café; b")
    world.configure(f'[harnesses.claude]\nroots = ["{store.root}"]')
    program = world.write("bin/claude", '#!/bin/sh\nprintf "%s\\n" "$PWD" "$CLAUDE_CONFIG_DIR" "$@"\n')
    program.chmod(0o755)

    command = world.run("show", session.id).out.splitlines()[-1]

    printed = subprocess.check_output(["/bin/sh", "-c", command], env={"PATH": str(program.parent)}, text=True)
    assert printed.splitlines() == [str(session.project), str(store.root), "--resume", session.id]


def test_each_harness_has_its_own_command(world, codex):
    commands = {
        codex.thread().id: "codex resume {}",
        Gemini(world).session().id: "gemini --resume {}",
        Copilot(world).session().id: "copilot --resume={}",
        Goose(world).session(): "goose session --resume --session-id {}",
        OpenCode(world).session().id: "opencode --session {}",
    }
    for session, command in commands.items():
        item = shown(world, session)
        assert item["resume"] == f"cd {shlex.quote(item['project'])} && {command.format(session)}"


def test_there_is_no_command_where_it_would_not_work(world, claude):
    gone, odd, goose = claude.session(project="src/gone"), claude.session(project="src/a\nb"), Goose(world)
    gone.project.rmdir()
    goose.legacy("20190202_100000")
    without = [claude.subagent(gone)[0], odd.id, "20190202_100000", goose.session(id="1 --help")]

    assert [shown(world, name)["resume"] for name in without] == [None] * 4
    assert shown(world, gone.id)["resume"] == f"claude --resume {gone.id}"


def test_a_thread_that_was_archived_in_its_harness_is_unarchived_first(world, codex):
    thread = codex.thread(archived=True)

    out = world.run("show", thread.id).out

    assert "Archived     in Codex" in out
    assert out.endswith(f"codex unarchive {thread.id} && codex resume {thread.id}\n")


def test_an_item_that_reclaimd_archived_is_shown_from_its_archive(world, claude):
    session = claude.session("Fix it", records=[claude_answer("Fixed")])
    item = world.scan("--older-than", "40d").session(session.id)["id"]  # This plan stays open, and lists it.
    archive_all(world)
    (archive,) = map(str, archives(world))

    for name in (item, item[:8], session.id):
        found = shown(world, name)
        assert (found["archive"], found["resume"]) == (archive, None)
        assert [turn["text"] for turn in found["last_exchange"]] == ["Fix it", "Fixed"]
    out = world.run("show", item).out
    assert "Archived     by reclaimd on" in out

    assert world.run(*shlex.split(out.splitlines()[-1])[1:]).code == 0
    found = shown(world, item)
    assert (found["kind"], found["archive"], found["restore"]) == ("transcript", archive, None)
