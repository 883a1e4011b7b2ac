"""An item's loss says what removing it really costs, wherever it is shown or filtered by."""

import subprocess

import pytest

from reclaimd.kinds import Kind
from reclaimd.model import Classification, item_id
from reclaimd.reports.batches import rows_of
from reclaimd.scan.scanning import Request, survey
from reclaimd.service.tasks.metrics import write_metrics
from reclaimd.shapes import SHAPES, Shape
from support.goose import Goose
from support.kilo import Kilo
from support.opencode import JSON, OpenCode
from support.shrinks import add_events, events_of, log_events, used_by_codex

SHRINK = ("--kind", "shrink")


@pytest.fixture(params=[OpenCode, Kilo])
def events(request, world, codex):
    """A session with event copies, beside a rollout to compress. Returns a function that lists the events."""
    codex.thread(pinned=True)
    used_by_codex(codex)
    store = request.param(world)
    log_events(store)
    add_events(store, session := store.session(days=200), 10, 10_000)
    return lambda: events_of(store, session)


def losses(report):
    return {item["harness"] == "codex": item["loss"] for item in report.where(kind="shrink")}


def test_dropping_events_is_scratch_in_a_scan_its_batches_its_metrics_and_its_receipt(world, events):
    world.configure('[metrics]\ntextfile = "~/reclaimd.prom"')
    scan = world.scan()
    write_metrics(world.context)
    shrinks = [item for item in survey(world.context, Request()).items if item.kind is Kind.SHRINK]

    assert losses(scan) == {True: "nothing", False: "scratch"}
    assert len({row.batch.name for row in rows_of(world.context, shrinks)}) == 2
    offered = [line for line in (world.home / "reclaimd.prom").read_text().splitlines() if "reclaimable_bytes{" in line]
    assert ["codex" in line for line in offered if 'loss="nothing"' in line] == [True]
    assert losses(world.apply(scan)) == {True: "nothing", False: "scratch"}
    assert not events()


def test_max_loss_and_free_take_the_rollout_and_leave_the_events(world, events):
    assert losses(world.scan("--max-loss", "rebuildable")) == {True: "nothing"}
    assert [item["harness"] for item in world.scan("--free", "1kB").where(classification="candidate")] == ["codex"]

    world.run("approve", world.scan().plan_id, "--yes", "--max-loss", "rebuildable")
    assert events()
    assert list(world.home.glob(".codex/sessions/**/*.zst"))
    world.run("approve", world.scan().plan_id, "--yes", "--max-loss", "scratch")
    assert not events()


def test_a_plan_that_promised_to_lose_nothing_leaves_the_events(world, events, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(SHAPES, Shape.ROW_COPIES, SHAPES[Shape.ROWS])
        scan = world.scan("--max-loss", "nothing")

    receipt = world.apply(scan)

    assert {item["loss"]: item["outcome"] for item in receipt["items"]} == {"nothing": "deleted", "scratch": "skipped"}
    assert events()


def test_the_preview_and_the_receipt_of_a_compression_give_the_line_for_ccusage(world, codex):
    codex.thread()
    used_by_codex(codex)
    assert "ccusage" not in world.run("show", world.scan().plan_id).out  # It is deleted, not compressed.
    plan = world.scan(*SHRINK).plan_id
    preview = world.run("show", plan).out

    world.run("approve", plan, "--yes")

    for text in (preview, world.run("show", plan).out):
        (line,) = (line for line in text.splitlines() if line.endswith("ccusage daily"))
        homes = subprocess.check_output(line.replace("ccusage daily", "printenv CODEX_HOME"), shell=True, text=True)
        assert homes == f"{codex.root},{world.home}/.local/share/reclaimd/usage/codex\n"


def test_without_stubs_the_preview_says_how_to_unpack(world, codex):
    world.configure("[keep]\nusage = false")
    codex.thread()
    used_by_codex(codex)

    preview = world.run("show", world.scan(*SHRINK).plan_id).out

    assert ("zstd -d" in preview, "CODEX_HOME" in preview) == (True, False)


def test_messages_without_a_record_are_history_and_tool_output_is_scratch(world):
    opencode, goose = OpenCode(world, JSON), Goose(world)
    opencode.session()
    (lost := opencode.session()).record.unlink()
    world.write(opencode.storage / "session_diff/ses_deleted.json", "[]")
    output = opencode.output()
    goose.database.sql("DELETE FROM sessions WHERE id = ?", key := goose.session())

    scan = world.scan()

    assert [scan.item(session=each)["loss"] for each in (lost.id, key, "ses_deleted")] == ["history"] * 2 + ["scratch"]
    first_id = item_id("opencode", "cache", str(output.parent), "unclaimed tool output file", Classification.CANDIDATE)
    assert scan.item(id=first_id)["loss"] == "scratch"


def test_aiders_model_traffic_is_history_once_it_is_the_only_copy(world):
    traffic, chat = world.write(".aider.llm.history"), world.write(".aider.chat.history.md")
    log = world.scan().item(path=str(traffic))
    chat.unlink()

    assert (log["loss"], world.scan().item(id=log["id"])["loss"]) == ("scratch", "history")


@pytest.mark.parametrize("harness", ["goose", "opencode"])
def test_messages_without_a_record_stay_when_archives_are_asked_for(world, harness):
    store = Goose(world) if harness == "goose" else OpenCode(world)
    session = store.session()
    key = session if harness == "goose" else session.id
    store.database.sql(f"DELETE FROM {'sessions' if harness == 'goose' else 'session'}")
    store.session()
    plan = world.scan("--main-sessions").plan_id

    assert "could not be restored" in world.run("approve", plan, "--yes", "--archive").out

    assert store.database.rows_naming(key)
    assert world.run("restore", "--plan", plan).code == 0
    world.reclaim("--main-sessions")
    assert not store.database.rows_naming(key)
