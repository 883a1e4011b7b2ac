"""`[[piles]]`: the user's own patterns, what is refused, and the guards that their matches have."""

import os

import pytest

from support import bun
from support.piles import define
from support.worktrees import Repos


def paths(world, scan):
    return {path.removeprefix(f"{world.home}/") for item in scan["items"] for path in item["paths"]}


@pytest.mark.parametrize(("kind", "loss"), [("log", "scratch"), ("cache", "rebuildable"), ("scratchpad", "scratch")])
def test_each_match_is_an_item_of_the_piles_kind(world, claude, kind, loss):
    matches = [world.write(".quill/runs/a.txt"), world.write(".quill/runs/b/deep/c.txt")]
    others = [world.write(".quill/runs/.hidden"), world.write(".quill/other"), claude.session().transcript]
    define(world, "~/.quill/runs/*", kind=kind, name="Runs")

    receipt = world.reclaim("--harness", "piles")

    found = {(item["title"], item["kind"], item["loss"]) for item in receipt["items"]}
    assert found == {("Runs: a.txt", kind, loss), ("Runs: b", kind, loss)}
    assert [path.exists() for path in (*matches, *others)] == [False] * 2 + [True] * 3


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["~/tool/**/*.log"], {"tool/a.log", "tool/x/b.log", "tool/x/y/c.log"}),
        (["~/tool/**"], {"tool/a.log", "tool/x"}),
        (["~/tool/*/"], {"tool/x"}),
        (["~/tool/x/*.log", "~/tool//./x", "~/tool/?"], {"tool/x"}),
        (["~/tool/[ab].log", "~/missing/*"], {"tool/a.log"}),
    ],
)
def test_patterns_are_a_shells_and_no_file_is_in_two_items(world, patterns, expected):
    for name in ("a.log", "x/b.log", "x/y/c.log"):
        world.write(f"tool/{name}")
    define(world, *patterns)

    scan = world.scan()

    assert (paths(world, scan), len(scan["items"])) == (expected, len(expected))


@pytest.mark.parametrize(
    ("pattern", "why"),
    [
        *((each, "the home or its own entries") for each in ("~", "~/", "~/*", "~/Documents", "~/*.log", "/", "/**")),
        ("~/**/*.log", "the home or its own entries"),
        ("~/.claude/projects/*", "a harness's store"),
        ("~/.c?dex/sessions/*", "a harness's store"),
        ("~/.CODEX/log/*", "a harness's store"),
        ("~/.codex-work/sessions/*", "a harness's store"),
        ("~/.config/opencode/*.bak", "a harness's store or settings"),
        ("~/disk/pi/*", "the store of pi"),
        ("~/.factory/sessions/*", "the store of Factory Droid"),
        ("~/.cache/uv/archive-v0/*", "--harness packages"),
        ("~/.config/quill", "a program's settings"),
        ("~/.config/quill/*", "a program's settings"),
        ("~/.config/quill/**/*.toml", "a program's settings"),
        ("~/.ssh/*.old", "credentials"),
        ("~/.[a-z]*/cache/*", "credentials"),
        ("~/.local/state/*", "reclaimd's own files"),
        ("~/.local/share/reclaimd/archives/*", "reclaimd's own files"),
        ("~/.config/**/*.log", "reclaimd's own files"),
        ("~/tool/../.ssh/*", "`..`"),
        ("~/tool/*/../../.ssh/*", "`..`"),
        ("~/tool/keys/*", "through a link to ~/.ssh"),
        ("~/tool/home/*", "the home or its own entries"),
        ("~/dotfiles/claude/*", "a harness's store or settings"),
        ("logs/*", "not a full path"),
        ("~/$TOOL/logs/*", "not expanded"),
    ],
)
def test_a_pattern_that_could_match_a_protected_place_is_refused(world, pattern, why):
    (
        world.write(".codex-work/sessions/2026/07/01/rollout-a.jsonl"),
        world.write(".claude/history.jsonl"),
        world.write("tool/a"),
    )
    (world.home / "tool/keys").symlink_to(world.write(".ssh/id").parent)
    (world.home / "tool/home").symlink_to(world.home)
    (world.home / ".claude/settings.json").symlink_to(world.write("dotfiles/claude/mine.json"))
    world.configure('[harnesses.pi]\nenabled = false\nroots = ["~/disk/pi"]')
    define(world, "~/tool/a", pattern)

    run = world.run("scan")

    assert (run.code, run.out) == (2, "")
    assert all(part in run.err for part in (str(world.config), repr(pattern), why))


