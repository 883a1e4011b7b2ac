"""Homes that are odd but ordinary, through a scan, an approval with archives, and a restore."""

import json
import os
import socket
import subprocess
from contextlib import chdir, closing
from pathlib import Path

import pytest

from support.archives import archive_all, contents
from support.claude import Claude
from support.codex import Codex
from support.service import Service
from support.system import obeying_modes
from support.world import DAY

NOT_UTF8 = os.fsdecode(b"caf\xe9")
DEPTH = 2000


def as_process(world, *arguments, code=0, **options):
    words, where = world.command(*arguments)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    done = subprocess.run(words, timeout=120, **(where | streams | options))
    assert done.returncode == code, done.stderr
    return done


def there_and_back(world, *gone):
    """Every command's text must be printable as it is."""
    before = contents(world)
    plan = world.scan().plan_id
    for command in ("scan --include-skipped", f"show {plan}", f"approve {plan} --archive --yes", f"show {plan}"):
        run = world.run(*command.split())
        assert run.code == 0, run.err + run.out
        run.out.encode()
    assert not any(map(os.path.lexists, gone))
    for command in ("restore", f"restore --plan {plan}", "history", "digest"):
        run = world.run(*command.split())
        assert run.code == 0, run.err
        run.out.encode()
    assert contents(world) == before


@pytest.fixture(autouse=True)
def quiet(world):
    world.variables |= {"RECLAIMD_NOTIFY__DESKTOP": "false", "RECLAIMD_ALERTS__MIN_FREE": "0B"}


def move_home(world, home):
    world.home = world.directory = home
    world.variables["HOME"] = str(home)
    world.state, world.config = home / ".local/state/reclaimd", home / ".config/reclaimd/config.toml"


def test_a_home_behind_a_link(world):
    real = world.home
    (link := world.base / "link").symlink_to(real)
    world.home = link
    session, thread = Claude(world).session(scratchpad=True), Codex(world).thread()
    world.home = real  # As `current_environment` resolves it.
    world.variables |= {"HOME": str(link), "CODEX_HOME": f"{link}/.codex", "XDG_DATA_HOME": f"{link}/.local/share"}

    there_and_back(world, session.transcript, session.scratchpad, thread.rollout)


@pytest.mark.parametrize("linked", [".claude", ".codex", ".local"])
def test_a_store_or_our_own_directories_behind_a_link(world, linked):
    (real := world.base / "big disk").mkdir()
    (world.home / linked).symlink_to(real)
    session, thread = Claude(world).session(), Codex(world).thread()
    before = session.transcript.read_bytes(), thread.rollout.read_bytes()

    receipt = archive_all(world)

    assert receipt["result"] == "complete"
    assert not session.transcript.exists()
    assert not thread.rollout.exists()
    assert world.run("restore", "--plan", receipt.plan_id).code == 0
    assert (session.transcript.read_bytes(), thread.rollout.read_bytes()) == before
    assert (world.home / linked).is_symlink()


@pytest.mark.parametrize("name", [NOT_UTF8, "José 日本", "a \"b\" 'c' [d] %41 ?#*\\", "new\nline"], ids=ascii)
def test_any_name_for_the_home_a_project_and_a_file(world, name):
    try:
        (home := world.base / name).mkdir()
    except OSError:
        pytest.skip("this filesystem takes only UTF-8")
    move_home(world, home)
    session, thread = Claude(world).session(project=name, scratchpad=True), Codex(world).thread()
    kept = Claude(world).session(project=f"kept {name}")
    world.write(session.scratchpad / "scratchpad" / name / name)
    (session.folder / "tool-results" / name).symlink_to(name + name)
    assert world.run("keep", kept.project).code == 0

    there_and_back(world, session.transcript, session.scratchpad, thread.rollout)

    assert world.scan().session(kept.id)["classification"] == "skipped_protected"


def test_a_tree_2000_deep(world, claude):
    session = claude.session(scratchpad=True)
    top = session.scratchpad / "scratchpad"

    def descend(step):
        os.chdir(top)
        for _ in range(DEPTH):
            step("dir")
            os.chdir("dir")

    try:
        with chdir(world.base):
            descend(os.mkdir)
            Path("bottom").write_text("the only copy")

        receipt = archive_all(world)

        assert receipt["result"] == "complete"
        assert not session.scratchpad.exists()
        assert world.run("restore", "--plan", receipt.plan_id).code == 0
        with chdir(world.base):
            descend(os.stat)
            assert Path("bottom").read_text() == "the only copy"
    finally:
        subprocess.run(["rm", "-rf", top], check=True)  # pytest's own clean-up cannot go this deep.


def test_a_read_only_directory_is_not_forced_and_the_advice_works(world, claude):
    session, other = claude.session(scratchpad=True), claude.session()
    module = world.write(session.scratchpad / "scratchpad/go/pkg/mod/text@v1/go.mod")
    for directory in (module.parent, module.parent.parent):
        directory.chmod(0o555)
    before = contents(world)

    with obeying_modes():
        receipt = archive_all(world)
        assert module.exists()
        assert not other.transcript.exists()
        assert world.run("restore", "--plan", receipt.plan_id).code == 0
        assert contents(world) == before

        subprocess.run(receipt.item(kind="scratchpad")["remedy"].split("`")[1], shell=True, check=True)
        world.now += 31 * DAY
        assert world.reclaim("--kind", "scratchpad", "--kind", "transcript")["result"] == "complete"
    assert not session.scratchpad.exists()


