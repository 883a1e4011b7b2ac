import json
import shutil
from dataclasses import replace

import pytest

from reclaimd.kinds import Kind
from reclaimd.model import Classification, Details, Group, Item, Lock, Share, Target, Verdict
from reclaimd.plans import manifest
from reclaimd.plans.recording import record
from reclaimd.scan.scanning import scan_unrecorded
from reclaimd.shapes import Shape
from reclaimd.state.codec import decode_item, encode_item
from reclaimd.state.history.store import unpack
from support.manifests import rewrite_manifest


def test_every_field_of_an_item_is_stored():
    target = Target("/r", "/r/\udcff", Shape.TREE, "print", 1, 2.5, 3, (2**63,), "problem", ("/r/checkout",), 4)
    needed = {"id": "a", "harness": "h", "kind": Kind.LOG, "title": "t", "targets": (target,), "last_activity": 1.5}
    texts = ("session", "parent", "project", "prompt", "owner", "real_project", "project_hint", "main_project")
    item = Item(
        **needed,
        **{name: name for name in texts},
        **dict.fromkeys(("orphan", "in_project", "named", "repository_unknown"), True),
        group=Group("/r", "log", "log file"),
        needs=("b",),
        vetoes=(Verdict(Classification.DIRTY, "why", True),),
        inner=(Item(**needed),),
        locks=(Lock("/r", "/r/lock", "guard"),),
        pinned_as=("c",),
        outputs=("output",),
        directories=("/d",),
        left_by="h",
        archived_from="h",
        shares=(Share("key", 2, 4096, "/r/a", 0),),
        details=Details("note", True, 9.0, "server:app.git", "fix", "/app"),
    )
    assert all(getattr(item, name) != default for name, default in Item._field_defaults.items())

    assert repr(decode_item(json.loads(json.dumps(encode_item(item))))) == repr(item)


def test_an_orphan_scratchpad_that_the_scan_offered_is_approved_despite_another_kept_project(world, claude):
    orphan, kept = claude.session(scratchpad=True), claude.session(project="work/kept", scratchpad=True)
    for session in (orphan, kept):
        session.transcript.unlink()
        shutil.rmtree(session.folder)
    world.configure('[keep]\nprojects = ["~/work/kept"]')

    run = world.run("approve", world.scan().plan_id, "--yes")

    assert run.code == 0, run.err
    assert (orphan.scratchpad.exists(), kept.scratchpad.exists()) == (False, True)


def test_a_plan_from_before_a_kind_existed_is_applied(world, claude):
    session, log = claude.session(), claude.debug_log()
    scan = world.scan("--kind", "transcript")
    rewrite_manifest(world, lambda stored: stored["older_than_seconds"].pop("log"))

    assert world.apply(scan)["result"] == "complete"
    assert (session.transcript.exists(), log.exists()) == (False, True)


def test_a_plan_with_a_kind_from_a_newer_release_is_refused_unused(world, claude):
    session, scan = claude.session(), world.scan()
    rewrite_manifest(world, lambda stored: stored["older_than_seconds"].update(hologram=1))

    run = world.run("approve", scan.plan_id, "--yes")

    assert "made by a newer reclaimd. Nothing was deleted" in run.err
    assert session.transcript.exists()


@pytest.mark.parametrize("many_items", [1, 1000])
def test_either_json_writer_stores_every_name(world, claude, monkeypatch, many_items):
    monkeypatch.setattr(manifest, "_MANY_ITEMS", many_items)
    monkeypatch.setattr(manifest, "_ITEMS_AT_ONCE", 1)
    claude.session()
    plan = record(world.context, scan_unrecorded(world.context))
    plan = replace(plan, items=[plan.items[0]._replace(title=title) for title in ("é😀", "\udcff", '"\n')])

    packed = manifest.encode(plan)

    assert manifest.decode(unpack(packed)).items == plan.items
    assert manifest.is_encoded_as(plan, packed)
    assert not manifest.is_encoded_as(plan, packed[:-1])
    assert not manifest.is_encoded_as(replace(plan, items=plan.items[:-1]), packed)
    assert not manifest.is_encoded_as(replace(plan, items=plan.items[::-1]), packed)
