import pytest

from support.aider import used_in
from support.worktrees import Repos, register

SETTINGS = (".aider.conf.yml", ".aiderignore", ".aider.model.settings.yml", ".aider.tags.cache.vx/a", ".env")


def test_a_pin_on_a_folder_keeps_the_history_of_a_session_that_started_there(world):
    histories = [used_in(world, name, name) / ".aider.chat.history.md" for name in ("src/mono", "src/other")]
    for history, started_in in zip(histories, ("billing", "web"), strict=True):
        history.write_text(f"{history.read_text()}\n> Cur working dir: {history.parent / started_in}  \n")
        world.run("keep", world.write(history.parent / "billing/README").parent)

    world.reclaim()

    assert [each.exists() for each in histories] == [True, False]


def test_only_exact_names_go(world):
    project = used_in(world)
    kept = {world.write(project / name) for name in SETTINGS}

    receipt = world.reclaim()

    assert {item["kind"] for item in receipt.where(outcome="deleted")} == {"transcript", "log", "cache"}
    assert {path for path in project.rglob("*") if path.is_file()} == kept


def test_both_history_files_are_one_item_named_by_the_first_prompt(world):
    project = used_in(world, prompt="Rename the cart")

    item = world.scan().item(kind="transcript")

    assert (item["title"], item["project"]) == ("Rename the cart", str(project))
    assert item["paths"] == [f"{project}/.aider.input.history", f"{project}/.aider.chat.history.md"]


def test_it_is_found_at_the_top_of_a_repository_that_a_session_names(world, claude):
    project = used_in(world)
    del world.variables["RECLAIMD_PROJECTS"]
    (project / ".git").mkdir()
    assert world.scan()["items"] == []

    claude.session(project=project / "docs")

    assert len(world.scan("--harness", "aider").where(project=str(project))) == 3


@pytest.mark.parametrize("reason", ["skipped_running_session", "skipped_current_repo"])
def test_a_project_in_use_is_kept(world, reason):
    used, control = used_in(world, "src/a"), used_in(world, "src/ab")
    (used / ".git").mkdir()
    (used / "docs").mkdir()
    if reason == "skipped_current_repo":
        world.directory = used / "docs"
    else:
        world.spawn("aider", directory=used / "docs")

    scan = world.scan("--harness", "aider")
    world.apply(scan)

    assert {item["classification"] for item in scan.where(project=str(used))} == {reason}
    assert (len(list(used.glob(".aider*"))), list(control.iterdir())) == (4, [])


def test_a_linked_history_is_not_followed(world):
    chat = used_in(world) / ".aider.chat.history.md"
    chat.symlink_to(chat.rename(world.home / "diary.md"))

    assert world.scan().item(kind="transcript")["classification"] == "skipped_ambiguous"


def test_a_history_that_git_tracks_stays(world):
    projects = [Repos(world), Repos(world, "other")]
    name, said = ".aider.chat.history.md", "#### Design the cart\n"
    projects[0].commit(projects[0].main, name, said)
    world.write(projects[1].main / name, said)
    for each in projects:
        register(world, each.main)

    world.reclaim()

    assert [(each.main / name).exists() for each in projects] == [True, False]


def test_a_running_aider_keeps_the_history_of_a_repository_that_it_started_outside(world):
    used, control = (used_in(world, name) / ".aider.chat.history.md" for name in ("src/shop", "src/other"))
    used.write_text(f"{used.read_text()}\n> Cur working dir: {world.home / 'src'}  \n")
    world.spawn("aider", directory=world.home / "src")

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)
