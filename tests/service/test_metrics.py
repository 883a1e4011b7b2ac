import stat

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.world import wait_for


@pytest.fixture
def textfile(world):
    world.configure('[notify]\ndesktop = false\n[metrics]\ntextfile = "~/exporter/reclaimd.prom"')
    return world.home / "exporter/reclaimd.prom"


def read(path):
    families = text_string_to_metric_families(path.read_text() if path.exists() else "")
    samples = (sample for family in families for sample in family.samples)
    return {(each.name.removeprefix("reclaimd_"), *each.labels.values()): each.value for each in samples}


def test_the_file_gives_bytes_by_harness_and_loss_and_no_title_or_path(world, claude, textfile):
    old, recent = claude.session("Secret", scratchpad=True), claude.session("Secret")
    claude.resume(recent)
    world.write(claude.root / "history.jsonl")
    scan = world.scan()

    assert world.run("run", "--once").code == 0

    offered, scratch = scan.session(old.id)["bytes"], scan.item(kind="scratchpad")["bytes"]
    assert read(textfile) == {
        ("stored_bytes", "claude", "history"): offered + scan.session(recent.id)["bytes"],
        ("stored_bytes", "claude", "scratch"): scratch,
        ("reclaimable_bytes", "claude", "history"): offered,
        ("reclaimable_bytes", "claude", "scratch"): scratch,
        ("other_bytes", "claude"): scan["harnesses"][0]["other_bytes"],
        ("freed_bytes_total", "claude"): 0,
        ("last_success_timestamp_seconds",): world.now,
        ("problems",): 0,
    }
    assert not any(text in textfile.read_text() for text in ("Secret", "/"))
    assert stat.S_IMODE(textfile.stat().st_mode) == 0o644


def test_the_running_service_writes_it_after_a_scan_and_after_an_apply(world, claude, service, textfile):
    claude.session()
    service.start()
    assert wait_for(lambda: read(textfile))["freed_bytes_total", "claude"] == 0

    receipt = world.run("approve", world.scan().plan_id, "--yes", "--json").json

    assert wait_for(lambda: read(textfile)["freed_bytes_total", "claude"]) == receipt["summary"]["freed_bytes"]


def test_a_problem_is_counted(world, textfile):
    world.variables["CLAUDE_CONFIG_DIR"] = str(link := world.home / "away")
    link.symlink_to(world.home / "unmounted/claude")

    world.run("run", "--once")

    assert read(textfile)["problems",] == 1


def test_another_file_is_never_overwritten(world, textfile):
    world.write(textfile, "my notes\n")

    run = world.run("run", "--once")

    assert (run.code, textfile.read_text()) == (1, "my notes\n")
    assert "contains something other than reclaimd's metrics" in run.err
    textfile.unlink()
    assert world.run("run", "--once").code == 0
    assert read(textfile)


def test_nothing_is_written_by_default(world, claude):
    claude.session()
    before = world.snapshot()

    world.run("run", "--once")

    assert world.snapshot() == before
