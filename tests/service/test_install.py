"""systemctl and launchctl are scripts here, on a PATH that holds nothing else."""

import os
import plistlib
import re
import stat
import sys
from dataclasses import asdict, is_dataclass, replace

import pytest

from reclaimd.cli import install
from reclaimd.service import installation
from reclaimd.service.doctor.checks import run_checks
from reclaimd.settings import Settings
from reclaimd.state.directory import State
from support.system import hiding_open_files
from support.world import PROJECT_ROOT

_SCRIPT = """#!/bin/sh
echo "$*" >>'{base}/calls'
case "$*" in
  {failing}) echo "{complaint}" >&2; exit 5;;
  bootout*|"print gui/"*/*) exit 113;;
  bootstrap*) : >'{base}/loaded';;
esac
"""
DOMAIN = f"gui/{os.getuid()}"


class Manager:
    def __init__(self, world, platform, patch):
        self.world, world.platform = world, platform
        world.variables = {"HOME": str(world.home), "PATH": str(world.base / "bin")}
        self.program, self.file = {
            "linux": ("systemctl", world.home / ".config/systemd/user/reclaimd.service"),
            "darwin": ("launchctl", world.home / "Library/LaunchAgents/local.reclaimd.plist"),
        }[platform]
        self.fail_on("nothing", "")
        patch.setattr(install, "run_checks", lambda *_context, **_options: [])  # They have tests of their own.
        self.starts_after = 1  # The agent has its lock once `install` has asked this many times in vain.
        is_running = State.service_is_running
        patch.setattr(State, "service_is_running", lambda state: self._has_started() or is_running(state))

    def _has_started(self):
        if not (loaded := self.world.base / "loaded").exists():
            return False
        self.starts_after -= 1
        if self.starts_after < 0:
            loaded.unlink()
        return self.starts_after < 0

    def fail_on(self, failing, complaint):
        script = _SCRIPT.format(base=self.world.base, failing=failing, complaint=complaint)
        self.world.write(self.world.base / "bin" / self.program, script).chmod(0o755)

    def take_calls(self):
        log = self.world.base / "calls"
        calls = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return calls


@pytest.fixture
def systemd(world, quiet, monkeypatch):
    return Manager(world, "linux", monkeypatch)


@pytest.fixture
def launchd(world, quiet, monkeypatch):
    return Manager(world, "darwin", monkeypatch)


@pytest.fixture(params=["linux", "darwin"])
def manager(world, quiet, request, monkeypatch):
    return Manager(world, request.param, monkeypatch)


def test_the_unit_is_filled_in_started_and_removed(world, systemd):
    assert world.run("install").code == 0

    lines = systemd.file.read_text().splitlines()
    assert f"ExecStart={sys.executable} -P -m reclaimd run" in lines
    assert "Type=notify" in lines
    assert not [line for line in lines if re.match("Private|Protect|ReadOnly|.*@[A-Z]+@", line)]
    started = ["show-environment", "daemon-reload", f"enable --force {systemd.file}", "restart reclaimd.service"]
    assert systemd.take_calls() == [f"--user {call}" for call in started]
    assert world.run("uninstall").code == 0
    removed = ["stop reclaimd.service", "disable reclaimd.service", "daemon-reload"]
    assert systemd.take_calls() == [f"--user {call}" for call in removed]


def test_its_report_fits_80_columns(world, manager):
    assert max(map(len, world.run("install").out.splitlines())) <= 80


def test_the_unit_records_what_moves_the_stores_and_nothing_else(world, systemd):
    world.variables |= {"CODEX_HOME": f'{world.home}/50% "$x"\\\nExecStart=/bin/evil', "OPENAI_API_KEY": "secret"}
    world.variables |= {"CLAUDE_CODE_SESSION_ID": "mine", "RECLAIMD_KEEP__NAMED": "false"}

    run = world.run("install", "--config", world.write("my $settings.toml", ""))

    unit = systemd.file.read_text()
    assert f'Environment="CODEX_HOME={world.home}/50%% \\"$x\\"\\\\\\nExecStart=/bin/evil"\n' in unit
    assert f'run --config "{world.home}/my $$settings.toml"\n' in unit
    assert "Recorded CODEX_HOME, RECLAIMD_KEEP__NAMED\n" in run.out
    assert "secret" not in unit
    assert "mine" not in unit
    assert not world.config.exists()


def test_the_agent_has_its_documented_form(world, launchd):
    world.variables["CODEX_HOME"] = f"{world.home}/<R&D>"

    assert world.run("install").code == 0

    agent = plistlib.loads(launchd.file.read_bytes())
    assert agent.pop("EnvironmentVariables")["CODEX_HOME"] == f"{world.home}/<R&D>"
    assert agent == {
        "Label": launchd.file.stem,
        "ProgramArguments": [sys.executable, "-P", "-m", "reclaimd", "run"],
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "Nice": 15,
        "ExitTimeOut": 60,
        "Umask": 0o077,
        "StandardErrorPath": f"{world.state}/service.log",
    }
    assert world.state.is_dir()
    unload = [f"bootout {DOMAIN}/local.reclaimd", f"print {DOMAIN}/local.reclaimd"]
    load = [f"enable {DOMAIN}/local.reclaimd", f"bootstrap {DOMAIN} {launchd.file}"]
    assert launchd.take_calls() == [f"print {DOMAIN}", *unload, *load]
    assert world.run("uninstall").code == 0
    assert launchd.take_calls() == unload


