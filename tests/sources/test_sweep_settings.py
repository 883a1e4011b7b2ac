"""A harness's sweep is never sooner than reclaimd says, whichever file sets its period."""

import json
import os
import plistlib
import shutil

import pytest

from reclaimd.cli.lookup import scan_unrecorded
from reclaimd.units import DAY
from support.archives import archives, contents
from support.gemini import Gemini
from support.qwen import Qwen

ETC, DROP_INS = "system/etc/claude-code/managed-settings.json", "system/etc/claude-code/managed-settings.d"
MAC, PROFILE = "system/Library/Application Support", "system/Library/Managed Preferences/com.anthropic.claudecode.plist"
CLAUDE_USER, CLAUDE_PROJECT = "home/.claude/settings.json", "home/src/shop/.claude/settings.json"
REMOTE = "home/.claude/remote-settings.json"
GEMINI_USER, GEMINI_PROJECT = "home/.gemini/settings.json", "home/src/shop/.gemini/settings.json"
GEMINI_SYSTEM, GEMINI_DEFAULTS = "system/etc/gemini-cli/settings.json", "system/etc/gemini-cli/system-defaults.json"
as_darwin = pytest.mark.darwin
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can make a system file that Gemini CLI trusts")


def write(world, path, settings):
    file = world.write(world.base / path, (plistlib.dumps if path.endswith(".plist") else json.dumps)(settings))
    file.chmod(0o644), file.parent.chmod(0o755)
    return file


def sweep_of(world, session):
    """The days until its sweep, and the text of the notes that name a file."""
    scan = scan_unrecorded(world.context)
    (at,) = {
        item.details.swept_at
        for item in scan.discovery.items
        if (item.session, item.kind) == (session.id, "transcript")
    }
    return at and round((at - world.now) / DAY), " ".join(
        note.text for note in scan.notes if note.code == "early-sweep"
    )


@pytest.mark.parametrize(
    ("files", "days", "named"),
    [
        ({}, 30, None),
        ({ETC: 7, CLAUDE_USER: 36500}, 7, ETC),
        ({ETC: 90, CLAUDE_USER: 3, CLAUDE_PROJECT: 2}, 90, None),
        (
            {ETC: 20, f"{DROP_INS}/10-a.json": 3, f"{DROP_INS}/20-b.json": 9, f"{DROP_INS}/30.json": None},
            9,
            "20-b.json",
        ),
        (
            {f"{DROP_INS}/.hidden.json": 1, f"{DROP_INS}/a.json.bak": 2, f"{MAC}/ClaudeCode/managed-settings.json": 3},
            30,
            None,
        ),
        ({ETC: None, CLAUDE_PROJECT: 5}, 5, ".claude/settings.json"),
        ({ETC: "soon", CLAUDE_USER: 60}, 60, None),
        ({REMOTE: 4, ETC: 90}, 4, "remote-settings.json"),
        ({REMOTE: None, ETC: 90}, 30, None),
        pytest.param({f"{MAC}/ClaudeCode/managed-settings.d/a.json": 6, ETC: 2}, 6, "a.json", marks=as_darwin),
        pytest.param({PROFILE: 8, CLAUDE_USER: 36500}, 8, PROFILE, marks=as_darwin),
    ],
)
def test_claude_codes_managed_settings_outrank_the_others(world, claude, files, days, named):
    session = claude.session(project="src/shop")
    world.set_age(session.transcript, days=0)
    world.scan()
    for path, period in files.items():
        write(world, path, {"model": "any"} if period is None else {"cleanupPeriodDays": period})

    found, note = sweep_of(world, session)

    assert (found, named in note if named else note) == (days, True if named else "")


