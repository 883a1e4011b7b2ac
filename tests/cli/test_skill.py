"""`reclaimd skill`, and the commands that the skill shows."""

import re
import shlex

import pytest
import yaml

from reclaimd.service import skill

SHARED, CLAUDE = ".agents/skills/reclaimd/SKILL.md", ".claude/skills/reclaimd/SKILL.md"
COMMANDS = re.findall(r"^reclaimd (.*)", "".join(re.findall(r"```sh\n(.*?)```", skill.skill_text(), re.S)), re.M)


def test_it_is_in_the_agent_skills_format(world):
    _nothing, head, body = world.run("skill").out.split("---\n", 2)
    fields = yaml.safe_load(head)

    assert fields["name"] == "reclaimd"
    assert 0 < len(fields["description"]) <= 1024
    assert "Ask the user and wait" in body
    assert {command.split()[0] for command in COMMANDS} == {"scan", "list", "show", "approve", "restore", "keep"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_that_it_shows_works(world, claude, command):
    sessions = [claude.session(), claude.session()]
    world.write(sessions[0].folder / "tool-results/big.txt", "x" * 100_000)
    cache = world.write(claude.root / "plugins/cache/temp_git_1700000000000_abc123/README.md")
    world.variables["CLAUDECODE"] = "1"
    scan = world.scan("--brief")
    values = {"PLAN": scan.plan_id, "ID": scan["largest"][0]["id"]}
    if command.startswith("restore"):
        world.run("approve", scan.plan_id, "--item", values["ID"], "--yes")
        assert not sessions[0].transcript.exists()

    run = world.run(*(values.get(word, word) for word in shlex.split(command)))

    assert run.code == 0, run.err
    assert "json" not in command or run.json["format"] == 1
    deletes = {"--max-loss": [cache], "--item": [sessions[0].transcript], "--except": [sessions[1].transcript, cache]}
    gone = [path for path in (*(each.transcript for each in sessions), cache) if not path.exists()]
    assert gone == [path for option, paths in deletes.items() if option in command for path in paths]


def test_claude_code_gets_a_copy_only_if_it_is_installed(world):
    assert world.run("skill", "--install").code == 0
    assert not (world.home / ".claude").exists()
    world.write(".claude/settings.json", "{}")
    world.write("work/settings.json", "{}")

    assert world.run("skill", "--install").code == 0
    world.variables["CLAUDE_CONFIG_DIR"] = str(world.home / "work")
    assert world.run("skill", "--install").code == 0

    for path in (SHARED, CLAUDE, "work/skills/reclaimd/SKILL.md"):
        assert (world.home / path).read_text() == world.run("skill").out


def test_remove_takes_away_only_what_was_installed(world):
    world.write(".agents/skills/deploy/SKILL.md")
    world.write(".claude/skills/reclaimd/notes.md")
    before = world.snapshot()
    world.run("skill", "--install")
    assert world.snapshot() != before

    assert world.run("skill", "--remove").code == 0
    assert world.snapshot() == before
    assert "not installed" in world.run("skill", "--remove").out


def test_an_earlier_releases_skill_is_replaced(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(skill, "skill_text", lambda: "An earlier text\n")
        world.run("skill", "--install")

    assert world.run("skill", "--install").code == 0
    assert (world.home / SHARED).read_text() == world.run("skill").out


@pytest.mark.parametrize("how", ["written", "edited", "linked", "linked folder"])
def test_the_users_own_skill_is_kept(world, how):
    world.write(".claude/settings.json", "{}")
    file, text = world.home / SHARED, world.run("skill").out
    if how == "edited":
        world.run("skill", "--install")
    if how.startswith("linked"):
        real = world.write("dotfiles/SKILL.md", text)
        link, target = (file, real) if how == "linked" else (file.parent, real.parent)
        link.parent.mkdir(parents=True)
        link.symlink_to(target)
    else:
        world.write(file, text := text + "Also be brief.\n")

    for option, in_claude in (("--install", True), ("--remove", False)):
        run = world.run("skill", option)

        assert (run.code, f"Kept ~/{SHARED}" in run.out) == (1, True)
        assert file.read_text() == text
        assert (world.home / CLAUDE).exists() == in_claude


def test_a_link_from_one_harness_to_the_shared_folder_counts_once(world):
    (world.home / ".claude/skills").mkdir(parents=True)
    (world.home / CLAUDE).parent.symlink_to((world.home / SHARED).parent)

    run = world.run("skill", "--install")

    assert (run.code, run.out.count("SKILL.md")) == (0, 1)
    assert (world.home / CLAUDE).is_file()
