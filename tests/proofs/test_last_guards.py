"""Guards that matter only once something else has gone wrong: a damaged plan, a source's bug, a clash of ids."""

import hashlib
from types import SimpleNamespace

import pytest

from reclaimd import model
from reclaimd.host.fingerprints import file_fingerprint
from reclaimd.model import Target
from reclaimd.reclaim.targets import files
from reclaimd.shapes import Shape
from support.manifests import rewrite_manifest
from support.world import DAY


def test_nothing_under_48_hours_is_deleted_whatever_ages_the_plan_has(world, claude):
    young, old = claude.session(), claude.session()
    world.set_age(young.transcript, days=2.9)
    world.set_age(old.transcript, days=3.1)
    scan = world.scan("--older-than", "2d")
    rewrite_manifest(world, lambda stored: stored["older_than_seconds"].update(transcript=3600))
    world.now -= DAY  # The clock was wrong at the scan. No file changes, so no fingerprint does.

    receipt = world.apply(scan)

    assert receipt.session(young.id)["classification"] == "skipped_recent"
    assert (young.transcript.exists(), old.transcript.exists()) == (True, False)


@pytest.mark.parametrize("way_out", ["store/../store2/file", "store/logs/../../store2/file", "store2/file"])
def test_a_path_that_leaves_its_root_is_not_deleted(world, way_out):
    outside, inside = world.write("store2/file"), world.write("store/logs/file")

    def remove(path, file):
        target = Target(f"{world.home}/store", path, Shape.FILE, file_fingerprint(file.stat()))
        files.remove(target, set(), (), files.Tally())

    with pytest.raises(OSError, match="it is not below"):
        remove(f"{world.home}/{way_out}", outside)
    remove(str(inside), inside)

    assert (outside.exists(), inside.exists()) == (True, False)


@pytest.mark.parametrize("when", ["at the scan", "after the plan"])
def test_two_items_with_one_id_both_stay(world, claude, monkeypatch, when):
    first, control = claude.session(), claude.session()
    scan = world.scan() if when == "after the plan" else None
    second = claude.session()

    def clashing(key, **options):
        return hashlib.blake2b(key.replace(second.id.encode(), first.id.encode()), **options)

    monkeypatch.setattr(model, "hashlib", SimpleNamespace(blake2b=clashing))
    world.apply(scan or world.scan())

    assert [each.transcript.exists() for each in (first, second, control)] == [True, True, False]
    assert [item["reason"] for item in world.scan()["items"]] == ["another item has the same id"] * 2