def test_print_shows_what_install_writes_and_changes_nothing(world, manager):
    printed = world.run("install", "--print").out
    assert list(world.home.iterdir()) == []
    assert manager.take_calls() == []

    world.run("install")

    assert manager.file.read_text() in printed
    assert world.config.read_text() in printed
    assert stat.S_IMODE(manager.file.stat().st_mode) == 0o600


def test_installing_twice_and_uninstalling_leave_the_users_data(world, claude, manager):
    claude.session()
    plan = world.scan()["plan"]["file"]
    world.run("install")
    first = manager.file.read_text()
    world.configure("[keep]\nnamed = false\n")

    assert world.run("install").code == 0
    assert manager.file.read_text() == first
    assert world.config.read_text() == "[keep]\nnamed = false\n"
    world.configure("broken")
    assert world.run("uninstall").code == 0
    assert "is not installed" in world.run("uninstall").out

    assert not manager.file.exists()
    assert world.config.exists()
    assert os.path.exists(plan)


def test_without_a_session_nothing_is_written(world, manager):
    manager.fail_on(f'*show-environment|"print {DOMAIN}"', "Failed to connect")

    run = world.run("install")

    assert run.code == 1
    assert "failed: Failed to connect" in run.err
    assert "reclaimd run" in run.err
    assert not manager.file.exists()


def test_without_a_manager_it_says_how_else_to_run(world, manager):
    (world.base / "bin" / manager.program).unlink()

    run = world.run("install")

    assert (run.code, f"{manager.program} was not found" in run.err) == (1, True)


def test_a_failed_start_is_an_error(world, manager):
    manager.fail_on("*restart*|bootstrap*", "5: Input/output error")

    run = world.run("install")

    assert (run.code, "5: Input/output error" in run.err, "is started" in run.out) == (1, True, False)


def test_an_agent_that_never_starts_is_an_error(world, launchd, monkeypatch):
    launchd.starts_after = float("inf")
    monkeypatch.setattr(installation, "START_SECONDS", 0.2)

    run = world.run("install")

    assert (run.code, "is started" in run.out) == (1, False)
    assert "had not started after 0.2 seconds" in run.err
    assert "~/.local/state/reclaimd/service.log" in run.err


@pytest.mark.parametrize(("place", "warned"), [("Documents/venv", True), (".local/venv", False)])
def test_it_warns_of_a_python_in_a_guarded_folder(world, launchd, monkeypatch, place, warned):
    monkeypatch.setattr(sys, "prefix", str(world.home / place))

    run = world.run("install")

    assert (run.code, "Warning: Python lies in ~/Documents" in run.out) == (0, warned)


@pytest.mark.parametrize(
    ("name", "arguments", "code"), [("local.reclaimd", (), 0), ("local.reclaimd", ("--check",), 2), ("0", (), 2)]
)
def test_launchd_is_not_asked_to_start_it_again_on_bad_settings(world, launchd, name, arguments, code):
    world.variables["XPC_SERVICE_NAME"] = name
    world.configure("broken")

    run = world.run("run", *arguments)

    assert (run.code, "config.toml" in run.err) == (code, True)


def test_a_failed_check_stops_it_only_if_deleting_depends_on_that(world, systemd, monkeypatch):
    monkeypatch.setattr(install, "run_checks", run_checks)
    world.write(world.base / "bin/git", "#!/bin/sh\nexit 1").chmod(0o755)
    with hiding_open_files(world):
        refused = world.run("install")
    assert (refused.code, "FAILED   processes" in refused.out, "was not installed" in refused.err) == (1, True, True)
    assert (systemd.file.exists(), systemd.take_calls()) == (False, [])

    run = world.run("install")

    assert (run.code, "FAILED   git" in run.out, systemd.file.exists()) == (0, True, True)


def test_it_is_not_installed_beside_a_foreground_service(world, manager):
    with world.context.state.lock("service"):
        assert "already running" in world.run("install").err
    assert not manager.file.exists()


def test_a_variable_that_cannot_be_stored_is_refused(world, manager):
    world.variables["CODEX_HOME"] = f"{world.home}/\udcff"

    run = world.run("install")

    assert (run.code, "CODEX_HOME has a control character" in run.err) == (2, True)


def test_the_settings_file_shows_every_key_with_its_default(world, systemd):
    text = (PROJECT_ROOT / "config/config.toml").read_text()
    world.configure(text)
    defaults = asdict(Settings())
    defaults["keep"]["main_sessions"] = ("opencode", "kilo")
    assert asdict(world.context.settings) == defaults

    world.configure(re.sub(r"(?m)^#(?=[a-z\[])", "", text))

    settings = world.context.settings
    budget = replace(settings.budget, size=None)  # The size is an example, as the piles and the rules are.
    assert asdict(replace(settings, state_dir="", harnesses={}, piles=(), rules=(), budget=budget)) == defaults
    assert (settings.state_dir, settings.harnesses) == (str(world.state), {"claude": Settings().harness("claude")})
    tables = [
        settings,
        settings.harness("claude"),
        *settings.piles,
        *(value for value in vars(settings).values() if is_dataclass(value)),
    ]
    missing = {key for table in tables for key in vars(table)} - set(re.findall(r"(?m)^#?\[*(\w+)", text))
    assert not missing