def test_a_read_only_state_directory_still_gives_the_report(world, claude):
    claude.session()
    world.home.chmod(0o555)

    with obeying_modes():
        run = world.run("scan")

    assert run.code == 1
    assert "Fix the login redirect" in run.out
    assert "Permission denied" in run.err


def test_a_shared_directory_is_not_made_private_for_the_state(world):
    world.tmp.chmod(0o1777)
    world.variables["RECLAIMD_STATE_DIR"] = str(world.tmp)

    assert world.run("scan").code == 2
    assert world.tmp.stat().st_mode & 0o7777 == 0o1777


def test_a_sparse_file_counts_what_it_takes_and_comes_back_sparse(world, claude):
    image = claude.session(scratchpad=True).scratchpad / "scratchpad/disk.img"
    with image.open("wb") as file:
        for offset in (0, 70_000_001):
            file.seek(offset)
            file.write(b"data")
        file.truncate(100_000_000)
    if image.stat().st_blocks > 1000:
        pytest.skip("this filesystem has no holes")
    assert world.scan().item(kind="scratchpad")["bytes"] < 100_000

    there_and_back(world, image)

    assert image.stat().st_blocks * 512 < 100_000


def test_a_dead_socket_goes_and_a_fifo_comes_back(world, claude):
    session = claude.session(scratchpad=True)
    os.mkfifo(session.scratchpad / "scratchpad/pipe")
    before = contents(world)
    with chdir(session.scratchpad / "scratchpad"), closing(socket.socket(socket.AF_UNIX)) as listener:
        listener.bind("server.sock")

    receipt = archive_all(world)

    assert not session.scratchpad.exists()
    assert world.run("restore", "--plan", receipt.plan_id).code == 0
    assert contents(world) == before


@pytest.mark.parametrize("variables", [{"LANG": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}], ids=["LANG=C", "only ASCII"])
def test_an_ascii_locale(world, claude, variables):
    session = claude.session("Übersetze … ins 日本語 🙂", project="src/café", scratchpad=True)
    kept = claude.session(project="src/thé")
    world.write(session.scratchpad / "scratchpad/日本語.txt")
    world.configure('[keep]\nprojects = ["~/src/thé"]\n')
    world.variables |= variables
    before = contents(world)

    assert b"bersetze" in as_process(world, "scan").stdout
    plan = json.loads(as_process(world, "scan", "--format", "json").stdout)["plan"]["id"]
    as_process(world, "approve", plan, "--archive", "--yes")
    assert not session.transcript.exists()
    assert kept.transcript.exists()
    as_process(world, "restore", "--plan", plan)

    assert contents(world) == before


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("command", ["scan", "scan --format json", "show", "restore", "history", "--help"])
def test_a_closed_pipe_ends_a_command_quietly(world, claude, closed_pipe, command):
    claude.session()
    world.scan()

    assert as_process(world, *command.split(), stdout=closed_pipe, code=1).stderr == b""


def test_a_preview_that_nobody_can_see_deletes_nothing(world, claude, closed_pipe):
    claude.session()
    plan, before = world.scan().plan_id, world.snapshot()

    as_process(world, "approve", plan, "--yes", stdout=closed_pipe, code=1)

    assert world.snapshot() == before


def test_a_receipt_that_nobody_can_see_is_still_written(world, claude, closed_pipe):
    session, scan = claude.session(), world.scan()

    as_process(world, "approve", scan.plan_id, "--yes", "--format", "json", stdout=closed_pipe, code=1)

    assert world.receipt(scan).session(session.id)["outcome"] == "deleted"


def test_no_standard_streams_at_all(world, claude):
    session = claude.session()

    as_process(world, "scan", preexec_fn=lambda: os.closerange(0, 3))
    as_process(world, "approve", world.scan().plan_id, "--yes", preexec_fn=lambda: os.closerange(0, 3))

    assert not session.transcript.exists()


def test_commands_at_once_beside_the_service(world, claude):
    sessions = [claude.session(f"Task {number}", scratchpad=True) for number in range(10)]
    before, service = contents(world), Service(world)
    service.start().wait_for("scanned")
    scans = [world.start("scan", "--older-than", age, "--format", "json") for age in ("30d", "31d")]
    plans = [json.loads(each.communicate()[0])["plan"]["id"] for each in scans]

    approvals = [world.start("approve", plan, "--archive", "--yes", "--format", "json") for plan in plans]
    onlookers = [world.start("scan"), world.start("history")]
    receipts = [json.loads(each.communicate()[0]) for each in approvals]

    assert [(each.communicate()[1], each.returncode) for each in onlookers] == [("", 0)] * 2
    assert sorted(each["summary"]["deleted"] for each in receipts) == [0, 2 * len(sessions)]
    winner = max(receipts, key=lambda each: each["summary"]["deleted"])["plan"]["id"]
    restores = [world.start("restore", "--plan", winner) for _ in range(2)]
    assert sorted(each.wait() for each in restores) == [0, 1]
    assert service.stop() == 0
    assert "level=error" not in service.log
    (world.base / "service.log").unlink()
    (world.base / "clock").unlink()
    assert contents(world) == before
