import re

import pytest

from reclaimd.settings import NOTE_CODES
from reclaimd.units import DAY, format_size, parse_age, parse_size
from support.world import PROJECT_ROOT


@pytest.mark.parametrize("text", ["30d", "30D", "30 d", " 720h "])
def test_ages_as_people_type_them(text):
    assert parse_age(text) == 30 * DAY


@pytest.mark.parametrize(("text", "size"), [("20 gb", 20 * 10**9), ("20GiB", 20 * 2**30), ("1.5MB", 1_500_000)])
def test_sizes_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(("size", "text"), [(0, "0 B"), (999, "999 B"), (999_700, "1.0 MB"), (41 * 10**9, "41 GB")])
def test_sizes_as_people_read_them(size, text):
    assert format_size(size) == text


@pytest.mark.parametrize(
    ("toml", "key", "fix"),
    [
        ("[older_than]\ntranscript = 30", "older_than.transcript", "30d"),
        ('[older_than]\ntranscript = "1m"', "older_than.transcript", "h, d or w"),
        ('[older_than]\nlog = "-3d"', "older_than.log", "h, d or w"),
        ('[alerts]\nmin_free = "1,500MB"', "alerts.min_free", "without commas"),
        ('[alerts]\nmin_free = "10%"', "alerts.min_free", "a unit"),
        ('[keep]\nproject = ["~/src"]', "keep.project", "did you mean keep.projects?"),
        ('[keep]\nprojects = "~/src"', "keep.projects", "must be a list"),
        ('[keep]\nprojects = ["src"]', "keep.projects", "full path"),
        ("[keep]\nlast_per_project = true", "keep.last_per_project", "whole number"),
        ('[keep]\nmain_sessions = ["clade"]', "keep.main_sessions", "claude"),
        ("[harnesses.clade]\nenabled = false", "harnesses", "claude"),
        ("[harnesses.claude]\nenable = false", "harnesses.claude.enable", "enabled"),
        ('[schedule]\ndigest = "09:00"', "schedule.digest", "mon 09:00"),
        ('[notify]\nmute = ["harness-sweeps"]', "notify.mute", '"harness-sweep"'),
        ('[budget]\nmax_loss = "all"', "budget.max_loss", '"nothing", "rebuildable", "scratch" and "history"'),
        ("named = false", "named", "did you mean keep.named?"),
        ("keep = 3", "keep", "must be a table"),
        ("[projects]", "projects", "must be a list"),
        ("[kep]", "kep", "did you mean keep?"),
        ("[older_than]\nlog = 7d", "line 2", "quotes"),
    ],
)
def test_a_mistake_is_refused_with_the_file_the_key_and_the_fix(world, toml, key, fix):
    world.configure(toml)

    run = world.run("scan")

    assert (run.code, run.out) == (2, "")
    assert all(part in run.err for part in (str(world.config), key, fix))


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("RECLAIMD_KEEP__PROJECT", '["~/src"]', "did you mean RECLAIMD_KEEP__PROJECTS?"),
        ("RECLAIMD_OLDER_THAN_LOG", "3d", "did you mean RECLAIMD_OLDER_THAN__LOG?"),
        ("RECLAIMD_OLDER_THAN__LOG", "3", "h, d or w"),
        ("RECLAIMD_PROJECTS", "~/src", "JSON"),
    ],
)
def test_a_mistaken_variable_is_refused(world, name, value, fix):
    world.variables[name] = value

    run = world.run("scan")

    assert run.code == 2
    assert f"{name}:" in run.err
    assert fix in run.err


def test_a_secret_is_not_repeated_in_an_error(world):
    world.configure('[notify]\nurls = "ntfy://secret-token@host"')

    run = world.run("scan")

    assert run.code == 2
    assert "secret-token" not in run.err


def test_a_bom_and_crlf_change_nothing(world):
    world.configure('\ufeff[older_than]\r\nlog = "3 D"\r\n')

    assert world.context.settings.older_than.log == 3 * DAY


def test_variables_override_the_file_but_add_to_its_kept_projects(world):
    world.configure('[older_than]\nlog = "3d"\ncache = "4d"\n[keep]\nprojects = ["~/a"]')
    world.variables |= {"RECLAIMD_OLDER_THAN__LOG": "5d", "RECLAIMD_KEEP__PROJECTS": '["~/b"]', "RECLAIMD_PROJECTS": ""}

    settings = world.context.settings

    assert (settings.older_than.log, settings.older_than.cache) == (5 * DAY, 4 * DAY)
    assert settings.keep.projects == (f"{world.home}/a", f"{world.home}/b")


@pytest.mark.parametrize("arguments", [("--config", "other.toml", "scan"), ("scan", "--config", "~/other.toml")])
def test_another_file_can_be_named(world, arguments):
    world.write("other.toml", 'state_dir = "~/state"')

    assert world.run(*arguments).code == 0
    assert (world.home / "state/history.db").exists()


def test_a_missing_named_file_or_a_dangling_link_is_not_taken_for_defaults(world):
    assert world.run("scan", "--config", "missing.toml").code == 2
    world.config.parent.mkdir(parents=True)
    world.config.symlink_to("nowhere")

    assert world.run("scan").code == 2


def test_a_file_past_the_limit_is_refused(world):
    world.configure("#" * (2**20 + 1))

    assert "1 MiB" in world.run("scan").err


def test_every_type_of_value_can_come_from_a_variable(world):
    world.configure("[harnesses.codex]\nenabled = false\n[harnesses.claude]\nenabled = false")
    world.variables |= {
        "RECLAIMD_SCHEDULE__DIGEST": "fri 17:30",
        "RECLAIMD_KEEP__LAST_PER_PROJECT": "3",
        "RECLAIMD_KEEP__NAMED": "false",
        "RECLAIMD_HARNESSES__CLAUDE__ROOTS": '["~/work"]',
        "RECLAIMD_NOTIFY__URLS": '["json://localhost"]',
        "RECLAIMD_STATE_DIR": "~/State",
    }

    settings = world.context.settings

    assert (settings.schedule.digest, settings.keep.last_per_project, settings.keep.named) == ((4, 17, 30), 3, False)
    assert vars(settings.harness("claude")) == {"enabled": False, "roots": (f"{world.home}/work",), "more_roots": ()}
    assert not settings.harness("codex").enabled
    assert (settings.notify.urls, settings.state_dir) == (("json://localhost",), f"{world.home}/State")


@pytest.mark.parametrize("key", ["given", "_env_file", "_cli_parse_args", "Keep"])
def test_a_key_is_never_an_option_of_the_library_that_reads_it(world, key):
    world.configure(f"{key} = true")

    assert f"{key}: unknown key" in world.run("scan").err


def test_every_warning_in_the_manual_can_be_muted(world):
    section = (PROJECT_ROOT / "docs/settings.md").read_text().partition("## Muting a warning")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE))
    codes = re.findall("`(.*?)`", first_cells)
    world.configure(f"[notify]\nmute = {codes}")

    assert set(world.context.settings.notify.mute) == set(NOTE_CODES)
