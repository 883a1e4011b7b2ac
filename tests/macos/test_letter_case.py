"""The filesystem here may heed letter case, so these tests compare only what reclaimd makes of each spelling."""

import os
import sys
from unicodedata import normalize

import pytest

from support.claude import Claude

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a filesystem that heeds letter case")
SPELLINGS = [
    ("src/Shop", "SRC/shop"),
    (normalize("NFD", "src/Café"), normalize("NFC", "src/café")),
    (normalize("NFC", "src/Café"), normalize("NFD", "src/CAFÉ")),
]


@pytest.mark.darwin
@pytest.mark.parametrize(
    ("recorded", "typed", "rule"), [(*SPELLINGS[0], "setting"), *((*each, "pin") for each in SPELLINGS)]
)
def test_a_keep_in_another_spelling_holds_even_after_the_plan(world, claude, recorded, typed, rule):
    kept, control = claude.session(project=recorded), claude.session(project="src/Shop2")
    scan = world.scan()
    if rule == "pin":
        assert world.run("keep", f"~/{typed}").code == 0
    else:
        world.configure(f'[keep]\nprojects = ["~/{typed}"]')

    world.apply(scan)

    assert (kept.transcript.exists(), control.transcript.exists()) == (True, False)


@pytest.mark.darwin
@pytest.mark.parametrize(("recorded", "typed"), SPELLINGS)
def test_it_holds_for_a_scratchpad_whose_project_is_known_only_by_its_folder(world, claude, recorded, typed):
    kept, control = (claude.session(project=f"{top}/api", scratchpad=True) for top in (recorded, "other"))
    for session in (kept, control):
        session.transcript.unlink()
    world.configure(f'[keep]\nprojects = ["~/{typed}/api"]')

    world.reclaim()

    assert (kept.scratchpad.exists(), control.scratchpad.exists()) == (True, False)


@on_linux
@pytest.mark.parametrize("same_file", [False, True])
def test_on_linux_a_pin_ignores_case_only_where_both_spellings_reach_one_file(world, claude, same_file):
    log = claude.debug_log()
    typed = log.with_name(log.name.swapcase())
    if same_file:
        os.link(log, typed)
    else:
        world.write(typed)
    assert world.run("keep", typed).code == 0

    world.reclaim()

    assert log.exists() == same_file


@pytest.mark.darwin
def test_a_path_on_the_command_line_gets_the_spelling_on_the_disk(world, claude):
    session = claude.session(project="src/Shop")
    claude.session(project="src/other")

    assert [item["session"] for item in world.scan("--project", "~/SRC/shop")["items"]] == [session.id]


@on_linux
@pytest.mark.darwin
def test_an_open_file_counts_though_its_root_was_typed_in_another_case(world):
    claude = Claude(world, root=world.home / "store")
    world.variables["CLAUDE_CONFIG_DIR"] = str(claude.root)
    held, control = claude.session(), claude.session()
    world.spawn("tail", hold=[world.write(str(held.transcript).replace("/store/", "/Store/"))])

    world.reclaim()

    assert (held.transcript.exists(), control.transcript.exists()) == (True, False)
