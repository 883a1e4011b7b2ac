"""Settings and plan files as people save and type them: the same result, or a refusal that names the cause."""

from dataclasses import replace

import pytest

from reclaimd.plans import plan_file as ballot
from reclaimd.plans.manifest import open_manifest
from reclaimd.settings import loading
from reclaimd.settings.toml import MAX_LINE_BYTES, parse_toml

SETTINGS = """[older_than]
transcript = "45d"
log = "2w"
[keep]
projects = ["~/src/café"]
[alerts]
min_free = "20GB"
"""

SAVED = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "indented, without a last newline": lambda text: text.replace("\n", " \n\t").rstrip(),
    "single quotes": lambda text: text.replace('"', "'"),
}
MISTYPED = {
    "UTF-16": (lambda text: text.encode("utf-16"), "not UTF-8"),
    "a no-break space": (lambda text: text.replace(' = "', ' =\xa0"'), "`, at a no-break space"),
    "curly quotes": (lambda text: text.replace('= "', "= \u201c"), "`, at a left double quotation mark"),
    "a long line": (lambda text: "\n#" + "x" * MAX_LINE_BYTES + "\n" + text, "line 2 is longer than the limit of 512"),
    "deep lists": (lambda text: "a = " + "[" * 900 + "\n" + text, "nested too deeply"),
    "a long dotted key": (lambda text: "a" + ".a" * 2000 + " = 1\n" + text, "1,000 keys, tables and lists"),
    "a long table name": (lambda text: text + "[a" + '."a"' * 2000 + "]", "1,000 keys, tables and lists"),
    "many tables": (lambda text: text + "".join(f"[t{n}]\n" for n in range(2000)), "1,000 keys, tables and lists"),
    "a long number": (lambda text: "format = 0x" + "f" * 5000 + "\n", "limit of 100 characters"),
    "many lines": (lambda text: "\n" * 500_001 + text, "limit of 500,000 lines"),
}


def settings_of(world, text):
    world.configure(text)
    return world.context.settings


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_settings_as_saved(world, save):
    assert settings_of(world, save(SETTINGS)) == settings_of(world, SETTINGS) != settings_of(world, "")


def test_settings_in_another_order_and_spelling(world):
    typed = """alerts.min_free = "20 gb"
        keep.projects = ["~/src/café/"]
        older_than = {log = "14 d", transcript = "45D"}"""

    assert settings_of(world, typed) == settings_of(world, SETTINGS)


@pytest.mark.parametrize(
    ("mistype", "cause"),
    [
        *MISTYPED.values(),
        (lambda text: text.replace('"45d"', "45d"), "in `transcript`"),
        (lambda text: text.replace("café", "*"), "keep.projects: '~/src/*' has a wildcard"),
    ],
    ids=[*MISTYPED, "no quotes", "a wildcard"],
)
def test_mistyped_settings_are_refused_with_the_file_and_the_cause(world, mistype, cause):
    world.configure(mistype(SETTINGS))

    run = world.run("scan")

    assert run.code == 2
    assert str(world.config) in run.err
    assert cause in run.err


def test_a_secret_on_a_malformed_line_is_not_repeated(world):
    world.configure("[notify]\nurls = [json://token@localhost]\n")

    error = world.run("scan").err

    assert "in `urls`" in error
    assert "token" not in error


def test_settings_at_both_limits_are_read(world):
    line = "#" * MAX_LINE_BYTES + "\n"
    text = (SETTINGS.encode() + line.encode() * 16)[: loading.MAX_FILE_BYTES]

    assert settings_of(world, text) == settings_of(world, SETTINGS)


def reordered(text):
    head, _, lines = text.removesuffix("]\n").partition("delete = [\n")
    return "delete = [\n" + "".join(lines.splitlines(True)[::-1]) + "]\n" + "".join(head.splitlines(True)[::-1])


@pytest.mark.parametrize("save", [*SAVED.values(), reordered], ids=[*SAVED, "reordered"])
def test_a_plan_file_as_saved(world, claude, save):
    kept, *going = (claude.session() for _ in range(3))
    scan = world.scan()
    world.write(world.inbox / "Plan (copy 1).TXT", save(world.ballot(scan, without=[scan.session(kept.id)])))

    world.work_inbox()

    assert [each.transcript.exists() for each in (kept, *going)] == [True, False, False]


@pytest.mark.parametrize(
    ("mistype", "cause"),
    [*MISTYPED.values(), (lambda text: text.replace("\napproved = true", "\napproved = True"), "in `approved`")],
    ids=[*MISTYPED, "True"],
)
def test_a_mistyped_plan_file_is_refused_with_the_cause(world, claude, mistype, cause):
    claude.session()
    scan, before = world.scan(), world.snapshot()
    world.write(world.inbox / "plan.toml", mistype(world.ballot(scan)))

    world.work_inbox()

    assert cause in world.reasons()[0]
    assert world.snapshot() == before


def test_a_huge_file_in_the_inbox_is_refused_without_being_read_whole(world):
    with world.write(world.inbox / "disk.img").open("wb") as file:
        file.truncate(10**12)

    world.work_inbox()

    assert "larger than the limit of 64 MiB" in world.reasons()[0]
    (world.rejected / "disk.img").unlink()


def test_our_own_plan_file_keeps_to_the_line_limit_however_much_a_filter_passes_over(world, claude):
    claude.session()
    plan = world.scan().plan_id
    with world.context.state.history() as history:
        manifest = open_manifest(history, plan, world.now)
    narrowed = replace(ballot.whole_plan(manifest), filtered=tuple(f"{number:012x}" for number in range(10_000)))

    assert ballot.parse_plan_file(ballot.render_plan_file(manifest, narrowed, world.context).encode()) == narrowed


@pytest.mark.parametrize(
    "value",
    ['"\\""', '"\\\\"', "'\\'", '"#"', "'\"'", '"""a\n""""', "'''a\n'''''", '"""\\""""', '""', '"""\\\n"""'],
)
def test_no_kind_of_string_hides_a_long_key_from_the_limit(value):
    def table(dots):
        return f"t = {{v = {value}, a{'.a' * dots} = 1}}".encode()

    assert parse_toml(table(1), 2**20)["t"]["a"] == {"a": 1}
    with pytest.raises(ValueError, match="1,000 keys"):
        parse_toml(table(1001), 2**20)


@pytest.mark.parametrize("form", ["a = 1 # it's {}", 'a = "\\"{}"', "a = '{}'", 'a = """\n"{}"""', "a = '''\n{}'''"])
def test_text_in_strings_and_comments_is_not_counted(form):
    assert list(parse_toml(form.format("[a.b = {" * 1000 + "c" * 200).encode(), 2**20)) == ["a"]


@pytest.mark.parametrize(
    ("line", "times", "cause"),
    [(b"1," * 1000, 501, "500,000 values"), (b" " * 2**18, 41, "without its comments")],
    ids=["values", "blanks"],
)
def test_a_file_with_more_than_any_plan_holds_is_refused(line, times, cause):
    with pytest.raises(ValueError, match=cause):
        parse_toml(b"delete = [\n" + (line + b"\n") * times + b"]", ballot.MAX_FILE_BYTES)