@pytest.mark.parametrize(
    ("toml", "fix"),
    [
        ('[piles]\nname = "a"', "[[piles]]"),
        ('[[piles]]\nname = "a"\npaths = ["~/a/*"]', "piles.kind: is missing"),
        ('[[piles]]\nname = "a"\npath = ["~/a/*"]\nkind = "log"', "did you mean piles.paths?"),
        ('[[piles]]\nname = "a"\npaths = "~/a/*"\nkind = "log"', "must be a list"),
        ('[[piles]]\nname = "a"\npaths = []\nkind = "log"', "at least one pattern"),
        ('[[piles]]\nname = "a"\npaths = ["~/a/*"]\nkind = "transcript"', '"log", "cache" and "scratchpad"'),
    ],
)
def test_a_mistake_in_a_pile_is_explained(world, toml, fix):
    world.configure(toml)

    assert fix in world.run("scan").err


@pytest.mark.parametrize("pattern", ["logs", "logs/*", "*/*.log", "**/*.log"])
def test_logs_beside_a_programs_settings_can_be_a_pile(world, pattern):
    settings, log = world.write(".config/quill/keys.json"), world.write(".config/quill/logs/a.log")
    define(world, f"~/.config/quill/{pattern}")

    world.reclaim()

    assert (settings.exists(), log.exists()) == (True, False)


@pytest.mark.parametrize("pattern", ["~/tool/*/*", "~/tool/**/*.txt", "~/tool/*"])
def test_a_wildcard_never_follows_a_link(world, pattern):
    private, control = world.write(".ssh/a.txt"), world.write("tool/real/a.txt")
    (world.home / "tool/link").symlink_to(private.parent)
    define(world, pattern)

    world.reclaim()

    assert (private.exists(), control.exists()) == (True, False)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's link")
@pytest.mark.parametrize("own", [True, False])
def test_only_the_users_own_link_leads_to_a_pile(world, own):
    file = world.write("disk/logs/a.txt")
    (world.tmp / "tool").symlink_to(file.parent)
    os.lchown(world.tmp / "tool", 0 if own else 4242, -1)
    define(world, f"{world.tmp}/tool/*")

    world.reclaim()

    assert file.exists() != own


def test_a_link_that_appears_after_the_plan_is_not_followed(world):
    world.write("tool/logs/a.txt"), define(world, "~/tool/logs/*")
    scan = world.scan()
    moved = (world.home / "tool/logs").rename(world.home / "thesis")
    (world.home / "tool/logs").symlink_to(moved)

    world.apply(scan)

    assert (moved / "a.txt").exists()


@pytest.mark.parametrize(
    "name", ["auth.json", "config.toml", "server.pem", "memory/a", "profile/.env", "a.git/HEAD", "a/CLAUDE.local.md"]
)
def test_a_match_that_looks_like_settings_credentials_or_memory_stays(world, name):
    precious, control = world.write(f"tool/{name}"), world.write("tool/a.log")
    define(world, "~/tool/*")

    world.reclaim()

    assert (precious.exists(), control.exists()) == (True, False)


