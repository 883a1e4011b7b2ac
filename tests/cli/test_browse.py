"""The full-screen view of `approve` and `browse`, driven by Textual's pilot."""

import json
import re

import pytest
from rich.cells import cell_len

from support.browser import run_with


def said(text):
    return {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": text}]}}


def old_cache(world, claude):
    return world.write(claude.root / "plugins/cache/temp_git_1700000000000_abc123/README.md")


def pinned_items(world):
    return json.loads((world.home / ".local/share/reclaimd/pins.json").read_text())["items"]


def test_it_opens_on_unticked_batches_with_the_least_loss_first_and_one_can_be_taken(world, claude):
    session, log, cache = claude.session(scratchpad=True), claude.debug_log(), old_cache(world, claude)
    claude.session(project="src/gone").project.rmdir()
    world.scan()

    async def steps(user):
        batches = re.findall(r"^ \[(.)\].*? ([A-Z][a-z]+) .* 1  (\w+)", user.screen, re.MULTILINE)
        assert batches == [
            (" ", "Caches", "rebuildable"),
            (" ", "Logs", "scratch"),
            (" ", "Scratchpads", "scratch"),
            (" ", "Conversations", "history"),
            (" ", "Claude", "history"),
        ]
        await user.press("d")
        await user.see("Nothing is ticked")
        await user.press("space")
        await user.see("Ticked: 1 item")
        await user.press("d")

    run = run_with(world, steps, "approve", answers="yes\n")

    assert (run.code, "Freed" in run.out) == (0, True)
    assert [path.exists() for path in (cache, log, session.scratchpad, session.transcript)] == [False, True, True, True]


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
def test_a_session_is_found_by_its_id_read_and_pinned_and_its_neighbour_is_deleted(world, claude, size):
    talk = [said("So far, so good. " * 300), said("The flamingo index is stale."), said("Done.")]
    wanted, neighbour = claude.session("Tune search", records=talk, scratchpad=True), claude.session("Tune the cart")
    item = world.scan().session(wanted.id)["id"]

    async def steps(user):
        await user.find(item[:8])
        await user.see("User: Tune search", item)
        await user.press("enter")
        await user.see("So far")
        await user.see("flamingo index", pressing="end")
        await user.press("p")
        await user.see("Pinned")
        await user.press("escape", "escape")
        await user.find("SHOP tune claude")
        await user.see_line(r"^  - .*scratchpad: Tune search")
        await user.press("a")
        await user.see("Ticked: 1 item", " pin ")
        await user.press("d")

    run = run_with(world, steps, "browse", answers="yes\n", size=size)

    assert (run.code, pinned_items(world)) == (0, [item])
    assert "Tune search" in world.run("restore").out  # Its harness is about to sweep it, so the pin copied it.
    assert [path.exists() for path in (wanted.transcript, wanted.scratchpad, neighbour.transcript)] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("keys", ["", " \r", " \r\r", " /fix", " ?", " q"], ids=repr)
def test_ctrl_c_approves_nothing_at_any_step(world, claude, keys):
    claude.session()
    world.scan()
    before = world.snapshot()

    async def steps(user):
        await user.type_at_once(keys)
        await user.press("ctrl+c")

    run = run_with(world, steps, "approve", answers="yes\n")

    assert (run.code, "nothing was picked" in run.err) == (1, True)
    assert (world.snapshot(), list(world.inbox.iterdir())) == (before, [])


def test_leaving_with_ticks_asks_first(world, claude):
    session = claude.session()

    async def steps(user):
        await user.press("space", "q")
        await user.see("You ticked 1 item")
        await user.press("n")
        await user.see("Ticked: 1 item")
        await user.press("q", "y")

    run = run_with(world, steps, "browse", answers="yes\n")

    assert (run.code, run.out, session.transcript.exists()) == (0, "", True)


def test_an_item_can_be_spared_from_a_batch_by_keys_that_arrive_at_once(world, claude):
    spared, other = claude.session("Speed up the dump"), claude.session("Fix the login")
    world.scan()

    async def steps(user):
        await user.type_at_once(" /speed dump\r h")
        await user.see(" [~] ", "Ticked: 1 item")
        await user.press("d")

    run = run_with(world, steps, "approve", "--archive", answers="yes\n")

    assert "first archived" in run.err
    assert (spared.transcript.exists(), other.transcript.exists()) == (True, False)
    assert world.run("restore", other.id).code == 0


def test_kept_items_give_their_reason_and_cannot_be_ticked(world, claude):
    recent, pinned, _old = claude.session("Still warm"), claude.session("A keepsake"), claude.session("Stale")
    claude.resume(recent)
    world.run("keep", pinned.id)

    async def steps(user):
        await user.see("Kept: recent", "Kept: protected")
        await user.find("keepsake")
        await user.press("p", "space")
        await user.see("It is kept: it was pinned when this view opened")
        await user.press("escape")
        await user.find("warm")
        await user.see("Kept, recent: active within 30 days")
        await user.press("space", "escape", "a")
        await user.see("Ticked: 1 item")
        await user.press("d")

    run = run_with(world, steps, "browse", answers="no\n")

    assert ("Stale" in run.out, "keepsake" in run.out, "warm" in run.out) == (True, False, False)
    assert pinned_items(world) == []


def test_a_pin_takes_the_tick_off_what_belongs_to_a_kept_session_until_it_is_removed(world, claude):
    world.configure('[keep]\nmain_sessions = ["claude"]')
    claude.subagent(claude.session("The parent"))

    async def steps(user):
        await user.press("a")
        await user.see("Ticked: 1 item")
        await user.find("parent")
        await user.press("p")
        await user.see("Ticked: 0 items, 0 B of 0 B")
        await user.press("p", "escape", "a")
        await user.see("Ticked: 1 item")
        await user.press("ctrl+c")

    assert run_with(world, steps, "browse").code == 0


def test_with_nothing_on_offer_it_still_shows_what_is_kept(world, claude):
    claude.resume(claude.session())

    async def steps(user):
        await user.see("no plan", "Kept: recent")
        await user.press("q")

    assert run_with(world, steps, "browse").code == 0


def test_grouping_by_project_or_harness_ticks_the_same_items(world, claude, codex):
    shop, api, thread = claude.session(), claude.session(project="src/api"), codex.thread()
    world.scan()

    async def steps(user):
        await user.press("g")
        await user.see_line(r"~/src/api +2 ")
        await user.press("space", "g")
        await user.see_line(r"^ \[x\].* Codex  ")
        await user.see_line(r"^ \[~\].* Claude Code  ")
        await user.press("d")

    run_with(world, steps, "approve", answers="yes\n")

    assert [path.exists() for path in (shop.transcript, api.transcript, thread.rollout)] == [True, False, False]


def test_a_list_longer_than_the_screen_scrolls_and_sorts(world, claude):
    sessions = [claude.session(f"Task {number}.", records=[said("x" * 5000 * number)]) for number in range(30)]
    world.set_age(sessions[29].transcript, days=60)
    world.scan()

    async def steps(user):
        await user.find("task")
        await user.see_line(r"Title.*\n \[ \].*Task 29\.")
        await user.press("end", "up", "space")
        await user.see_line(r"^ \[x\].*Task 1\.")
        await user.press("s", "end", "space")
        await user.see_line(r"^ \[x\].*Task 29\.")
        await user.press("d")

    run_with(world, steps, "approve", answers="yes\n")

    assert [number for number, session in enumerate(sessions) if not session.transcript.exists()] == [1, 29]


def test_the_pane_lists_a_trees_largest_files_and_follows_no_link(world, claude):
    session = claude.session(scratchpad=True)
    world.write(session.scratchpad / "scratchpad/dumps/core.bin", bytes(200_000))
    (session.scratchpad / "outside").symlink_to(world.write("elsewhere/huge.bin", bytes(400_000)).parent)

    async def steps(user):
        await user.press("enter", "enter")
        await user.see("Largest files")
        assert re.findall(r"kB  (\S+\.\w+)", user.screen) == ["dumps/core.bin", "notes.txt"]
        await user.press("ctrl+c")

    run_with(world, steps, "browse")


def test_users_text_stays_text(world, claude):
    markup, escape = "[b]x[/] [@click=app.quit]y :smile:", "\x1b[41m\x1b]0;title\x07\u202e"
    claude.session(f"{markup} {escape}", project="src/[red]日本", records=[said(f"[/] {escape}\rover")])
    claude.session("日本語の長い題名" * 12, project="src/[red]日本")

    async def steps(user):
        await user.press("g")
        await user.see("~/src/[red]日本")
        await user.press("enter")
        await user.see(" Title ")
        rows = [line for line in user.screen.splitlines() if line.startswith(" [ ]")]
        assert len(rows) == 2
        assert len({cell_len(line.partition("Claude Code")[0]) for line in rows}) == 1
        await user.find("[/]")
        await user.see(markup, r"Assistant: [/] \x1b[41m\x1b]0;title\x07\u202e")
        assert not set(user.screen) & set("\x1b\x07\r\u202e")
        await user.press("space", "d")

    run = run_with(world, steps, "browse", size=(140, 40))

    assert "[b]x[/]" in run.out
    assert "\x1b" not in run.out + run.err


def test_without_a_terminal_it_names_the_command_that_prints(world, claude):
    run = world.run("browse")

    assert (run.code, "`reclaimd list`" in run.err) == (1, True)
