import io

import pytest

from reclaimd.host import records
from support import pi, qwen
from support.archives import archive_all


def test_a_name_and_a_short_line_are_whole_in_some_block_wherever_they_lie(monkeypatch):
    monkeypatch.setattr(records, "_BLOCK_BYTES", 1000)
    name, line = b"n" * 255, b"\n" + b"l" * 900 + b"\n"

    for padding in range(0, 4500, 50):
        blocks = list(records.overlapping_blocks(io.BytesIO(b"x" * padding + name + b"x" * 2000 + line)))

        assert any(name in block for block in blocks)
        assert any(line in block for block in blocks)


@pytest.mark.parametrize(("store", "naming"), [(pi.Pi, pi.naming), (qwen.Qwen, qwen.naming)])
def test_sessions_that_shared_an_output_are_restored_whole_and_without_a_warning(world, store, naming):
    own, shared = store(world).output(), store(world).output()
    first = store(world).session(records=[naming(own), naming(shared)])
    second = store(world).session(records=[naming(shared)])
    before = {path: path.read_bytes() for path in (own, shared, first.transcript, second.transcript)}
    world.write(world.tmp / "other")  # A restore warns of an empty root.
    receipt = archive_all(world)
    assert not any(path.exists() for path in before)

    alone = world.run("restore", first.id)

    assert (alone.code, "Warning" in alone.out, own.exists(), second.transcript.exists()) == (0, False, True, False)
    assert world.run("restore", "--plan", receipt.plan_id).code == 0
    assert {path: path.read_bytes() for path in before} == before