def test_a_match_in_a_folder_of_memories_stays(world):
    precious, control = world.write("tool/memory/people/ann.md"), world.write("tool/logs/a.md")
    define(world, "~/tool/**/*.md")

    world.reclaim()

    assert (precious.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("guard", ["open", "recent", "pinned", "working directory"])
def test_a_match_has_the_guards_of_every_item(world, guard):
    kept, control = world.write("tool/kept/a"), world.write("tool/control/a")
    define(world, "~/tool/*", kind="cache")
    if guard == "open":
        world.spawn("tool", hold=[kept])
    elif guard == "recent":
        world.set_age(kept, days=1)
    elif guard == "pinned":
        assert world.run("keep", kept).code == 0
    else:
        world.directory = kept.parent

    world.reclaim()

    assert (kept.exists(), control.exists()) == (True, False)


def test_a_cache_that_is_a_new_repository_keeps_its_untracked_files(world):
    kept, control = world.write("tool/kept/main.py"), world.write("tool/control/main.py")
    Repos(world).git(kept.parent, "init")
    define(world, "~/tool/*", kind="cache")

    world.reclaim()

    assert (kept.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("inside", [True, False])
def test_in_a_repository_only_ignored_files_are_offered_and_none_of_the_current_one(world, inside):
    main = Repos(world).main
    files = [
        main / "src/app.py",
        world.write(main / "src/draft.py"),
        main / ".git/HEAD",
        world.write(main / "vendor/a"),
    ]
    define(world, "~/src/shop/*/*", "~/src/shop/.git/*")
    world.directory = main if inside else world.home

    world.reclaim()

    assert [path.exists() for path in files] == [True, True, True, inside]


def test_what_another_source_lists_is_left_to_it(world):
    theirs, mine = bun.leftover(world), world.write(world.tmp / ".tool.so")
    define(world, f"{world.tmp}/.*.so")

    assert [item["path"] for item in world.scan("--harness", "piles")["items"]] == [str(mine)]
    assert world.scan().item(paths=[str(theirs)])["harness"] == "bun"


def test_a_projects_rule_covers_a_match_outside_git(world):
    kept, control = (world.write(f"src/{name}/logs/a.log") for name in ("client", "other"))
    pile = '[[piles]]\nname = "Logs"\npaths = ["~/src/*/logs/*"]\nkind = "log"\n'
    world.configure(f'{pile}[[rules]]\nproject = "~/src/client"\nlog = "365d"\n')

    world.reclaim()

    assert (kept.exists(), control.exists()) == (True, False)


def test_a_match_inside_another_gives_it_its_checks_and_its_kind(world):
    secret, notes = world.write("tool/a/profile/auth.json"), world.write("tool/b/notes/todo.txt")
    control = world.write("tool/c/profile/page.html")
    define(world, "~/tool/*/notes", kind="scratchpad", name="Notes")
    define(world, "~/tool/**/*", kind="cache")
    world.set_age(notes, days=10)

    world.reclaim()

    assert [each.exists() for each in (secret, notes, control)] == [True, True, False]


@pytest.mark.parametrize("change", ["pattern", "kind", "removed"])
def test_a_pile_that_is_changed_after_the_plan_keeps_its_matches(world, change):
    kept, control = world.write("tool/results/a"), world.write("other/logs/a")
    define(world, "~/other/logs/*", name="Other")
    before = world.config.read_text()
    define(world, "~/tool/*", kind="cache")
    scan = world.scan()
    world.configure(before)
    if change != "removed":
        define(
            world, "~/tool/tmp-*" if change == "pattern" else "~/tool/*", kind="log" if change == "kind" else "cache"
        )

    world.apply(scan)

    assert (kept.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("later", ["~/tool/*/*", "~/tool/*/"])
def test_a_pin_on_a_match_outlasts_a_change_of_its_pile(world, later):
    pinned, control = world.write("tool/a/run.log"), world.write("tool/b/run.log")
    define(world, "~/tool/*/*", kind="cache")
    world.run("keep", world.scan().item(path=str(pinned))["id"])
    world.configure("")
    define(world, later, kind="scratchpad")

    world.reclaim()

    assert (pinned.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("kept", [True, False])
def test_a_scratchpad_of_no_known_project_stays_while_any_project_is_kept(world, kept):
    notes = world.write("tool/scratch/a/notes.txt")
    define(world, "~/tool/scratch/*", kind="scratchpad")
    if kept:
        world.run("keep", world.write("src/app/README.md").parent)

    world.reclaim()

    assert notes.exists() == kept
