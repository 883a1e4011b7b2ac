from importlib import import_module

import pytest

EXPECTED = {
    "qwen": {("2 sessions", "src/shop"), ("Debug logs", None)},
    "vscode": {("2 chats", "src/my shop"), ("1 chat (vscode-remote://ssh-remote+box/srv)", None), ("1 chat", None)},
    "cursor": {
        ("Editor chats of all workspaces", None),
        ("Workspace state and chat list", "src/shop"),
        ("1 command-line chat", "src/shop"),
        ("1 text transcript (srv-api)", None),
    },
    "cline": {("2 tasks", "src/shop"), ("1 task", None), ("Checkpoints", "src/shop"), ("1 command-line session", None)},
    "roo": {("1 task", "src/shop"), ("1 task", None)},
}


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize("name", EXPECTED)
def test_sizes_per_workspace_and_the_products_own_way_to_clear_them(world, name, platform):
    world.platform = platform
    import_module(f"support.{name}").populate(world)

    scan = world.scan()

    expected = {(title, project and str(world.home / project)) for title, project in EXPECTED[name]}
    assert {(item["title"], item["project"]) for item in scan["items"]} == expected
    assert all(item["bytes"] and item["classification"] == "skipped_protected" for item in scan["items"])
    assert [note["harness"] for note in scan["notes"] if "To clear them" in note["text"]] == [name]
    assert scan["plan"] is None