@pytest.mark.parametrize(
    ("files", "trust", "days", "elsewhere", "named"),
    [
        ({GEMINI_PROJECT: {"maxAge": "3d"}}, None, 3, 30, "~/src/shop/.gemini/settings.json"),
        ({GEMINI_USER: {"enabled": False, "maxAge": "2w"}, GEMINI_PROJECT: {"enabled": True}}, None, 14, None, "shop"),
        ({GEMINI_PROJECT: {"enabled": False}}, None, 30, 30, None),
        ({GEMINI_PROJECT: {"enabled": False}}, {"src/other": "TRUST_PARENT"}, None, 30, None),
        ({GEMINI_PROJECT: {"maxAge": "9w"}}, {"src": "TRUST_FOLDER", "src/shop": "DO_NOT_TRUST"}, 30, 30, None),
        ({GEMINI_SYSTEM: {"maxAge": "5d"}, GEMINI_USER: {"maxAge": "9w"}}, None, 5, 5, GEMINI_SYSTEM),
        ({GEMINI_DEFAULTS: {"maxAge": "5d"}}, None, 5, 5, GEMINI_DEFAULTS),
        ({GEMINI_DEFAULTS: {"maxAge": "5d"}, GEMINI_USER: {"maxAge": "9w"}}, None, 63, 63, None),
        pytest.param(
            {GEMINI_SYSTEM: {"maxAge": "9w"}, GEMINI_PROJECT: {"maxAge": "3d"}}, None, 63, 63, None, marks=as_root
        ),
        pytest.param({f"{MAC}/GeminiCli/settings.json": {"maxAge": "5d"}}, None, 5, 5, "GeminiCli", marks=as_darwin),
    ],
)
def test_gemini_clis_project_and_system_settings_count(world, files, trust, days, elsewhere, named):
    gemini = Gemini(world)
    session, other = gemini.session(idle_days=0), gemini.session(project="src/other", idle_days=0)
    write(
        world,
        "home/.gemini/trustedFolders.json",
        {str(world.home / key): level for key, level in (trust or {}).items()},
    )
    for path, retention in files.items():
        write(world, path, {"general": {"sessionRetention": retention}})

    found, note = sweep_of(world, session)

    assert (found, sweep_of(world, other)[0]) == (days, elsewhere)
    assert named in note if named else not note


@pytest.mark.parametrize(("period", "days"), [("5d", 5), ("9w", 30)])
def test_a_system_file_that_gemini_cli_may_skip_can_only_shorten(world, period, days):
    session = Gemini(world).session(idle_days=0)
    (file := write(world, "it/gemini.json", {"general": {"sessionRetention": {"maxAge": period}}})).chmod(0o666)
    world.variables["GEMINI_CLI_SYSTEM_SETTINGS_PATH"] = str(file)

    assert sweep_of(world, session)[0] == days


@pytest.mark.parametrize(
    ("path", "period", "days"),
    [
        ("home/.qwen/settings.json", None, 20),
        ("home/.qwen/settings.json", 100, 90),
        ("home/.qwen/settings.json", 0, -10),
        ("home/src/other/.qwen/settings.json", 12, 2),
        ("system/etc/qwen-code/settings.json", 15, 5),
    ],
)
def test_qwen_code_goes_by_the_time_of_the_folder(world, path, period, days):
    qwen = Qwen(world)
    session, bare = qwen.session(), qwen.session(project="src/other")
    world.set_age(undo_copy := world.write(qwen.root / f"file-history/{session.id}/0a1b@v1"), days=0)
    world.set_age(undo_copy.parent, days=10)
    write(world, path, {"general": {"cleanupPeriodDays": period}})

    assert (sweep_of(world, session)[0], sweep_of(world, bare)[0]) == (days, None)


def test_a_pin_rescues_what_qwen_code_sweeps_of_a_session(world):
    qwen = Qwen(world)
    session = qwen.session()
    folders = (
        qwen.subagent(session).transcript.parent,
        world.write(qwen.root / f"file-history/{session.id}/0a@v1").parent,
    )
    whole = contents(world)

    assert "will delete the undo copies and subagents of 1 conversation" in world.run("keep", session.id).out

    assert len(archives(world)) == 2
    for folder in folders:
        shutil.rmtree(folder)
    assert world.run("restore", session.id).code == 0
    assert contents(world) == whole
