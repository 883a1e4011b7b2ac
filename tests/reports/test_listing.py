from support.worktrees import Repos, register


def test_a_long_title_leaves_the_columns_in_line(world, claude):
    claude.session("Short")
    claude.session("A title of many words " * 9)

    heading, *lines = world.run("list").out.splitlines()

    assert [line.index("~/") for line in lines] == [heading.index("Project")] * 2


def test_a_registered_worktree_is_called_each_of_those_once(world, monkeypatch):
    repos = Repos(world)
    world.write(repos.worktree("task") / "notes.txt")
    register(world, repos.main)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "dumb")

    lines = [line.strip() for line in world.run("list", "--kind", "worktree").out.splitlines()]

    assert lines[2:4] == ["worktree, registered, ~/src/shop", "notes.txt is untracked"]
