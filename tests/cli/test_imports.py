"""Start-up is much of what a short command costs, and what the service imports stays in its memory."""

import subprocess

from support.world import PROJECT_ROOT

# Runs `support.launch` as `python -m` would, and lists the modules at the end.
_LISTING = (
    "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
    "runpy.run_module('support.launch', run_name='__main__')"
)


def imported(world, *arguments):
    (python, _m, _launch, *rest), where = world.command(*arguments)
    done = subprocess.run([python, "-c", _LISTING, *rest], capture_output=True, text=True, check=True, **where)
    return set(done.stderr.split())


def imported_by(world, code):
    (python, *_rest), where = world.command()
    return set(
        subprocess.check_output([python, "-c", f"{code}; import sys; print(*sys.modules)"], text=True, **where).split()
    )


def test_help_imports_no_command(world):
    modules = imported_by(world, "from reclaimd.cli.app import main; main(['--help'])")

    assert {"reclaimd.cli.app", "approve"} <= modules
    assert not modules & {"pydantic", "rich", "reclaimd.cli.scan"}


def test_a_piped_scan_and_showing_an_item_import_only_what_they_use(world, claude):
    session = claude.session()
    item = world.scan().session(session.id)["id"]

    for command, *arguments in (["scan"], ["show", item]):
        modules = imported(world, command, *arguments)

        assert f"reclaimd.cli.{command}" in modules
        assert not modules & {"rich", "reclaimd.reclaim", "reclaimd.service", "reclaimd.cli.approve"}


def test_the_settings_libraries_are_imported_only_for_what_is_set(world):
    def libraries():
        return imported(world, "scan") & {"pydantic", "pydantic_settings"}

    world.configure((PROJECT_ROOT / "config/config.toml").read_text())
    assert libraries() == set()
    world.configure("[keep]\nnamed = false")
    assert libraries() == {"pydantic"}
    world.variables["RECLAIMD_KEEP__NAMED"] = "true"
    assert libraries() == {"pydantic", "pydantic_settings"}


def test_approving_without_the_view_does_not_import_it(world, claude):
    claude.session()

    assert "textual" not in imported(world, "approve", world.scan().plan_id, "--yes")


def test_the_idle_service_imports_none_of_its_tasks(world):
    modules = imported_by(world, "import reclaimd.cli.run, reclaimd.service.main")

    assert "reclaimd.service.running" in modules
    assert not modules & {"reclaimd.reclaim", "reclaimd.scan.scanning", "reclaimd.plans", "reclaimd.reports.terminal"}
    assert "prometheus_client" not in modules
